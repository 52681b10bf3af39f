package analyst

import (
	"context"
	"errors"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// ErrBudget says that today's tokens, or the share of them that is open to this
// severity, are spent. It is permanent.
var ErrBudget = retry.Permanent(errors.New("the daily token budget is spent"))

// Ledger counts the tokens of each UTC day, named as in "2006-01-02".
type Ledger interface {
	// Reserve adds tokens to the day in one atomic step, unless that would take it past limit.
	Reserve(ctx context.Context, day string, tokens, limit int64) (bool, error)
	// Adjust adds delta, which may be negative, to the day.
	Adjust(ctx context.Context, day string, delta int64) error
}

const (
	settleTimeout = 5 * time.Second
	shortWait     = 5 * time.Second // after a refusal that should soon pass
)

type budget struct {
	ledger Ledger
	daily  int64
}

// reservation is tokens held for one call. The zero value holds nothing.
type reservation struct {
	ledger Ledger
	day    string
	tokens int64
}

// reserve holds tokens, keeping the last fifth of the day's for criticals.
func (b budget) reserve(ctx context.Context, severity alert.Severity, tokens int64) (reservation, error) {
	if b.ledger == nil || b.daily == 0 {
		return reservation{}, nil
	}
	limit := b.daily
	if severity != alert.Critical {
		limit -= b.daily / 5
	}
	day := time.Now().UTC().Format(time.DateOnly)
	switch ok, err := b.ledger.Reserve(ctx, day, tokens, limit); {
	case err != nil:
		return reservation{}, &ledgerError{err}
	case !ok:
		return reservation{}, ErrBudget
	}
	return reservation{b.ledger, day, tokens}, nil
}

// settle replaces the reservation with the true cost, on the day of the
// reservation, and even if ctx has ended.
func (r reservation) settle(ctx context.Context, cost int64) error {
	if r.ledger == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	return r.ledger.Adjust(ctx, r.day, cost-r.tokens)
}

// ledgerError is rejected: nothing is spent unrecorded, and no provider is to blame.
type ledgerError struct{ cause error }

func (e *ledgerError) Error() string             { return "the budget cannot be read: " + e.cause.Error() }
func (e *ledgerError) Unwrap() error             { return e.cause }
func (e *ledgerError) Rejected() bool            { return true }
func (e *ledgerError) RetryAfter() time.Duration { return shortWait }
