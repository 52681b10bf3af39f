package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/internal/fault"
)

// errExited stands in a result while user code runs, and so stays there if that
// code never returns.
var errExited = errors.New("pipeline: a callback called runtime.Goexit")

// Process makes one attempt at the ticket's job: Prepare, Call, and then Publish
// or a digest. A panic in any of them becomes an error with its stack. If the
// result has a Next, the job is not finished.
//
// If ctx has already ended, or is cancelled meanwhile, the outcome is
// Interrupted. If its deadline passes during Prepare or Call, their error is a
// failure like any other, and is still published. A value that Call returns after
// its deadline is published too, though the breaker counts a failure.
func (r *Runner[J, R]) Process(ctx context.Context, t Ticket[J]) Result[J, R] {
	if r == nil {
		return Result[J, R]{Job: t.Job, Err: errNilRunner, Outcome: Failed}
	}
	a := attempt[J, R]{runner: r, ticket: t}
	a.run(ctx)
	return a.result
}

// attempt is the state of one Process.
type attempt[J, R any] struct {
	runner *Runner[J, R]
	ticket Ticket[J]
	result Result[J, R]
}

// run defers its later steps, so that they happen after runtime.Goexit too.
func (a *attempt[J, R]) run(ctx context.Context) {
	a.result.Job, a.result.Replayed = a.ticket.Job, a.ticket.refusals > 0
	defer a.report()
	defer a.conclude(ctx)
	a.result.Outcome, a.result.Err = Failed, errExited
	a.result.Outcome, a.result.Err = a.work(ctx)
}

func (a *attempt[J, R]) work(ctx context.Context) (Outcome, error) {
	config := &a.runner.config
	if ctx.Err() != nil {
		return Interrupted, interruption(ctx)
	}
	a.result.Mode.Storm = config.Storm.Active()
	if config.Prepare != nil {
		// Nothing is gathered for a job that cannot run. The permit comes later,
		// so that a slow Prepare neither holds the probe nor makes a slow call.
		if err := config.Breaker.Check(); err != nil {
			a.result.Phase = PhaseCall
			return Refused, err
		}
		err := within(ctx, config.PrepareTimeout, func(ctx context.Context) error {
			job, err := config.Prepare(ctx, a.ticket.Job)
			if err == nil {
				a.result.Job = job
			}
			return err
		})
		switch {
		case cancelled(ctx), err == nil && ctx.Err() != nil:
			return Interrupted, interruption(ctx)
		case err != nil:
			return Failed, err
		}
	}
	a.result.Phase = PhaseCall
	permit, err := config.Breaker.Acquire()
	if err != nil {
		return Refused, err
	}
	return a.call(ctx, permit)
}

func (a *attempt[J, R]) call(ctx context.Context, permit *breaker.Permit) (outcome Outcome, err error) {
	config := &a.runner.config
	timeout := config.CallTimeout
	if deadline, ok := permit.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline))
	}
	a.result.Mode.Probe = permit.IsProbe()

	outcome, err = Failed, errExited
	var late error // of a context that ended before Call returned
	defer func() { a.runner.guard(func() { settle(permit, outcome, cmp.Or(err, late)) }) }()
	err = within(ctx, timeout, func(ctx context.Context) (err error) {
		a.result.Value, err = config.Call(ctx, a.result.Job, a.result.Mode)
		late = ctx.Err()
		return err
	})
	switch {
	case cancelled(ctx):
		return Interrupted, interruption(ctx)
	case err == nil:
		a.result.Phase = PhasePublish
		return Succeeded, nil
	case fault.Rejected(err) && !fault.Permanent(err):
		return Refused, err
	}
	return Failed, err
}

// report counts the result and gives it to OnResult.
func (a *attempt[J, R]) report() {
	a.runner.count(&a.result)
	if a.result.PublishErr != nil {
		a.result.Phase = PhasePublish
	}
	a.runner.onResult(&a.result)
}

func (r *Runner[J, R]) onResult(result *Result[J, R]) {
	if r.config.OnResult != nil {
		r.guard(func() { r.config.OnResult(*result) })
	}
}

// guard runs user code whose panic has no place in a result.
func (r *Runner[J, R]) guard(fn func()) {
	if fault.Catch(func() error { fn(); return nil }) != nil {
		r.counts.callbackPanics.Add(1)
	}
}

// within runs fn with a deadline, and turns its panic into an error.
func within(ctx context.Context, timeout time.Duration, fn func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return fault.Catch(func() error { return fn(ctx) })
}

func cancelled(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }

// interruption matches both the context's error and its cause.
func interruption(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", cause, err)
}
