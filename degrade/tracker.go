// Package degrade tracks the health of named subsystems, steers calls to
// fallbacks while one is failing, and probes it until it has healed.
//
// Most callers want [WithFallback]. [Tracker.Acquire] guards work that does not
// fit in a function, and [Tracker.Observe] and [Tracker.Report] take news of
// calls made elsewhere.
//
// A subsystem moves between levels like this:
//
//	Healthy                   FailureThreshold failures        Degraded
//	Degraded                  a chain's fallbacks all failed   Critical
//	Critical                  a fallback served                Degraded
//	Degraded, Critical, Down  a probe passed                   Recovering
//	Recovering                SuccessThreshold probes passed   Healthy
//	Recovering                a probe or a call failed         the level it came from
//	Degraded, Critical        EscalateAfter probes failed      Down
package degrade

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/internal/backoff"
	"github.com/breakwater/breakwater/internal/keyed"
)

// Tracker holds the health of each subsystem that has been named to it. It is
// safe for concurrent use. Call [Tracker.Stop] to end its probes. A nil *Tracker
// calls everything Healthy, and still runs fallbacks.
type Tracker struct {
	subsystems *keyed.Map[*entry]
	residents  residents
	policies   policies
	classify   func(error) Outcome
	started    time.Time
	watchers   watchers
	stale      atomic.Uint64

	mu      sync.Mutex // may be taken under a subsystem's lock
	running int        // goroutines of scheduled probes
	stopped atomic.Bool
	idle    chan struct{} // closed once stopped with none running
}

// New returns a tracker, or an error that names the field that is wrong.
func New(config Config) (*Tracker, error) {
	policies, err := newPolicies(config)
	if err != nil {
		return nil, err
	}
	t := &Tracker{policies: policies, classify: config.Classify, started: time.Now(), idle: make(chan struct{})}
	limit := cmp.Or(config.MaxSubsystems, 1<<16)
	t.residents.room = limit / 256 // so few that eviction does not miss them
	t.subsystems = keyed.New(limit, t.newEntry, (*entry).retire)
	t.Watch(config.OnChange)
	return t, nil
}

// Observe records the result of a call that was made without a permit. It reads
// err as [Permit.Done] does. A success resets the failure streak, and never heals.
func (t *Tracker) Observe(subsystem string, err error) {
	if t == nil {
		return
	}
	if s, ok := t.subsystems.Get(subsystem); ok && (err != nil || !s.unblemished()) {
		t.observe(subsystem, t.judge(err, false))
	}
}

func (t *Tracker) observe(name string, r result) {
	_ = t.update(name, func(s *entry) { s.called(r) }) // Stats counts a name that has no room.
}

// Report sets a subsystem's level from outside knowledge, such as a refused
// credential. The usual rules apply from there: it is probed at growing intervals
// and ramps up again. Reporting the present level changes only the reason.
//
// A report does not end a pause or a wait for approval. A level that is not one
// of the five is taken as Down.
func (t *Tracker) Report(subsystem string, level Level, reason string) {
	if !level.valid() {
		level = Down
	}
	_ = t.update(subsystem, func(s *entry) { s.report(level, clip(reason)) }) // As in observe.
}

// SetPolicy lays the fields of policy that are not zero over those that Config
// gives the subsystem, which from then on is never evicted. Its level is kept.
func (t *Tracker) SetPolicy(subsystem string, policy Policy) error {
	if err := policy.validate(); err != nil {
		return fmt.Errorf("degrade: policy of %s: %w", subsystem, err)
	}
	return t.update(subsystem, func(s *entry) {
		s.policy, s.pinned = policy.over(t.policies.find(subsystem)), true
		s.failures = nil
		s.replan()
	})
}

// Stop cancels the scheduled probes and waits for those in progress, or returns
// the error of ctx. The Tracker goes on working without goroutines or timers:
// real calls serve as its probes.
func (t *Tracker) Stop(ctx context.Context) error {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	if !t.stopped.Swap(true) && t.running == 0 {
		close(t.idle)
	}
	t.mu.Unlock()
	for _, s := range t.subsystems.All() {
		s.lock()
		s.unschedule()
		s.unlock()
	}
	if err := backoff.Await(ctx, t.idle); err != nil {
		return fmt.Errorf("degrade: a probe is still running: %w", err)
	}
	return nil
}

// enter counts a probe's goroutine in, unless the Tracker has stopped.
func (t *Tracker) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped.Load() {
		return false
	}
	t.running++
	return true
}

func (t *Tracker) exit() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running--; t.running == 0 && t.stopped.Load() {
		close(t.idle)
	}
}

// update runs change under the subsystem's lock.
func (t *Tracker) update(name string, change func(*entry)) error {
	if t == nil {
		return nil
	}
	for s, ok := t.subsystems.Get(name); ok; s, ok = t.subsystems.Renew(name) {
		s.lock()
		live := !s.retired
		if live {
			change(s)
		}
		s.unlock()
		if live {
			return nil
		}
	}
	return ErrTooMany
}

// visit runs look under the subsystem's lock, if the name is known.
func (t *Tracker) visit(name string, look func(*entry)) {
	if t == nil {
		return
	}
	if s, ok := t.subsystems.Load(name); ok {
		s.lock()
		look(s)
		s.unlock()
	}
}
