package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/breakwater/breakwater/internal/fault"
)

// Config describes a [Retrier].
type Config struct {
	// MaxAttempts counts the first call too. The default is 3.
	MaxAttempts int
	// Delay is the longest wait before the first retry. It doubles with each
	// retry after that. The default is 100ms, or MaxDelay if that is less.
	Delay time.Duration
	// MaxDelay caps every wait. The default is 30s, or Delay if that is more.
	MaxDelay time.Duration
	// Budget caps retries across calls. The zero value sets no cap.
	Budget Budget
	// Retryable narrows what is retried. It is not asked about permanent or
	// rejected errors, which never are. Nil retries every other error.
	Retryable func(error) bool
	// OnRetry is called before each wait, with the attempt that failed.
	OnRetry func(ctx context.Context, failed Attempt, wait time.Duration)
	// OnExhausted is called when a [Limit] denies a retry. It is the place to fill
	// a dead-letter queue. Its ctx has the caller's values but does not end with
	// the caller's, whose deadline may be the limit: give it a timeout of your own.
	OnExhausted func(ctx context.Context, last Attempt, limit Limit)
}

// Budget keeps retries from multiplying the load on a dependency that is failing.
// A retry is allowed if, with it, the last Window holds no more retries than
// Retries plus Ratio times its calls. Each key of [Retrier.For] has its own.
type Budget struct {
	// Ratio is the retries that each call earns, such as 0.2.
	Ratio float64
	// Retries are allowed in a Window however few the calls. With a Ratio, the
	// default is 10.
	Retries int
	// Window is how long calls and retries count, and they may count for a tenth
	// longer. The default is 10s.
	Window time.Duration
	// MaxKeys caps the keys that have a budget. Past it, a key with no retry in its
	// window is evicted, or else new keys share one budget. The default is 10,000.
	MaxKeys int
}

func (c Config) validate() error {
	b := c.Budget
	switch {
	case c.MaxDelay > 0 && c.MaxDelay < c.Delay:
		return fmt.Errorf("MaxDelay is %v; want at least Delay, %v", c.MaxDelay, c.Delay)
	case b.Ratio < 0 || math.IsNaN(b.Ratio) || math.IsInf(b.Ratio, 0):
		return fmt.Errorf("Budget.Ratio is %v; want a finite number, 0 or more", b.Ratio)
	case b.Ratio == 0 && b.Retries == 0 && (b.Window > 0 || b.MaxKeys > 0):
		return errors.New("Budget has neither Ratio nor Retries; set one, or leave Budget zero")
	}
	return cmp.Or(
		fault.NotNegative("MaxAttempts", c.MaxAttempts),
		fault.NotNegative("Delay", c.Delay),
		fault.NotNegative("MaxDelay", c.MaxDelay),
		fault.NotNegative("Budget.Retries", b.Retries),
		fault.NotNegative("Budget.Window", b.Window),
		fault.NotNegative("Budget.MaxKeys", b.MaxKeys),
	)
}

func (c Config) withDefaults() Config {
	c.MaxAttempts = cmp.Or(c.MaxAttempts, 3)
	c.MaxDelay = cmp.Or(c.MaxDelay, max(30*time.Second, c.Delay))
	c.Delay = cmp.Or(c.Delay, min(100*time.Millisecond, c.MaxDelay))
	if b := &c.Budget; *b != (Budget{}) {
		b.Retries = cmp.Or(b.Retries, 10)
		b.Window = cmp.Or(b.Window, 10*time.Second)
		b.MaxKeys = cmp.Or(b.MaxKeys, 10_000)
	}
	return c
}
