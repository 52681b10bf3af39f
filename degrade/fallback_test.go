package degrade_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/internal/fault"
)

type chainFunc = func(ctx context.Context, steps ...step) (value, servedBy string, err error)

// eachChain tests WithFallback, and WithHedge with a delay that is never reached.
// One failure degrades a subsystem.
func eachChain(t *testing.T, test func(*testing.T, *fixture, chainFunc)) {
	t.Helper()
	config := degrade.Config{FailureThreshold: 1}
	t.Run("WithFallback", func(t *testing.T) {
		run(t, config, func(t *testing.T, f *fixture) {
			test(t, f, func(ctx context.Context, steps ...step) (string, string, error) {
				return degrade.WithFallback(ctx, f.Tracker, db, steps...)
			})
		})
	})
	t.Run("WithHedge", func(t *testing.T) {
		run(t, config, func(t *testing.T, f *fixture) {
			test(t, f, func(ctx context.Context, steps ...step) (string, string, error) {
				return degrade.WithHedge(ctx, f.Tracker, db, 1000*time.Hour, steps...)
			})
		})
	})
}

func TestFirstStepThatSucceedsServesAndAFallbackNeverHeals(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		value, servedBy, err := chain(t.Context(), returns("a", errBroken), returns("b", errBroken), returns("c", nil), never(t))
		require.NoError(t, err)
		assert.Equal(t, []string{"c's value", "c"}, []string{value, servedBy})

		_, _, err = chain(t.Context(), never(t), returns("c", nil))
		require.NoError(t, err)
		sleep(interval)
		_, _, err = chain(t.Context(), returns("a", bulkhead.ErrFull), trackedAs(db, returns("c", nil)))
		require.NoError(t, err)
		assert.Equal(t, []string{"HEALTHY>DEGRADED call"}, f.changes())
		assert.EqualValues(t, 3, f.health().Fallbacks)
	})
}

func TestChainErrorHoldsEveryStepsError(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		errOther := errors.New("other")
		value, servedBy, err := chain(t.Context(),
			returns("a", bulkhead.ErrFull), returns("b", retry.After(errBroken, time.Hour)), returns("", retry.After(errOther, time.Minute)))
		assert.Empty(t, value+servedBy)
		assert.EqualError(t, err, "degrade: no step served db: a: bulkhead: full; b: broken; other")
		for _, want := range []error{bulkhead.ErrFull, errBroken, errOther} {
			assert.ErrorIs(t, err, want)
		}
		assert.False(t, fault.Rejected(err))
		var delayed interface{ RetryAfter() time.Duration }
		require.ErrorAs(t, err, &delayed)
		assert.Equal(t, time.Minute, delayed.RetryAfter())

		f.fail(1)
		_, _, err = chain(t.Context(), never(t))
		assert.True(t, fault.Rejected(err))
		assert.Equal(t, degrade.Degraded, f.level(), "a chain with no fallback makes nothing Critical")
		_, _, err = chain(t.Context(), never(t), returns("b", bulkhead.ErrFull))
		assert.True(t, fault.Rejected(err))
		assert.Equal(t, degrade.Critical, f.level())
	})
}

func TestPermanentErrorEndsTheChainWithNoVerdict(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		declined := returns("a", retry.Permanent(errBroken))
		_, _, err := chain(t.Context(), declined, never(t))
		assert.True(t, fault.Permanent(err))
		assert.Equal(t, degrade.Healthy, f.level())
		f.fail(1)
		_, _, err = chain(t.Context(), never(t), declined, never(t))
		assert.True(t, fault.Permanent(err))
		assert.Equal(t, degrade.Degraded, f.level())
	})
}

func TestCallersCancellationGivesNoVerdict(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		cancelDuring := func(result error) error {
			ctx, cancel := context.WithCancel(t.Context())
			_, _, err := chain(ctx, step{Run: func(context.Context) (string, error) { cancel(); return "", result }}, never(t))
			_, _, again := chain(ctx, never(t))
			assert.Equal(t, context.Canceled, again)
			return err
		}
		assert.ErrorIs(t, cancelDuring(errBroken), context.Canceled)
		assert.Equal(t, degrade.Healthy, f.level())
		f.fail(1)
		sleep(interval)
		assert.Error(t, cancelDuring(errBroken))
		assert.NoError(t, cancelDuring(nil))
		assert.Equal(t, degrade.Degraded, f.level())
		assert.Equal(t, degrade.ProbeCounts{Ignored: 2}, f.health().Probes)
	})
}

func TestDeadlinesAndForeignCancellationsAreFailures(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		slow := trackedAs("slow", takes("slow", time.Hour, nil))
		slow.Timeout = time.Second
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, _, err := chain(ctx, returns("a", context.Canceled), slow, trackedAs("slower", takes("slower", time.Hour, nil)), never(t))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, degrade.Critical, f.level())
		assert.Equal(t, 59*time.Second, f.Health("slower").Since.Sub(f.Health("slow").Since))
	})
}

