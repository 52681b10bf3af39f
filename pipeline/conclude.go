package pipeline

import (
	"context"
	"time"

	"github.com/breakwater/breakwater/internal/backoff"
	"github.com/breakwater/breakwater/internal/fault"
)

// longestWait is the longest RetryAfter of an error that a failed job waits out,
// unless MaxRetryDelay is longer. Past it, people are told at once instead.
const longestWait = time.Hour

// conclude decides what becomes of the job and its claim, and who is told.
// Errors of the Cooldown are counted where they arise, and change nothing here.
func (a *attempt[J, R]) conclude(ctx context.Context) {
	if a.result.Outcome == Interrupted {
		a.interrupt()
		return
	}
	if a.result.Outcome != Succeeded {
		a.reschedule()
	}
	if a.result.Next != nil {
		_ = a.runner.renew(ctx, a.ticket.claim, a.result.RetryAfter)
		if a.result.Outcome == Failed || a.result.Replayed {
			return // Only a first refusal is news before the job's end.
		}
	} else if a.result.Outcome == Failed {
		_ = a.runner.Release(ctx, a.ticket)
	}
	a.tell(ctx)
}

// interrupt hands the job back as it came.
func (a *attempt[J, R]) interrupt() {
	next := a.ticket
	a.result.Outcome, a.result.Next, a.result.RetryAfter = Interrupted, &next, 0
}

// reschedule sets Next and RetryAfter if the job may run again.
func (a *attempt[J, R]) reschedule() {
	var again bool
	next := a.ticket
	if a.result.Outcome == Failed {
		next.attempts++
		a.result.RetryAfter, again = a.runner.retryWait(a.result.Err, next.attempts, a.runner.config.MaxAttempts)
	} else {
		next.refusals++
		// A ticket made by hand, or on a clock that is ahead, counts from now.
		if now := a.runner.now(); next.admitted.IsZero() || next.admitted.After(now) {
			next.admitted = now
		}
		a.result.RetryAfter, again = a.runner.replayWait(a.result.Err, next.refusals, next.admitted)
	}
	if again {
		a.result.Next = &next
	}
}

func (r *Runner[J, R]) retryWait(err error, failures, maxAttempts int) (wait time.Duration, again bool) {
	asked, _ := fault.RetryAfter(err)
	if failures >= maxAttempts || fault.Permanent(err) || asked > max(longestWait, r.config.MaxRetryDelay) {
		return 0, false
	}
	wait = min(backoff.Jitter(r.delay(failures)), r.config.MaxRetryDelay)
	return max(wait, spread(asked)), true
}

func (r *Runner[J, R]) replayWait(err error, refusals int, admitted time.Time) (wait time.Duration, again bool) {
	left := r.config.ReplayFor - time.Since(admitted)
	if left <= 0 {
		return 0, false
	}
	if wait, _ = fault.RetryAfter(err); wait == 0 {
		wait = r.delay(refusals)
	}
	return min(spread(max(wait, r.config.RetryDelay)), left), true
}

// delay is the wait after the nth setback, before jitter.
func (r *Runner[J, R]) delay(n int) time.Duration {
	return backoff.Double(r.config.RetryDelay, r.config.MaxRetryDelay, n-1)
}

// spread jitters a wait that must not be cut short, so that the jobs which an
// outage held up do not all return at once.
func spread(wait time.Duration) time.Duration {
	return backoff.Between(wait, backoff.Add(wait, wait/2))
}
