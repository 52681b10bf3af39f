package degrade

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Step is one way to get a result, in a chain of them.
type Step[T any] struct {
	// Name is returned as servedBy, and labels the step's error.
	Name string
	// Subsystem, if set, tracks the step under this name too, as one provider of a
	// pool is. The step is skipped while that subsystem refuses calls.
	Subsystem string
	// Timeout bounds the step. With 0, only the caller's deadline does, or
	// ProbeTimeout when the step serves as a probe. A value that Run returns after
	// its deadline still serves, and counts as a failure.
	Timeout time.Duration
	// Run does the work. Its context ends when it returns.
	Run func(context.Context) (T, error)
}

// runnable counts the steps before the first that is wrong.
func runnable[T any](steps []Step[T]) (n int) {
	for n < len(steps) && steps[n].Run != nil && steps[n].Timeout >= 0 {
		n++
	}
	return n
}

func badStep(subsystem string, index int) error {
	return fmt.Errorf("degrade: %s needs a steps[%d] with a Run, and a Timeout of 0 or more", subsystem, index)
}

// pass is a step's tickets: for the chain's subsystem, and for its own.
type pass [2]ticket

// deadline is the earliest of the step's timeout and its probes' deadlines.
func (p *pass) deadline(timeout time.Duration) (deadline time.Time) {
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	for _, k := range p {
		if k.probe != nil && (deadline.IsZero() || k.probe.deadline.Before(deadline)) {
			deadline = k.probe.deadline
		}
	}
	return deadline
}

// settle judges a step's result by the caller's context. The second ticket is
// deferred, so that it is settled even if the classifier panics.
func (p *pass) settle(ctx context.Context, err error) {
	if errors.Is(ctx.Err(), context.Canceled) {
		defer p[1].ignore()
		p[0].ignore()
		return
	}
	defer p[1].done(err, true)
	p[0].done(err, true)
}

func (p *pass) crashed() {
	r := failure("a step panicked or called runtime.Goexit")
	defer p[1].settle(r)
	p[0].settle(r)
}

// try runs the step if it is admitted, and records the result. Only the first
// step is the subsystem itself, so that a fallback's success never heals it.
func (step *Step[T]) try(ctx context.Context, t *Tracker, subsystem string, first bool) (value T, err error) {
	var p pass
	if first {
		if err = t.admit(&p[0], subsystem, step.Timeout); err != nil {
			return value, err
		}
	}
	if step.Subsystem != "" && step.Subsystem != subsystem {
		if err = t.admit(&p[1], step.Subsystem, step.Timeout); err != nil {
			p[0].ignore()
			return value, err
		}
	}
	var returned, late bool
	defer func() {
		if !returned {
			p.crashed()
		}
	}()
	if step.Timeout > 0 || p[0].probe != nil || p[1].probe != nil {
		value, late, err = step.runBounded(ctx, &p)
	} else {
		value, err = step.Run(ctx)
		late = ctx.Err() != nil
	}
	returned = true
	switch {
	case err == nil && late: // The value serves, but came too late to show health.
		p.settle(ctx, context.DeadlineExceeded)
	case err != nil || !p[0].unblemished() || !p[1].unblemished():
		p.settle(ctx, err)
	}
	return value, err
}

func (step *Step[T]) runBounded(ctx context.Context, p *pass) (value T, late bool, err error) {
	ctx, cancel := context.WithDeadline(ctx, p.deadline(step.Timeout))
	defer cancel()
	value, err = step.Run(ctx)
	return value, ctx.Err() != nil, err
}
