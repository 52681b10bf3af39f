package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// Ledger keeps each UTC day's spending, for all workers and replicas.
type Ledger interface {
	// Reserve adds tokens to the day, unless that would pass limit.
	Reserve(ctx context.Context, day string, tokens, limit int64) (bool, error)
	Adjust(ctx context.Context, day string, delta int64) error
}

// ErrBudget says that the day has no room for another call. It is permanent.
var ErrBudget = retry.Permanent(errors.New("the daily token budget is spent"))

// Allowance is how much of a day's budget may be spent before alerts of a severity
// get no model. A fifth is kept for criticals.
func Allowance(budget int64, severity alert.Severity) int64 {
	if severity == alert.Critical {
		return budget
	}
	return budget - budget/5
}

// ledgerError says that no call was made because it could not be paid for.
type ledgerError struct{ cause error }

func (e ledgerError) Error() string { return "the budget could not be read: " + e.cause.Error() }
func (ledgerError) Rejected() bool  { return true }

// estimate errs high: prose has about four bytes to a token, and logs three.
func estimate(text string) int64 { return int64(len(text))/2 + 1 }

func (t *turn) tokens() int64 {
	total := estimate(t.text)
	for _, result := range t.results {
		total += estimate(result.text)
	}
	return total
}

// fits reports whether this analysis may spend so many more tokens.
func (q *inquiry) fits(tokens int64) bool {
	return q.pool.cfg.AnalysisLimit == 0 || q.usage.Total()+tokens <= q.pool.cfg.AnalysisLimit
}

// reserve takes the most that a call can cost from the budget before it is made,
// so that concurrent calls cannot overspend. settle gives back what was not used.
func (q *inquiry) reserve(ctx context.Context, tokens int64) (settle func(incident.Usage), err error) {
	cfg, day := &q.pool.cfg, time.Now().UTC().Format(time.DateOnly)
	if !q.fits(tokens) {
		return nil, retry.Permanent(fmt.Errorf("it would pass ANALYSIS_TOKEN_LIMIT, which is %d", cfg.AnalysisLimit))
	}
	if cfg.Ledger == nil {
		return q.usage.Add, nil
	}
	// With no budget, the spending is still counted.
	limit := Allowance(cmp.Or(cfg.DailyBudget, 1<<62), q.severity)
	if reserved, err := cfg.Ledger.Reserve(ctx, day, tokens, limit); err != nil {
		return nil, ledgerError{err}
	} else if !reserved {
		q.pool.metrics.overBudget.Inc()
		return nil, ErrBudget
	}
	return func(used incident.Usage) {
		q.usage.Add(used)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = cfg.Ledger.Adjust(ctx, day, used.Total()-tokens) // If it fails, the day is overcharged, which is the safe side.
	}, nil
}
