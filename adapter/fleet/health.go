package fleet

import (
	"errors"
	"maps"
	"sync"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/internal/fault"
)

// ShareHealth shares the levels and the pauses of Config.Tracker's subsystems,
// except Subsystem and those for which local, if not nil, reports true. Mark as
// local whatever can fail for one replica alone, such as its disk.
//
// The latest change wins. A level taken from another replica heals by this one's
// probes, or when HealthTTL passes with no news of it. A pause, or a wait for
// approval, holds until an operator ends it on any replica.
func (f *Fleet) ShareHealth(local func(subsystem string) bool) error {
	if f == nil {
		return nil
	}
	tracker := f.config.Tracker
	if tracker == nil {
		return errors.New("fleet: ShareHealth needs Config.Tracker")
	}
	return f.add("health", func() share {
		s := &sharedHealth{fleet: f, local: local, changed: map[string]bool{}}
		s.pauses = sharedPauses{tracker, newTable[pause](f, pauseLifetime, "pauses"), map[string]bool{}}
		s.levels = sharedLevels{tracker, newTable[level](f, f.config.HealthTTL, "health"), map[string]agreed{}}
		s.unwatch = tracker.Watch(func(t degrade.Transition) { s.note(t.Subsystem) })
		return s
	})
}

type sharedHealth struct {
	fleet   *Fleet
	local   func(string) bool
	unwatch func()
	begun   bool
	// A pause is a record of its own, so that no change of level can undo it.
	pauses sharedPauses
	levels sharedLevels

	mu      sync.Mutex
	changed map[string]bool
}

func (s *sharedHealth) note(subsystem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.changed) >= maxRecords && !s.changed[subsystem] {
		s.fleet.dropped.Add(1)
		return
	}
	s.changed[subsystem] = true
}

// shares takes a subsystem to be local if the user's function panics.
func (s *sharedHealth) shares(subsystem string) (shared bool) {
	_ = fault.Catch(func() error {
		shared = subsystem != Subsystem && (s.local == nil || !s.local(subsystem))
		return nil
	})
	return shared
}

func (s *sharedHealth) observe() {
	tracker := s.fleet.config.Tracker
	if !s.begun {
		s.begun = true
		for name, health := range tracker.All() {
			if health.Level != degrade.Healthy {
				s.note(name)
			}
		}
	}
	s.mu.Lock()
	names := maps.Clone(s.changed)
	clear(s.changed)
	s.mu.Unlock()
	for name := range s.levels.ailing { // A failed probe is news, but no transition.
		names[name] = true
	}
	for name := range names {
		if s.shares(name) {
			health := tracker.Health(name)
			s.pauses.observe(name, health)
			s.levels.observe(name, health)
		}
	}
}

func (s *sharedHealth) exchange() error {
	if err := s.pauses.table.exchange(); err != nil {
		return err
	}
	s.pauses.follow(s.shares)
	if err := s.levels.table.exchange(); err != nil {
		return err
	}
	s.levels.follow(s.shares)
	return nil
}

func (s *sharedHealth) leave() { s.unwatch() }