func TestStepThatIsAProbeIsCutAtProbeTimeoutUnlessItsOwnIsLonger(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		slow := takes("slow", 2*time.Minute, nil)
		f.fail(1)
		sleep(f.wait())
		_, _, err := chain(t.Context(), slow)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		slow.Timeout = 3 * time.Minute
		sleep(f.wait())
		_, _, err = chain(t.Context(), slow)
		assert.NoError(t, err)
		assert.Equal(t, degrade.Recovering, f.level())
	})
}

func TestPoolSkipsItsFailingProvidersAndHealsWithThem(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		pool := func(a, b step) string {
			_, servedBy, _ := chain(t.Context(), trackedAs("a", a), trackedAs("b", b), returns("rules", nil))
			return servedBy
		}
		assert.Equal(t, "rules", pool(returns("a", errBroken), returns("b", errBroken)))
		assert.Equal(t, "rules", pool(never(t), never(t)))

		// The pool's probe falls due first, and waits for the provider's.
		f.Observe("a", retry.After(errBroken, 2*interval))
		sleep(interval)
		assert.Equal(t, "b", pool(never(t), returns("b", nil)))
		for range 2 {
			sleep(interval)
			assert.Equal(t, "a", pool(returns("a", nil), never(t)))
		}
		assert.Equal(t, degrade.Healthy, f.level())
		assert.Equal(t, degrade.Healthy, f.Health("a").Level)
	})
}

func TestStepTrackedUnderTheChainsOwnNameCountsOnce(t *testing.T) {
	run(t, degrade.Config{FailureThreshold: 2}, func(t *testing.T, f *fixture) {
		_, _ = f.chain(trackedAs(db, returns("a", errBroken)))
		assert.Equal(t, degrade.Healthy, f.level())
	})
}

func TestPanicInAStepIsAFailureAndReachesTheCaller(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		assert.Panics(t, func() {
			_, _, _ = chain(t.Context(), step{Subsystem: "a", Run: func(context.Context) (string, error) { panic("boom") }}, never(t))
		})
		assert.Equal(t, degrade.Degraded, f.level())
		assert.Equal(t, degrade.Degraded, f.Health("a").Level)
	})
}

func TestGoexitInAStepIsAFailure(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		var wg sync.WaitGroup
		wg.Go(func() {
			_, _, _ = chain(t.Context(), step{Run: func(context.Context) (string, error) { runtime.Goexit(); return "", nil }})
		})
		wg.Wait()
		assert.Equal(t, degrade.Degraded, f.level())
	})
}

func TestBadChainIsRefusedBeforeAnyStepRuns(t *testing.T) {
	eachChain(t, func(t *testing.T, _ *fixture, chain chainFunc) {
		_, _, err := chain(t.Context())
		assert.ErrorContains(t, err, "steps[0]")
		_, _, err = chain(t.Context(), never(t), step{Name: "no Run"})
		assert.ErrorContains(t, err, "steps[1]")
		_, _, err = chain(t.Context(), step{Run: never(t).Run, Timeout: -1})
		assert.ErrorContains(t, err, "steps[0]")
	})
	_, _, err := degrade.WithHedge(t.Context(), nil, db, 0, never(t))
	assert.ErrorContains(t, err, "delay")
}

func TestSkippedStepsWaitDoesNotHoldBackAStepThatWasCalled(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		f.fail(1)
		for failure, want := range map[error]time.Duration{
			errBroken:                           0,
			retry.After(errBroken, time.Second): time.Second,
			retry.After(errBroken, time.Hour):   interval,
			bulkhead.ErrFull:                    interval,
		} {
			_, _, err := chain(t.Context(), never(t), returns("b", failure))
			wait, _ := fault.RetryAfter(err)
			assert.Equal(t, want, wait, failure)
		}
	})
}

func TestValueThatComesAfterItsDeadlineServesAndIsAFailure(t *testing.T) {
	eachChain(t, func(t *testing.T, f *fixture, chain chainFunc) {
		deaf := step{Name: "deaf", Run: func(context.Context) (string, error) {
			time.Sleep(2 * time.Millisecond)
			return "late", nil
		}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		value, _, err := chain(ctx, deaf)
		require.NoError(t, err)
		assert.Equal(t, "late", value)
		assert.Equal(t, degrade.Degraded, f.level(), "the caller's deadline")

		f.Report(db, degrade.Healthy, "")
		deaf.Timeout = time.Millisecond
		_, _, err = chain(t.Context(), deaf)
		require.NoError(t, err)
		assert.Equal(t, degrade.Degraded, f.level(), "the step's timeout")
	})
}
