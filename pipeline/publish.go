package pipeline

import (
	"context"
	"errors"

	"github.com/breakwater/breakwater/aggregator"
	"github.com/breakwater/breakwater/internal/backoff"
)

// tell gives the result to its digest, or else to Publish.
func (a *attempt[J, R]) tell(ctx context.Context) {
	defer func() { // Deferred, in case Urgent calls runtime.Goexit.
		if !a.result.Digested && a.runner.config.Publish != nil {
			a.publish(ctx)
		}
	}()
	if digest := a.digest(); digest != nil && !a.urgent() {
		// A full digest has the result in hand: it counts it as omitted.
		a.result.Digested = true
		a.result.Digested = !errors.Is(digest.Offer(a.result), aggregator.ErrStopped)
	}
}

func (a *attempt[J, R]) digest() *aggregator.Aggregator[Result[J, R]] {
	switch {
	case a.result.Outcome == Refused:
		return a.runner.config.BreakerDigest
	case a.result.Mode.Storm && a.result.Phase != PhasePrepare:
		return a.runner.config.StormDigest
	}
	return nil
}

// urgent takes a job whose Urgent panics to be urgent: late is worse than loud.
func (a *attempt[J, R]) urgent() bool {
	isUrgent := a.runner.config.Urgent
	if isUrgent == nil {
		return false
	}
	urgent := true
	a.runner.guard(func() { urgent = isUrgent(a.result.Job) })
	return urgent
}

func (a *attempt[J, R]) publish(ctx context.Context) {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		ctx = context.WithoutCancel(ctx) // The caller's deadline is the news.
	}
	config, news := &a.runner.config, a.result
	for failures := 1; ; failures++ {
		a.result.PublishErr = errExited
		a.result.PublishErr = within(ctx, config.PublishTimeout, func(ctx context.Context) error {
			return config.Publish(ctx, news)
		})
		if a.result.PublishErr == nil {
			return
		}
		wait, again := a.runner.retryWait(a.result.PublishErr, failures, config.PublishAttempts)
		if !again || backoff.Sleep(ctx, wait) != nil {
			break
		}
	}
	if ctx.Err() != nil {
		a.interrupt() // Nobody was told, so the job is not done.
	}
}
