// Package retry calls a function again after a failure, with a jittered wait
// that doubles, and within a budget.
//
// Most callers want [Do]. A durable queue that schedules its own retries asks
// [Retrier.Next] instead, which decides the same way and does not sleep.
//
// A call that timed out may have taken effect, so retry only what is safe to do
// twice.
package retry

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/breakwater/breakwater/internal/backoff"
	"github.com/breakwater/breakwater/internal/fault"
	"github.com/breakwater/breakwater/internal/keyed"
)

// Retrier is a retry policy with its budget. It is safe for concurrent use and
// needs no Close. A nil *Retrier makes one attempt.
type Retrier struct {
	*shared
	key string
}

// shared is what the retriers of all keys have in common.
type shared struct {
	config Config

	// All nil when there is no budget.
	common, overflow *ledger
	ledgers          *keyed.Map[*ledger]

	retries, recovered atomic.Uint64
	exhausted          [LimitBudget + 1]atomic.Uint64
}

// Stats is a snapshot of a [Retrier], over all its keys.
type Stats struct {
	Retries   uint64 // allowed
	Recovered uint64 // calls that succeeded on a retry

	// Retries denied, by the Limit that denied them.
	OutOfAttempts, OutOfTime, OutOfBudget uint64

	Keys       int // that have a budget
	Evicted    uint64
	Overflowed uint64 // uses of the budget that keys past MaxKeys share
}

// New returns a retrier, or an error that names the field that is wrong.
func New(config Config) (*Retrier, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("retry: %w", err)
	}
	s := &shared{config: config.withDefaults()}
	if budget := &s.config.Budget; *budget != (Budget{}) {
		s.common, s.overflow = newLedger(budget), newLedger(budget)
		s.ledgers = keyed.New(budget.MaxKeys, func(string) *ledger { return newLedger(budget) }, (*ledger).retire)
	}
	return &Retrier{shared: s}, nil
}

// For returns a retrier with r's policy and counters that draws on the budget of
// key, such as a host or an account. It is cheap enough to call for each use.
func (r *Retrier) For(key string) *Retrier {
	if r == nil {
		return nil
	}
	return &Retrier{shared: r.shared, key: key}
}

// Do calls fn until it succeeds or [Retrier.Next] allows no retry, and returns
// the last attempt's results. If ctx has already ended, it makes no attempt.
//
// When ctx ends during a wait, or a guard such as a breaker rejects a retry, the
// error matches both that cause and the failure before it. A panic is not retried.
func Do[T any](ctx context.Context, r *Retrier, fn func(context.Context) (T, error)) (value T, err error) {
	if err = ctx.Err(); err != nil {
		return value, err
	}
	r.Earn()
	if value, err = fn(ctx); err == nil {
		return value, nil
	}
	return again(ctx, r, fn, value, err)
}

func again[T any](ctx context.Context, r *Retrier, fn func(context.Context) (T, error), value T, err error) (T, error) {
	for attempt := 1; ; attempt++ {
		wait, ok := r.Next(ctx, attempt, err)
		if !ok {
			return value, err
		}
		failure := err
		if err = backoff.Sleep(ctx, wait); err != nil {
			return value, &interruptedError{failure: failure, cause: err}
		}
		if value, err = fn(ctx); fault.Rejected(err) {
			return value, &interruptedError{failure: failure, cause: err}
		}
	}
}

// Stats returns a snapshot.
func (r *Retrier) Stats() Stats {
	if r == nil {
		return Stats{}
	}
	stats := Stats{
		Retries:       r.retries.Load(),
		Recovered:     r.recovered.Load(),
		OutOfAttempts: r.exhausted[LimitAttempts].Load(),
		OutOfTime:     r.exhausted[LimitTime].Load(),
		OutOfBudget:   r.exhausted[LimitBudget].Load(),
	}
	if r.ledgers != nil {
		keys := r.ledgers.Stats()
		stats.Keys, stats.Evicted, stats.Overflowed = keys.Len, keys.Evicted, keys.Overflowed
	}
	return stats
}
