package breaker

import (
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/internal/fault"
)

// Outcome is what a call says about the dependency's health.
type Outcome int

// The outcomes that [Config].Classify can return.
const (
	Default Outcome = iota // leaves the error to the rule of [Permit.Done]
	Success                // the dependency works
	Failure                // the dependency is in trouble
	Ignored                // no verdict, as with [Permit.Ignore]
)

// Permit is leave to make one call. The first Done or Ignore settles it, from
// any goroutine, and later ones do nothing. If the breaker has changed state in
// the meantime, the permit is stale: settling it changes nothing.
//
// A nil *Permit does nothing.
type Permit struct {
	period   *period // nil if nobody wants the outcome
	start    time.Duration
	deadline time.Duration // in a half-open period
	timed    bool
	probe    bool
	settled  atomic.Bool
}

// IsProbe reports whether the call tests a half-open breaker.
func (p *Permit) IsProbe() bool { return p != nil && p.probe }

// Deadline returns the time at which a probe has failed if it is not settled.
// Other permits have none.
func (p *Permit) Deadline() (deadline time.Time, ok bool) {
	if !p.IsProbe() {
		return time.Time{}, false
	}
	return p.period.breaker.base.Add(p.deadline), true
}

// Done settles the permit with the call's result. nil is a success. Unless
// [Config].Classify says otherwise, context.Canceled and errors whose Permanent
// or Rejected method returns true are ignored, and all others are failures.
func (p *Permit) Done(err error) {
	switch {
	case !p.claim():
	case err != nil:
		p.judge(err, fault.Blameless)
	case !p.period.spotless():
		p.succeed()
	}
}

// Ignore settles the permit with no verdict. It leaves the failure streak and
// the window as they were, and frees a probe's slot.
func (p *Permit) Ignore() {
	if p.claim() {
		p.settle(Ignored, nil, 0)
	}
}

func (p *Permit) claim() bool { return p != nil && p.period != nil && !p.settled.Swap(true) }

func (p *Permit) succeed() {
	if p.slow() || !p.period.succeedQuietly() {
		p.settle(Success, nil, 0)
	}
}

func (p *Permit) slow() bool { return p.timed && !p.period.prompt(p.start) }

// judge settles a call that returned an error. The classifier and the error's
// own methods are user code: they run before the lock is taken, and if they
// panic, the call is ignored.
func (p *Permit) judge(err error, blameless func(error) bool) {
	outcome, asked, recorded := Ignored, time.Duration(0), false
	defer func() {
		if !recorded {
			p.settle(outcome, err, asked)
		}
	}()

	verdict := Default
	if classify := p.period.breaker.cfg.Load().Classify; classify != nil {
		verdict = classify(err)
	}
	switch {
	case verdict == Success:
		outcome = Success
	case verdict == Failure, verdict != Ignored && !blameless(err):
		if recorded = p.period.failQuietly(); !recorded {
			asked, _ = fault.RetryAfter(err)
			outcome = Failure
		}
	}
}

func (p *Permit) settle(outcome Outcome, err error, asked time.Duration) {
	issuer := p.period.breaker
	b := issuer.lock(true)
	if b == nil {
		return
	}
	defer b.unlock()
	issued := p.period
	if current := b.period.Load(); b != issuer && issued == issuer.period.Load() && current.first {
		issued = current // An eviction is no transition: the call counts for the successor.
	}
	b.record(issued, p.deadline, result{outcome, p.slow(), err, asked})
}
