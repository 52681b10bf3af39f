package analyst

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/prompt"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/wire"
)

// callError is a failed call, with a message that is fit for a health reason.
type callError struct {
	message string
	cause   error
}

func (e *callError) Error() string { return e.message }
func (e *callError) Unwrap() error { return e.cause }

// call makes one call to a model, for an analysis or a probe, and measures it.
// A failure that only a person can mend parks the provider.
func (p *Pool) call(ctx context.Context, pr *provider, model, severity string, c wire.Conversation, turn wire.Turn) (wire.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, p.cfg.CallTimeout)
	defer cancel()
	start := time.Now()
	reply, err := c.Send(ctx, turn)
	took := time.Since(start)

	u := &reply.Usage // A server's counts are not to be trusted with a refund.
	u.Input, u.Output, u.CacheWrite, u.CacheRead = max(u.Input, 0), max(u.Output, 0), max(u.CacheWrite, 0), max(u.CacheRead, 0)
	p.metrics.observe(pr, model, severity, took, reply, err)
	if err == nil {
		return reply, nil
	}

	message := prompt.Line(p.cfg.Redactor, p.cfg.Redactor.Error(err).Error(), 300)
	if errors.Is(err, context.DeadlineExceeded) {
		message = fmt.Sprintf("no answer within %s", took.Round(10*time.Millisecond))
	}
	if advice := remedy(err, model); advice != "" {
		message = advice + " (" + message + ")"
		if p.cfg.Tracker.Health(pr.subsystem).Level != degrade.Down {
			p.cfg.Tracker.Report(pr.subsystem, degrade.Down, message)
		}
	}
	if !errors.Is(err, context.Canceled) {
		p.cfg.Logger.Warn("a model call failed", "provider", pr.name, "model", model, "error", message)
	}
	return reply, &callError{message, err}
}
