package fleet

import (
	"time"

	"github.com/breakwater/breakwater/degrade"
)

// level is a subsystem's record. Its times are for people to read: order is
// decided by the record's own time.
type level struct {
	Level             degrade.Level `json:"level"`
	Since             time.Time     `json:"since"`
	Reason            string        `json:"reason,omitzero"`
	AwaitingApproval  bool          `json:"awaiting_approval,omitzero"`
	LastProbe         time.Time     `json:"last_probe,omitzero"`
	ConsecutiveProbes int           `json:"consecutive_probes,omitzero"`
	NextProbeAt       time.Time     `json:"next_probe_at,omitzero"`
}

// agreed is the state of a subsystem as the table has been told it, or has told
// us. The zero value is Healthy.
type agreed struct {
	level     degrade.Level
	awaiting  bool
	lastProbe time.Time

	adopted string    // the record that it came from, if it was another replica's
	expires time.Time // when we stop believing that record
}

func (a agreed) matches(h degrade.Snapshot) bool {
	return h.Level == a.level &&
		(h.Level == degrade.Healthy || h.AwaitingApproval == a.awaiting && h.LastProbe.Equal(a.lastProbe))
}

type sharedLevels struct {
	tracker *degrade.Tracker
	table   *table[level]     // by subsystem
	ailing  map[string]agreed // those that are not Healthy
}

func (s *sharedLevels) agree(name string, a agreed) {
	if a.level == degrade.Healthy {
		delete(s.ailing, name)
	} else {
		s.ailing[name] = a
	}
}

func (s *sharedLevels) observe(name string, h degrade.Snapshot) {
	switch a := s.ailing[name]; {
	case h.Paused: // It hides its own level.
	case !a.matches(h):
		s.agree(name, agreed{level: h.Level, awaiting: h.AwaitingApproval, lastProbe: h.LastProbe})
		s.table.put(name, level{
			h.Level, h.Since.UTC(), h.Reason, h.AwaitingApproval, h.LastProbe.UTC(), h.ConsecutiveProbes, h.NextProbeAt.UTC(),
		})
	case a.adopted != "" && !a.awaiting && time.Now().After(a.expires):
		// That we have stopped believing it is no evidence of health, and no news.
		if s.tracker.Adopt(name, h, degrade.Snapshot{Reason: "no replica has news of it"}) {
			delete(s.ailing, name)
		}
	}
}

func (s *sharedLevels) follow(shares func(string) bool) {
	for name, r := range s.table.records {
		a, theirs := s.ailing[name], r.body
		if theirs.Level != degrade.Healthy && (r.ours || theirs.AwaitingApproval) {
			s.table.keep(name)
		}
		bothHealthy := theirs.Level == degrade.Healthy && a.level == degrade.Healthy
		if r.ours || r.text == a.adopted || bothHealthy || !shares(name) {
			continue
		}
		was := s.tracker.Health(name)
		if !a.matches(was) { // Ours is newer, and goes out in the next round.
			continue
		}
		if !s.tracker.Adopt(name, was, degrade.Snapshot{
			Level: theirs.Level, Since: theirs.Since, Reason: theirs.Reason, AwaitingApproval: theirs.AwaitingApproval,
			LastProbe: theirs.LastProbe, ConsecutiveProbes: theirs.ConsecutiveProbes,
		}) {
			continue
		}
		a = agreed{
			level: theirs.Level, awaiting: theirs.AwaitingApproval && theirs.Level == degrade.Down, lastProbe: was.LastProbe,
			// A round after the record's end, so that it is not adopted again.
			adopted: r.text, expires: time.Now().Add(s.table.lifetime - s.table.age(r)).Add(s.table.fleet.config.Interval),
		}
		if theirs.LastProbe.After(a.lastProbe) {
			a.lastProbe = theirs.LastProbe
		}
		s.agree(name, a)
	}
}
