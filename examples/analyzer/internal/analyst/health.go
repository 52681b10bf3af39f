package analyst

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/wire"
)

func admits(level degrade.Level) bool { return level.Compare(degrade.Degraded) < 0 }

func (p *Pool) serves(pr *provider) bool { return admits(p.cfg.Tracker.Health(pr.subsystem).Level) }

// followFirst ties the pool's health to its first provider's. Failed calls count
// against both, but parking, a pause and the probes reach only the provider. The
// pool's own probe therefore calls nothing: it looks at the provider.
func (p *Pool) followFirst() (cancel func()) {
	tracker, first := p.cfg.Tracker, p.providers[0]
	unschedule := tracker.ScheduleProbe(Subsystem, func(context.Context) error {
		if health := tracker.Health(first.subsystem); !admits(health.Level) {
			return fmt.Errorf("%s: %s", first.name, health.Reason)
		}
		return nil
	}, p.cfg.ProbeInterval)

	unwatch := tracker.Watch(func(t degrade.Transition) {
		if t.Subsystem != first.subsystem {
			return
		}
		reason := fmt.Sprintf("%s: %s", first.name, t.Reason)
		switch level := tracker.Health(Subsystem).Level; {
		case admits(t.To):
			if level != degrade.Healthy {
				_ = tracker.ProbeNow(Subsystem) // A paused pool stays paused.
			}
		case t.To == degrade.Down && len(p.providers) == 1:
			tracker.Report(Subsystem, degrade.Down, reason)
		case admits(level):
			tracker.Report(Subsystem, degrade.Degraded, reason)
		}
	})
	return func() { unwatch(); unschedule() }
}

// remedy says what a person must do about err, or "" if time may heal it.
func remedy(err error, model string) string {
	status, ok := errors.AsType[*wire.StatusError](err)
	switch {
	case !ok:
		return ""
	case status.Kind == wire.Credential:
		return "the credential was refused; replace it"
	case status.Kind == wire.Quota:
		return "the quota or credit is spent; raise it"
	case status.Kind == wire.UnknownModel:
		return fmt.Sprintf("model %q was not found; check its name and the base URL", model)
	}
	return ""
}

// probe asks each of the provider's models for one token, so that one that has
// been retired cannot hide behind another that works.
func (p *Pool) probe(ctx context.Context, pr *provider) error {
	var asked []string
	for _, severity := range alert.Severities() {
		model := pr.model(severity)
		if slices.Contains(asked, model) {
			continue
		}
		asked = append(asked, model)
		conversation := pr.api.Start(wire.Setup{Model: model, MaxOutput: 1})
		_, err := p.call(ctx, pr, model, probeSeverity, conversation, wire.Turn{Text: "ping", Last: true})
		status, ok := errors.AsType[*wire.StatusError](err)
		switch {
		case ok && status.Permanent() && status.Says("output limit was reached"):
			// OpenAI's reasoning models say this when they work, and run out.
		case ok:
			// Never permanent, which would be no verdict: a probe asks for nothing wrong.
			return retry.After(errors.New(err.Error()), status.RetryAfter())
		case err != nil:
			return err
		}
	}
	return nil
}
