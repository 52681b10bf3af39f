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
	// ProbeTimeout when the step serves as a probe.
	Timeout time.Duration
	// Run does the work. Its context ends when it returns.
	Run func(context.Context) (T, error)
}

func validate[T any](subsystem string, steps []Step[T]) error {
	if len(steps) == 0 {
		return fmt.Errorf("degrade: the chain of %s has no steps", subsystem)
	}
	for i := range steps {
		if step := &steps[i]; step.Run == nil || step.Timeout < 0 {
			return fmt.Errorf("degrade: steps[%d] of %s needs a Run, and a Timeout of 0 or more", i, subsystem)
		}
	}
	return nil
}

// pass is a step's tickets: for the chain's subsystem, and for its own.
type pass [2]ticket

// admitStep gets the pass for a step. Only the first step is the subsystem
// itself, so that a fallback's success never heals it.
func (t *Tracker) admitStep(p *pass, subsystem, own string, first bool, timeout time.Duration) (err error) {
	if first {
		if p[0], err = t.admit(subsystem, timeout); err != nil {
			return err
		}
	}
	if own != "" && own != subsystem {
		if p[1], err = t.admit(own, timeout); err != nil {
			p[0].ignore()
		}
	}
	return err
}

// bound applies the step's timeout and the deadline of a probe.
func (p *pass) bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	for _, k := range p {
		if k.probe != nil && (deadline.IsZero() || k.probe.deadline.Before(deadline)) {
			deadline = k.probe.deadline
		}
	}
	return context.WithDeadline(ctx, deadline)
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

// try runs the step if it is admitted, and records the result.
func (step *Step[T]) try(ctx context.Context, t *Tracker, subsystem string, first bool) (value T, err error) {
	var p pass
	if err = t.admitStep(&p, subsystem, step.Subsystem, first, step.Timeout); err != nil {
		return value, err
	}
	returned := false
	defer func() {
		if !returned {
			p.crashed()
		}
	}()
	bounded := ctx
	if step.Timeout > 0 || p[0].probe != nil || p[1].probe != nil {
		var cancel context.CancelFunc
		bounded, cancel = p.bound(ctx, step.Timeout)
		defer cancel()
	}
	value, err = step.Run(bounded)
	returned = true
	if err != nil || !p[0].unblemished() || !p[1].unblemished() {
		p.settle(ctx, err)
	}
	return value, err
}
