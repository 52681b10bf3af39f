package breaker

import "time"

// Stats is a snapshot of a breaker.
type Stats struct {
	State   State
	Since   time.Time     // when State last changed
	Forced  bool          // by ForceOpen or ForceClosed
	Shadow  bool          // as configured
	OpenFor time.Duration // as configured
	Left    time.Duration // of the open period; 0 if forced or not open
	Probing int           // probes in flight

	// What the policies see. Each transition clears it.
	ConsecutiveFailures int
	WindowCalls         int
	WindowFailures      int
	WindowSlow          int

	// Totals since the breaker was made.
	Successes    uint64 // only since CountSuccesses
	Failures     uint64 // with probes that outlived MaxProbe
	Ignored      uint64
	Stale        uint64 // permits settled after a transition
	Slow         uint64 // successes and failures that took longer than SlowCall
	Refused      uint64
	Shadowed     uint64 // calls that only Shadow let through
	ProbesPassed uint64
	ProbesFailed uint64
	Opened       uint64 // transitions to Open

	// LostTransitions counts the transitions for which OnChange panicked or had
	// fallen too far behind. The breakers of a Group share the count.
	LostTransitions uint64
}

type totals struct {
	successes, failures, ignored, stale, slow    uint64
	shadowed, probesPassed, probesFailed, opened uint64
}

// Stats returns a snapshot, computed now.
func (b *Breaker) Stats() Stats {
	if b = b.lock(false); b == nil {
		return Stats{}
	}
	defer b.unlock()
	b.slideWindow()
	current, cfg := b.period.Load(), b.cfg.Load()
	return Stats{
		State:   current.state,
		Since:   b.base.Add(current.since),
		Forced:  current.forced,
		Shadow:  cfg.Shadow,
		OpenFor: cfg.OpenFor,
		Left:    b.left(),
		Probing: len(b.probes),

		ConsecutiveFailures: b.streak,
		WindowCalls:         int(b.window.sum.calls),
		WindowFailures:      int(b.window.sum.failures),
		WindowSlow:          int(b.window.sum.slow),

		Successes:       b.totals.successes,
		Failures:        b.totals.failures,
		Ignored:         b.totals.ignored,
		Stale:           b.totals.stale,
		Slow:            b.totals.slow,
		Refused:         b.refused.Load(),
		Shadowed:        b.totals.shadowed,
		ProbesPassed:    b.totals.probesPassed,
		ProbesFailed:    b.totals.probesFailed,
		Opened:          b.totals.opened,
		LostTransitions: b.changes.Lost(),
	}
}

// CountSuccesses makes [Stats].Successes count from now on. It is off at first
// because it makes every call write to memory that all callers share.
// adapter/metrics turns it on.
func (b *Breaker) CountSuccesses() {
	if b = b.lock(true); b != nil {
		defer b.unlock()
		b.counting = true
	}
}

func (b *Breaker) left() time.Duration {
	if current := b.period.Load(); current.state == Open && !current.forced {
		return max(current.until-b.now(), 0)
	}
	return 0
}
