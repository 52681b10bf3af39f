package degrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/breakwater/breakwater/internal/fault"
)

// WithHedge is [WithFallback] for when a slow answer is as bad as none: a step
// also starts when the one before has gone unanswered for delay. The first success
// wins. Steps overlap, so they must be safe to do twice.
//
// Each step runs on a goroutine of its own. The losers are cancelled, which is no
// verdict on their health, and are not waited for. A step's panic is raised again
// on the caller's goroutine, as an error with the step's stack; a loser's only
// counts as a failure.
func WithHedge[T any](ctx context.Context, t *Tracker, subsystem string, delay time.Duration, steps ...Step[T]) (value T, servedBy string, err error) {
	if err = ctx.Err(); err != nil {
		return value, "", err
	}
	if delay <= 0 {
		return value, "", fmt.Errorf("degrade: the hedge delay of %s is %v; want more than 0", subsystem, delay)
	}
	if n := runnable(steps); n == 0 || n < len(steps) {
		return value, "", badStep(subsystem, n)
	}
	race, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.NewTimer(delay)
	defer timer.Stop()

	answers := make(chan answer[T], len(steps)) // with room for every loser's
	errs := make([]error, len(steps))
	started, answered, startNext := 0, 0, true
	for {
		if startNext && started < len(steps) && ctx.Err() == nil {
			go steps[started].answer(race, t, subsystem, started, answers)
			started++
			timer.Reset(delay)
		}
		if answered == started {
			break
		}
		select {
		case <-timer.C:
			startNext = true
		case a := <-answers:
			if a.panicked != nil {
				panic(a.panicked)
			}
			if a.err == nil {
				if a.index > 0 {
					t.chained(subsystem, true)
				}
				return a.value, steps[a.index].Name, nil
			}
			errs[a.index] = newStepError(steps[a.index].Name, a.err)
			if fault.Permanent(a.err) {
				return value, "", t.unserved(ctx, subsystem, len(steps), present(errs))
			}
			answered++
			startNext = a.index == started-1 // Otherwise a later step still has its turn.
		}
	}
	return value, "", t.unserved(ctx, subsystem, len(steps), present(errs))
}

func present(errs []error) []error {
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

type answer[T any] struct {
	index         int
	value         T
	err, panicked error
}

// answer tries a copy of the step, since a loser outlives the caller's slice.
func (step Step[T]) answer(ctx context.Context, t *Tracker, subsystem string, index int, answers chan<- answer[T]) {
	a := answer[T]{index: index, err: errors.New("the step called runtime.Goexit")}
	defer func() { answers <- a }()
	a.panicked = fault.Catch(func() error {
		a.value, a.err = step.try(ctx, t, subsystem, index == 0)
		return nil
	})
}
