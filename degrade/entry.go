package degrade

import (
	"sync"
	"sync/atomic"
	"time"
)

// The word publishes, below a subsystem's generation, all that a healthy call
// needs to know, so that it takes no lock and reads no clock.
const (
	admitsAll = 1 << iota // Healthy, not paused and not evicted
	noStreak              // a success would change nothing
	flagBits  = iota
)

// entry is the state of one subsystem.
type entry struct {
	word    atomic.Uint64
	tracker *Tracker
	name    string

	mu      sync.Mutex
	now     time.Time // when mu was taken
	policy  *Policy
	pinned  bool // never evicted
	retired bool // evicted
	untold  bool // the watchers have transitions waiting

	level      Level // its own, which a pause may hide
	cameFrom   Level // while Recovering
	generation uint64
	entered    time.Time // its own level
	since      time.Time // the level shown
	reason     string

	paused      bool
	pauseReason string
	awaiting    bool // approval

	failures []time.Time // while Healthy: those that count towards the threshold
	credit   float64     // while Recovering: a call is admitted for each whole one

	probing

	refused, fallbacks uint64
}

func (t *Tracker) newEntry(name string) *entry {
	s := &entry{tracker: t, name: name, policy: t.policies.find(name), entered: t.started, since: t.started}
	s.publish()
	t.residents.offer(s)
	return s
}

// lock also brings the state up to date with the clock, so nothing depends on a
// timer having fired.
func (s *entry) lock() {
	s.mu.Lock()
	s.now = time.Now()
	s.expireProbe()
}

// unlock acts on whatever changed: it starts a probe that is due, sets the
// timer, and tells the watchers once the lock is free.
func (s *entry) unlock() {
	s.launchProbe()
	s.setTimer()
	s.publish()
	untold := s.untold
	s.untold = false
	s.mu.Unlock()
	if untold {
		s.tracker.watchers.drain()
	}
}

func (s *entry) publish() {
	word := s.generation << flagBits
	if s.level == Healthy && !s.paused && !s.retired {
		word |= admitsAll
		if len(s.failures) == 0 || s.policy.FailureWindow > 0 {
			word |= noStreak
		}
	}
	s.word.Store(word)
}

// unblemished reports, without the lock, whether a success would change nothing.
func (s *entry) unblemished() bool { return s.word.Load()&noStreak != 0 }

// retire gives the subsystem up if there is nothing about it to remember.
func (s *entry) retire() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.level != Healthy || s.paused || s.pinned || s.schedule != nil || s.running {
		return false
	}
	if n := len(s.failures); n > 0 && time.Since(s.failures[n-1]) < max(s.policy.MaxInterval, s.policy.FailureWindow) {
		return false
	}
	s.retired = true
	s.publish()
	return true
}

// shown is the level that others see.
func (s *entry) shown() Level {
	if s.paused {
		return worse(s.level, Critical)
	}
	return s.level
}

// held reports whether only an operator can let a call or a probe through.
func (s *entry) held() bool { return s.paused || s.awaiting }
