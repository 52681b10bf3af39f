package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/internal/fault"
	"github.com/breakwater/breakwater/internal/niltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBusy = errors.New("busy")

type rejectedError struct{}

func (rejectedError) Error() string  { return "rejected" }
func (rejectedError) Rejected() bool { return true }

func newRetrier(t require.TestingT, config retry.Config) *retry.Retrier {
	r, err := retry.New(config)
	require.NoError(t, err)
	return r
}

// play has each attempt return the next of errs, and the last one from then on.
func play(ctx context.Context, r *retry.Retrier, errs ...error) (attempts int, err error) {
	n := 0
	return retry.Do(ctx, r, func(context.Context) (int, error) {
		n++
		return n, errs[min(n, len(errs))-1]
	})
}

func TestNewNamesTheFieldThatIsWrong(t *testing.T) {
	for want, config := range map[string]retry.Config{
		"MaxAttempts is -1":       {MaxAttempts: -1},
		": Delay is -1ns":         {Delay: -1},
		"MaxDelay is -1ns":        {MaxDelay: -1},
		"want at least Delay":     {Delay: 2, MaxDelay: 1},
		"Budget.Ratio is -1":      {Budget: retry.Budget{Ratio: -1}},
		"Budget.Ratio is NaN":     {Budget: retry.Budget{Ratio: math.NaN()}},
		"Budget.Ratio is +Inf":    {Budget: retry.Budget{Ratio: math.Inf(1)}},
		"Budget.Retries is -1":    {Budget: retry.Budget{Retries: -1}},
		"Budget.Window is -1ns":   {Budget: retry.Budget{Window: -1}},
		"Budget.MaxKeys is -1":    {Budget: retry.Budget{MaxKeys: -1}},
		"neither Ratio nor Retri": {Budget: retry.Budget{Window: time.Second}},
	} {
		_, err := retry.New(config)
		assert.ErrorContains(t, err, want)
	}
}

func TestNilMakesOneAttempt(t *testing.T) {
	niltest.Methods[retry.Retrier](t)
	attempts, err := play(t.Context(), (*retry.Retrier)(nil).For("key"), errBusy)
	assert.Equal(t, 1, attempts)
	assert.Same(t, errBusy, err)
	assert.NoError(t, retry.Permanent(nil))
	assert.NoError(t, retry.After(nil, time.Second))
}

func TestWhatIsRetried(t *testing.T) {
	errSkipped := errors.New("not retryable")
	for name, tc := range map[string]struct {
		err      error
		attempts int
	}{
		"a failure":                       {errBusy, 3},
		"an attempt's own timeout":        {context.DeadlineExceeded, 3},
		"a cancellation not the caller's": {context.Canceled, 3},
		"a permanent error":               {fmt.Errorf("query: %w", retry.Permanent(errBusy)), 1},
		"a rejection":                     {rejectedError{}, 1},
		"what Retryable turns down":       {errSkipped, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRetrier(t, retry.Config{Retryable: func(err error) bool { return !errors.Is(err, errSkipped) }})
				attempts, err := play(t.Context(), r, tc.err)
				assert.Equal(t, tc.attempts, attempts)
				assert.Equal(t, tc.err, err)
			})
		})
	}
}

func TestBackoffDoublesWithJitterAndSaturates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delay := rapid.Int64Range(1, math.MaxInt64).Draw(t, "delay")
		limit := rapid.Int64Range(delay, math.MaxInt64).Draw(t, "limit")
		attempt := rapid.OneOf(rapid.Int(), rapid.Just(10_000)).Draw(t, "attempt")
		want := min(float64(delay)*math.Pow(2, float64(max(attempt, 1)-1)), float64(limit))
		got := newRetrier(t, retry.Config{Delay: time.Duration(delay), MaxDelay: time.Duration(limit)}).Backoff(attempt)
		require.LessOrEqual(t, float64(got), want)
		require.GreaterOrEqual(t, float64(got), math.Floor(want/2))
	})
	r, seen := newRetrier(t, retry.Config{}), map[time.Duration]bool{}
	for range 100 {
		seen[r.Backoff(1)] = true
	}
	assert.Greater(t, len(seen), 50, "distinct waits")
}

func TestAttemptTenThousandWaitsNoLongerThanMaxDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRetrier(t, retry.Config{MaxAttempts: 10_001, MaxDelay: time.Second})
		last := time.Now()
		var wait time.Duration
		_, err := retry.Do(t.Context(), r, func(context.Context) (int, error) {
			wait, last = time.Since(last), time.Now()
			require.LessOrEqual(t, wait, time.Second)
			return 0, errBusy
		})
		assert.Same(t, errBusy, err)
		assert.GreaterOrEqual(t, wait, time.Second/2)
		assert.EqualValues(t, 10_000, r.Stats().Retries)
	})
}

