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
	if err = validate(subsystem, steps); err != nil {
		return value, "", err
	}
	var errs []error
	for i := range steps {
		step := &steps[i]
		got, err := step.try(ctx, t, subsystem, i == 0)
		if err == nil {
			if i > 0 {
				t.chained(subsystem, true)
			}
			return got, step.Name, nil
		}
		if errs = append(errs, &stepError{step.Name, err}); ctx.Err() != nil || fault.Permanent(err) {
			break
		}
	}
	return value, "", t.unserved(ctx, subsystem, len(steps), errs)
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
