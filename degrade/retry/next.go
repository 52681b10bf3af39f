package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/internal/backoff"
	"github.com/breakwater/breakwater/internal/fault"
)

// Attempt is a try that failed.
type Attempt struct {
	Key    string // as given to [Retrier.For]
	Number int    // from 1
	Err    error
}

// Limit is what denied a retry.
type Limit int

// The limits, in the order in which they are checked.
const (
	LimitAttempts Limit = iota // MaxAttempts were made
	LimitTime                  // the wait would pass MaxDelay or the context's deadline
	LimitBudget                // the Budget is spent
)

// String returns "attempts", "time" or "budget".
func (l Limit) String() string {
	if l < 0 || l > LimitBudget {
		return fmt.Sprintf("Limit(%d)", int(l))
	}
	return [...]string{"attempts", "time", "budget"}[l]
}

// Backoff returns the wait after the given attempt, counted from 1: at random,
// between half and all of Delay doubled for each earlier attempt, or of MaxDelay.
func (r *Retrier) Backoff(attempt int) time.Duration {
	if r == nil {
		return 0
	}
	ceiling := backoff.Double(r.config.Delay, r.config.MaxDelay, max(attempt, 1)-1)
	return backoff.Between(ceiling/2, ceiling)
}

// Next decides whether an attempt, counted from 1, that ended in err is retried,
// and after what wait. It spends from the budget and runs the callbacks, but does
// not sleep. Pass it the nil of a retry that succeeded, for Stats.Recovered.
//
// A permanent or rejected error is not retried, nor is any once ctx has ended.
// The wait is at least the error's RetryAfter. If that is beyond MaxDelay, or the
// wait beyond the deadline of ctx, there is no retry.
func (r *Retrier) Next(ctx context.Context, attempt int, err error) (wait time.Duration, ok bool) {
	if r != nil && err == nil && attempt > 1 {
		r.recovered.Add(1)
	}
	if r == nil || !r.deserves(ctx, err) {
		return 0, false
	}
	failed := Attempt{Key: r.key, Number: attempt, Err: err}
	wait, inTime := r.wait(ctx, attempt, err)
	var limit Limit
	switch {
	case attempt >= r.config.MaxAttempts:
		limit = LimitAttempts
		r.exhausted[limit].Add(1)
	case !inTime:
		limit = LimitTime
		r.exhausted[limit].Add(1)
	case !r.Spend():
		limit = LimitBudget
	default:
		if r.config.OnRetry != nil {
			r.config.OnRetry(ctx, failed, wait)
		}
		return wait, true
	}
	if r.config.OnExhausted != nil {
		r.config.OnExhausted(context.WithoutCancel(ctx), failed, limit)
	}
	return 0, false
}

func (r *Retrier) deserves(ctx context.Context, err error) bool {
	if err == nil || errors.Is(ctx.Err(), context.Canceled) || fault.Permanent(err) || fault.Rejected(err) {
		return false
	}
	return r.config.Retryable == nil || r.config.Retryable(err)
}

func (r *Retrier) wait(ctx context.Context, attempt int, err error) (wait time.Duration, inTime bool) {
	longest := r.config.MaxDelay
	if deadline, ok := ctx.Deadline(); ok {
		longest = min(longest, time.Until(deadline)-1)
	}
	// Callers that were told the same time are spread over a fifth more.
	asked, _ := fault.RetryAfter(err)
	wait = max(r.Backoff(attempt), backoff.Between(asked, min(backoff.Add(asked, asked/5), longest)))
	return wait, wait <= longest
}
