package fleet

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/breakwater/breakwater/storm"
)

// stormSteps is the number of steps in which other replicas' events expire.
const stormSteps = 60

// ShareStorm makes d count the events that other replicas record under the same
// name, from now on. They stay in the count for d's window, even if their
// replica or Redis dies. A nil d is ignored.
func (f *Fleet) ShareStorm(name string, d *storm.Detector) error {
	if f == nil || d == nil {
		return nil
	}
	return f.add(fmt.Sprintf("storm %q", name), func() share {
		return &sharedStorm{detector: d, seen: d.Total(), table: newTable[stormRecord](f, d.Window(), "storm", name)}
	})
}

// stormRecord is one replica's whole window, so writing it twice adds nothing.
type stormRecord struct {
	// Events holds pairs of an age, in milliseconds before the record's time, and a count.
	Events [][2]int64 `json:"events"`
}

type sharedStorm struct {
	detector *storm.Detector
	table    *table[stormRecord] // by replica
	seen     uint64
	steps    []stormStep // our own, oldest first
}

type stormStep struct {
	start time.Time
	count int64
}

func (s *sharedStorm) observe() {
	s.setRemote()
	total := s.detector.Total()
	if total == s.seen {
		return
	}
	now, window := time.Now(), s.detector.Window()
	s.steps = slices.DeleteFunc(s.steps, func(step stormStep) bool { return now.Sub(step.start) >= window })
	if len(s.steps) == 0 || now.Sub(s.steps[len(s.steps)-1].start) >= window/stormSteps {
		s.steps = append(s.steps, stormStep{start: now})
	}
	s.steps[len(s.steps)-1].count += int64(total - s.seen)
	s.seen = total

	var r stormRecord
	for _, step := range s.steps {
		r.Events = append(r.Events, [2]int64{now.Sub(step.start).Milliseconds(), step.count})
	}
	s.table.put(s.table.fleet.id, r)
}

func (s *sharedStorm) exchange() error {
	err := s.table.exchange()
	s.setRemote()
	return err
}

func (s *sharedStorm) setRemote() {
	var count int64
	for replica, r := range s.table.records {
		if replica == s.table.fleet.id {
			continue
		}
		left := s.detector.Window() - s.table.age(r)
		for _, step := range r.body.Events {
			if step[0] < left.Milliseconds() {
				count += min(max(step[1], 0), math.MaxInt32)
			}
		}
	}
	s.detector.SetRemote(int(min(count, math.MaxInt32)))
}

func (s *sharedStorm) leave() { s.detector.SetRemote(0) }
