package breaker

import (
	"slices"
	"time"

	"github.com/breakwater/breakwater/internal/backoff"
)

// probePatience is the shortest wait suggested to a caller while another probes.
const probePatience = time.Second

// The methods below are the state machine. All of them need the lock.

// catchUp accounts for what has happened without the lock: successes while
// closed, and the passing of time otherwise.
func (b *Breaker) catchUp() {
	current := b.period.Load()
	if current.state == Closed {
		b.collect(current)
		return
	}
	now := b.now()
	if len(b.probes) > 0 {
		if deadline := slices.Min(b.probes); deadline <= now {
			b.totals.failures++
			b.totals.probesFailed++
			b.trip(deadline, ErrProbeTimeout, 0)
			current = b.period.Load()
		}
	}
	if current.state == Open && !current.forced && current.until <= now {
		b.enter(&period{state: HalfOpen, since: current.until}, nil)
	}
}

// grant fills in the permit of a call that may go ahead.
func (b *Breaker) grant(p *Permit) {
	p.period, p.start, p.timed = b.period.Load(), b.now(), b.cfg.Load().SlowCall > 0
	if p.period.state != HalfOpen {
		return
	}
	p.deadline, p.probe = backoff.Add(p.start, b.cfg.Load().MaxProbe), !b.cfg.Load().Shadow
	b.probes, b.probed = append(b.probes, p.deadline), p.start

	// Nobody knows when a probe will end, but the longer it has taken, the
	// longer it is likely to take.
	start, longest := p.start, b.cfg.Load().OpenFor
	b.busy = &refusal{wait: func() time.Duration { return min(max(b.now()-start, probePatience), longest) }}
}

// A result is how a call ended.
type result struct {
	outcome Outcome
	slow    bool
	err     error
	asked   time.Duration // the RetryAfter of a failure
}

// record applies the result of a call. A probe's deadline identifies its slot.
func (b *Breaker) record(issued *period, deadline time.Duration, r result) {
	if issued != b.period.Load() {
		b.totals.stale++
		return
	}
	probe := issued.state == HalfOpen
	if probe {
		slot := slices.Index(b.probes, deadline)
		b.probes = slices.Delete(b.probes, slot, slot+1)
	}
	if r.outcome == Ignored {
		b.totals.ignored++
		return
	}

	call := tally{calls: 1}
	if r.slow {
		call.slow = 1
		b.totals.slow++
	}
	if r.outcome == Failure {
		call.failures = 1
		b.totals.failures++
		b.streak++
		b.lastErr, b.troubled = r.err, true
	} else {
		b.succeeded(1)
	}

	switch {
	case probe:
		b.recordProbe(call, r.asked)
	case !issued.forced:
		b.recordCall(call, r.asked)
	}
}

func (b *Breaker) succeeded(calls int64) {
	b.streak = 0
	if b.counting {
		b.totals.successes += uint64(calls)
	}
}

func (b *Breaker) recordCall(call tally, asked time.Duration) {
	var why error
	if b.cfg.Load().rated() {
		b.slideWindow()
		b.window.add(call, b.cfg.Load())
		why = b.excess()
	}
	if b.cfg.Load().Threshold > 0 && b.streak >= b.cfg.Load().Threshold {
		why = b.lastErr
	}
	if why != nil {
		b.trip(b.now(), why, asked)
	}
}

// excess says why the calls in the window should open the breaker, if they should.
func (b *Breaker) excess() error {
	switch sum := b.window.sum; {
	case sum.calls < int64(b.cfg.Load().MinCalls):
		return nil
	case reaches(sum.failures, sum.calls, b.cfg.Load().FailureRate):
		return b.lastErr
	case reaches(sum.slow, sum.calls, b.cfg.Load().SlowRate):
		return ErrSlow
	}
	return nil
}

func reaches(part, whole int64, rate float64) bool {
	return rate > 0 && part > 0 && float64(part)/float64(whole) >= rate
}

func (b *Breaker) slideWindow() {
	if b.cfg.Load().Window > 0 {
		b.window.slide(b.now(), b.cfg.Load())
	}
}

func (b *Breaker) recordProbe(call tally, asked time.Duration) {
	switch {
	case call.failures > 0:
		b.totals.probesFailed++
		b.trip(b.now(), b.lastErr, asked)
	case call.slow > 0:
		b.totals.probesFailed++
		b.trip(b.now(), ErrSlow, 0)
	default:
		b.totals.probesPassed++
		if b.passed++; b.passed >= b.cfg.Load().SuccessThreshold {
			b.close()
		}
	}
}

// trip opens the breaker on the evidence of its own calls.
func (b *Breaker) trip(at time.Duration, why error, asked time.Duration) {
	if b.period.Load().state == HalfOpen {
		b.reopened++
	}
	b.version++
	length := backoff.Double(b.cfg.Load().OpenFor, b.cfg.Load().MaxOpenFor, b.reopened)
	b.open(at, max(length, min(asked, b.cfg.Load().MaxRetryAfter)), why)
}

func (b *Breaker) open(at, length time.Duration, why error) {
	until := backoff.Add(at, length)
	left := func() time.Duration { return until - b.now() }
	b.enter(&period{state: Open, since: at, until: until, refusal: &refusal{wait: left}}, why)
}

// close closes the breaker on its own evidence or at its owner's word.
func (b *Breaker) close() {
	b.version++
	b.enter(&period{state: Closed, since: b.now()}, nil)
}

// enter starts a period, which makes every earlier permit stale.
func (b *Breaker) enter(next *period, why error) {
	last := b.period.Load()
	b.streak, b.lastErr, b.passed, b.troubled = 0, nil, 0, false
	b.probes, b.window = b.probes[:0], window{}
	if next.state == Closed {
		b.reopened = 0
	}
	if !next.forced {
		b.tripped = next.state != Closed
	}
	b.alarm.stop()
	if next.state == last.state {
		next.since = last.since
	}
	b.begin(next)

	if next.state == last.state {
		return
	}
	if next.state == Open {
		b.totals.opened++
	}
	if b.cfg.Load().OnChange != nil {
		b.announced = true
		b.changes.Push(change{Transition{b.key, last.state, next.state, b.base.Add(next.since), why}, b.cfg.Load().OnChange})
	}
}
