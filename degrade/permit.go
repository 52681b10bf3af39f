package degrade

import (
	"sync/atomic"
	"time"
)

// Permit is leave to make one call, whose result its holder must give to Done or
// Ignore. Only the first of those counts, and it may come from any goroutine. A
// permit settled after a transition is stale and changes nothing. A nil *Permit
// records nothing.
type Permit struct {
	ticket  ticket
	settled atomic.Bool
}

// ticket is a permit for a holder that is sure to settle it exactly once. The
// zero ticket is that of an untracked call.
type ticket struct {
	s          *entry
	generation uint64
	probe      *probe
}

// Acquire asks to call a subsystem. It fails with [ErrUnavailable] while that is
// Degraded, Critical, Down or paused, except for a call that serves as a probe,
// and for a shrinking share of calls while it is Recovering. The caller must
// settle the permit with [Permit.Done] or [Permit.Ignore].
func (t *Tracker) Acquire(subsystem string) (p *Permit, err error) {
	// Small enough to inline, which keeps the permit on the caller's stack.
	p = new(Permit)
	if err = t.admit(&p.ticket, subsystem, 0); err != nil {
		p = nil
	}
	return
}

// admit fills k in for a call that may go ahead. An untracked one always may.
func (t *Tracker) admit(k *ticket, name string, patience time.Duration) (err error) {
	if t == nil {
		return nil
	}
	s := t.residents.find(name)
	if s == nil {
		if s, _ = t.subsystems.Get(name); s == nil {
			return nil
		}
	}
	if word := s.word.Load(); word&admitsAll != 0 {
		k.s, k.generation = s, word>>flagBits
		return nil
	}
	_ = t.update(name, func(s *entry) { *k, err = s.admit(patience) })
	return err
}

// IsProbe reports whether this call decides if the subsystem is recovering.
func (p *Permit) IsProbe() bool { return p != nil && p.ticket.probe != nil }

// Deadline returns the time at which a probe that is not yet settled has failed.
func (p *Permit) Deadline() (time.Time, bool) {
	if !p.IsProbe() {
		return time.Time{}, false
	}
	return p.ticket.probe.deadline, true
}

// Done records the call's result. nil is a success; see [Default] for the rest.
// A failure's RetryAfter postpones the next probe.
func (p *Permit) Done(err error) {
	if p != nil && !p.settled.Swap(true) && (err != nil || !p.ticket.unblemished()) {
		p.ticket.done(err, false)
	}
}

// Ignore settles the permit with no verdict. If it was a probe, the next call is.
func (p *Permit) Ignore() {
	if p != nil && !p.settled.Swap(true) {
		p.ticket.ignore()
	}
}

// unblemished reports whether settling k as a success would change nothing.
func (k ticket) unblemished() bool {
	return k.s == nil || k.probe == nil && k.s.word.Load() == k.generation<<flagBits|admitsAll|noStreak
}

func (k ticket) done(err error, callerLive bool) {
	if k.s == nil {
		return
	}
	r := result{outcome: Ignored} // which stands if the classifier panics
	defer func() { k.settle(r) }()
	r = k.s.tracker.judge(err, callerLive)
}

func (k ticket) ignore() { k.settle(result{outcome: Ignored}) }

func (k ticket) settle(r result) {
	s := k.s
	if s == nil || k.probe == nil && r.outcome == Ignored {
		return
	}
	s.lock()
	evicted := s.retired && k.probe == nil && k.generation == s.generation
	if !evicted {
		s.settle(k, r)
	}
	s.unlock()
	if evicted && r.outcome == Failure {
		s.tracker.observe(s.name, r)
	}
}

func (s *entry) settle(k ticket, r result) {
	switch {
	case k.probe == nil && k.generation == s.generation:
		s.called(r)
	case k.probe != nil && k.probe == s.probe:
		s.probed(r)
	default:
		s.tracker.stale.Add(1)
	}
}
