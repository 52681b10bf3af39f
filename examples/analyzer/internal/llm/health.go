package llm

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
)

func (p *Pool) usable(provider *provider) bool {
	return dependency.InUse(p.cfg.Tracker.Health(provider.subsystem()).Level)
}

// followFirst ties the pool's health to its first provider's. A failed call counts
// against both, but parking, a pause and the probes reach only the provider.
func (p *Pool) followFirst() error {
	tracker, first := p.cfg.Tracker, p.providers[0]
	out := errors.New(first.subsystem() + " is out of use")
	tracker.Watch(func(t degrade.Transition) {
		switch {
		case t.Subsystem != first.subsystem() || dependency.InUse(t.To):
		case t.To == degrade.Down && len(p.providers) == 1:
			tracker.Report(Subsystem, degrade.Down, out.Error())
		case dependency.InUse(tracker.Health(Subsystem).Level):
			tracker.Report(Subsystem, degrade.Degraded, out.Error())
		}
	})
	// This probe calls nothing, so it need not back off, nor ask for a person.
	tracker.ScheduleProbe(Subsystem, func(context.Context) error {
		if p.usable(first) {
			return nil
		}
		return out
	}, 0)
	interval := min(p.cfg.ProbeInterval, 5*time.Second)
	return tracker.SetPolicy(Subsystem, degrade.Policy{ProbeInterval: interval, MaxInterval: interval, EscalateAfter: math.MaxInt32})
}

// park takes a provider out of use at once if only a person can mend err.
func (p *Pool) park(provider *provider, err error) {
	if refusal, ok := errors.AsType[*statusError](err); ok && refusal.needsPerson() {
		p.cfg.Tracker.Report(provider.subsystem(), degrade.Down, err.Error())
	}
}
