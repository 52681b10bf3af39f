package degrade

import (
	"context"
	"errors"
	"slices"

	"github.com/breakwater/breakwater/internal/fault"
)

// WithFallback runs steps in order on the caller's goroutine, each at most once,
// until one succeeds, and returns its value and Name.
//
// The first step is the subsystem itself: its results decide the subsystem's
// health, and it is skipped whenever [Tracker.Acquire] would refuse. A permanent
// error, or the end of ctx, ends the chain. A panic is a failure, and goes on
// unwinding.
//
// If no step serves, errors.Is finds each one's error in err, which is rejected
// only if all of them were. A step that timed out may still have taken effect, so
// its fallback can do the work twice.
func WithFallback[T any](ctx context.Context, t *Tracker, subsystem string, steps ...Step[T]) (value T, servedBy string, err error) {
	if err = ctx.Err(); err != nil {
		return value, "", err
	}
	if n := runnable(steps); n == 0 || n < len(steps) {
		return value, "", badStep(subsystem, n)
	}
	if value, err = steps[0].try(ctx, t, subsystem, true); err == nil {
		return value, steps[0].Name, nil
	}
	return fallBack(ctx, t, subsystem, steps, err)
}

// fallBack goes on with a chain whose first step ended in err.
func fallBack[T any](ctx context.Context, t *Tracker, subsystem string, steps []Step[T], err error) (none T, _ string, _ error) {
	errs := []error{newStepError(steps[0].Name, err)}
	for i := 1; i < len(steps) && ctx.Err() == nil && !fault.Permanent(err); i++ {
		var value T
		if value, err = steps[i].try(ctx, t, subsystem, false); err == nil {
			t.chained(subsystem, true)
			return value, steps[i].Name, nil
		}
		errs = append(errs, newStepError(steps[i].Name, err))
	}
	return none, "", t.unserved(ctx, subsystem, len(steps), errs)
}

func (t *Tracker) chained(name string, served bool) {
	t.visit(name, func(s *entry) { s.chained(served) })
}

// unserved records that no step of a chain served, and returns the chain's error.
func (t *Tracker) unserved(ctx context.Context, subsystem string, steps int, errs []error) error {
	ended := ctx.Err()
	if ended != nil && !slices.ContainsFunc(errs, func(err error) bool { return errors.Is(err, ended) }) {
		errs = append(errs, ended)
	}
	err := &chainError{subsystem: subsystem, errs: errs}
	if steps > 1 && !errors.Is(ended, context.Canceled) && !err.Permanent() {
		t.chained(subsystem, false)
	}
	return err
}