func TestRetryAfterIsWaitedOutOrGivenUpOnAtOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		after, timeout time.Duration
		retried        bool
	}{
		"within both":          {5 * time.Second, time.Hour, true},
		"exactly MaxDelay":     {10 * time.Second, time.Hour, true},
		"just before deadline": {5 * time.Second, 5*time.Second + time.Millisecond, true},
		"beyond MaxDelay":      {11 * time.Second, time.Hour, false},
		"beyond the deadline":  {5 * time.Second, 5 * time.Second, false},
		"for ever":             {math.MaxInt64, time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRetrier(t, retry.Config{MaxDelay: 10 * time.Second})
				ctx, cancel := context.WithTimeout(t.Context(), tc.timeout)
				defer cancel()
				start := time.Now()
				_, err := play(ctx, r, retry.After(errBusy, tc.after), nil)
				if tc.retried {
					assert.NoError(t, err)
					assert.WithinRange(t, time.Now(), start.Add(tc.after), start.Add(min(tc.after*6/5, 10*time.Second)))
					return
				}
				assert.ErrorIs(t, err, errBusy)
				assert.Zero(t, time.Since(start))
				assert.Equal(t, retry.Stats{OutOfTime: 1}, r.Stats())
			})
		})
	}
}

func TestCancellationEndsTheRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRetrier(t, retry.Config{Delay: time.Minute})
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		start := time.Now()
		attempts, err := play(ctx, r, errBusy)
		assert.Equal(t, 1, attempts)
		assert.Equal(t, time.Second, time.Since(start))
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, err, errBusy)

		attempts, err = play(ctx, r, nil)
		assert.Zero(t, attempts)
		assert.ErrorIs(t, err, context.Canceled)

		_, ok := r.Next(ctx, 1, errBusy)
		assert.False(t, ok)
		assert.Equal(t, retry.Stats{Retries: 1}, r.Stats(), "a cancellation exhausts nothing")
	})
}

func TestRejectedRetryDoesNotHideTheFailureBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts, err := play(t.Context(), newRetrier(t, retry.Config{}), errBusy, rejectedError{})
		assert.Equal(t, 2, attempts)
		assert.ErrorIs(t, err, errBusy)
		assert.ErrorIs(t, err, rejectedError{})
		assert.False(t, fault.Rejected(err))
		assert.EqualError(t, err, "retry: rejected, after: busy")
	})
}

func TestCallbacksSeeEachRetryAndTheExhaustion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events []string
		var waited time.Duration
		var r *retry.Retrier
		r = newRetrier(t, retry.Config{
			Budget: retry.Budget{Retries: 3},
			OnRetry: func(_ context.Context, failed retry.Attempt, wait time.Duration) {
				events, waited = append(events, fmt.Sprint("retry ", failed)), waited+wait
			},
			OnExhausted: func(_ context.Context, last retry.Attempt, limit retry.Limit) {
				events = append(events, fmt.Sprint(limit, last, r.For("other").Spend()))
			},
		})
		start := time.Now()
		for _, err := range []error{errBusy, retry.Permanent(errBusy), retry.After(errBusy, time.Hour), errBusy} {
			_, _ = play(t.Context(), r.For("k"), err)
		}
		assert.Equal(t, []string{
			"retry {k 1 busy}", "retry {k 2 busy}", "attempts {k 3 busy} true",
			"time {k 1 busy} true",
			"retry {k 1 busy}", "budget {k 2 busy} true",
		}, events)
		assert.Equal(t, waited, time.Since(start))
	})
}

func TestFirstSuccessDoesNotAllocate(t *testing.T) {
	r, ctx := newRetrier(t, retry.Config{Budget: retry.Budget{Ratio: 0.2}}), t.Context()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		_, _ = play(ctx, r, nil)
		_, _ = play(ctx, r.For("host"), nil)
	}))
}

func TestOnExhaustedCanUseItsContextAfterTheCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []error
		r := newRetrier(t, retry.Config{OnExhausted: func(ctx context.Context, _ retry.Attempt, _ retry.Limit) {
			seen = append(seen, ctx.Err())
		}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		<-ctx.Done()
		r.Next(ctx, 1, ctx.Err())
		assert.Equal(t, []error{nil}, seen)
	})
}
