package fleet

import (
	"time"

	"github.com/breakwater/breakwater/degrade"
)

// pauseLifetime is how long a pause outlives the last replica.
const pauseLifetime = 30 * 24 * time.Hour

type pause struct {
	Paused bool   `json:"paused"`
	Reason string `json:"reason,omitzero"`
}

type sharedPauses struct {
	tracker *degrade.Tracker
	table   *table[pause]   // by subsystem
	paused  map[string]bool // as the table has been told, or has told us
}

func (s *sharedPauses) observe(name string, health degrade.Snapshot) {
	if health.Paused == s.paused[name] {
		return
	}
	if health.Paused {
		s.paused[name] = true
		s.table.put(name, pause{true, health.Reason})
	} else {
		delete(s.paused, name)
		s.table.put(name, pause{})
	}
}

func (s *sharedPauses) follow(shares func(string) bool) {
	for name, r := range s.table.records {
		if r.body.Paused {
			s.table.keep(name)
		}
		if r.body.Paused == s.paused[name] || !shares(name) {
			continue
		}
		if !r.body.Paused {
			delete(s.paused, name)
			s.tracker.Resume(name)
			continue
		}
		s.paused[name] = true
		if s.tracker.Pause(name, r.body.Reason) != nil {
			delete(s.paused, name) // The Tracker is full: try again next time.
		}
	}
}
