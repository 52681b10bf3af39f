package degrade_test

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
)

// canary is a scheduled probe that counts its runs.
type canary struct {
	runs   atomic.Int64
	broken atomic.Bool
}

func (c *canary) probe(context.Context) error {
	c.runs.Add(1)
	if c.broken.Load() {
		return errBroken
	}
	return nil
}

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestScheduledProbeRunsOnlyWhileUnhealthyAndHealsWithNoTraffic(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		var c canary
		f.ScheduleProbe(db, c.probe, 10*time.Second)
		sleep(time.Hour)
		f.fail(3)
		sleep(8*time.Second - 1)
		assert.Zero(t, c.runs.Load())
		sleep(17 * time.Second)
		assert.Equal(t, []string{"HEALTHY>DEGRADED call", "DEGRADED>RECOVERING probe", "RECOVERING>HEALTHY probe"}, f.changes())
		sleep(time.Hour)
		assert.EqualValues(t, 2, c.runs.Load())
	})
}

func TestScheduledProbesAreSpreadByAFifthEitherWay(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		shortest, longest := time.Hour, time.Duration(0)
		for i := range 500 {
			name := strconv.Itoa(i)
			f.ScheduleProbe(name, untilCancelled, 100*time.Second)
			f.Report(name, degrade.Degraded, "")
			wait := time.Until(f.Health(name).NextProbeAt)
			shortest, longest = min(shortest, wait), max(longest, wait)
		}
		assert.InDelta(t, 82, shortest.Seconds(), 2)
		assert.InDelta(t, 118, longest.Seconds(), 2)
	})
}

func TestScheduledProbeFailsInEveryWayItCanGoWrong(t *testing.T) {
	for name, tc := range map[string]struct {
		probe  func(context.Context) error
		reason string
	}{
		"error":        {func(context.Context) error { return errBroken }, "broken"},
		"cancelled":    {func(context.Context) error { return context.Canceled }, "context canceled"},
		"panic":        {func(context.Context) error { panic("boom") }, "panic: boom"},
		"Goexit":       {func(context.Context) error { runtime.Goexit(); return nil }, "a probe called runtime.Goexit"},
		"hang":         {untilCancelled, "a probe timed out"},
		"late success": {func(ctx context.Context) error { <-ctx.Done(); return nil }, "a probe timed out"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, degrade.Config{EscalateAfter: 2}, func(t *testing.T, f *fixture) {
				f.fail(3)
				f.ScheduleProbe(db, tc.probe, 0)
				sleep(time.Hour)
				assert.Equal(t, []string{"HEALTHY>DEGRADED call", "DEGRADED>DOWN probe"}, f.changes())
				assert.Equal(t, tc.reason, f.health().Reason)
				assert.Greater(t, f.health().FailedProbes, 2, "probing goes on")
			})
		})
	}
}

func TestRejectedScheduledProbeIsTriedAgainAnIntervalLater(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.fail(3)
		var runs atomic.Int64
		f.ScheduleProbe(db, func(context.Context) error {
			if runs.Add(1) > 1 {
				return nil
			}
			return bulkhead.ErrFull
		}, 0)
		sleep(f.wait())
		assert.Equal(t, degrade.ProbeCounts{Ignored: 1}, f.health().Probes)
		assert.InEpsilon(t, interval, f.wait(), 0.2)
	})
}

func TestStuckProbeGetsNoCompanyAndACallStandsIn(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		var runs atomic.Int64
		release := make(chan struct{})
		f.fail(3)
		f.ScheduleProbe(db, func(context.Context) error { runs.Add(1); <-release; return nil }, 0)
		sleep(time.Hour)
		assert.EqualValues(t, 1, runs.Load())
		f.probe().Done(nil)
		assert.Equal(t, degrade.Recovering, f.level())
		close(release)
		sleep(time.Hour)
		assert.Equal(t, degrade.Healthy, f.level())
		assert.EqualValues(t, 2, runs.Load())
	})
}

func TestNoCallIsAProbeWhileOneIsScheduled(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.fail(3)
		cancel := f.ScheduleProbe(db, untilCancelled, 0)
		time.Sleep(f.wait())
		_ = f.refusal()
		assert.True(t, f.health().Probing)
		cancel()
		f.probe().Done(nil)
		assert.Equal(t, degrade.ProbeCounts{Success: 1}, f.health().Probes)
	})
}

func TestCancelOfAReplacedProbeLeavesTheNewOne(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		var first, second canary
		cancel := f.ScheduleProbe(db, first.probe, 0)
		f.ScheduleProbe(db, second.probe, 0)
		cancel()
		f.fail(3)
		sleep(time.Hour)
		assert.Zero(t, first.runs.Load())
		assert.EqualValues(t, 2, second.runs.Load())
	})
}

func TestNilProbeSetsTheIntervalOfRealCalls(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.ScheduleHeartbeat(db, nil, time.Hour)
		assert.Zero(t, f.health().NextProbeAt)
		f.fail(3)
		assert.Equal(t, time.Hour, f.wait())
		f.probe().Done(errBroken)
		assert.Equal(t, time.Hour, f.wait(), "an interval above MaxInterval stays")
	})
}

func TestHeartbeatFindsAnOutageAndItsEndWithNoTraffic(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		var c canary
		f.ScheduleHeartbeat(db, c.probe, time.Second)
		for range 2 {
			sleep(time.Minute)
			assert.Equal(t, degrade.Healthy, f.level())
			c.broken.Store(true)
			sleep(4 * time.Second)
			assert.Equal(t, degrade.Degraded, f.level())
			c.broken.Store(false)
		}
	})
}

func TestHeartbeatThatPassesResetsTheStreak(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.ScheduleHeartbeat(db, new(canary).probe, 0)
		f.fail(2)
		sleep(f.wait())
		f.fail(2)
		assert.Equal(t, degrade.Healthy, f.level())
	})
}

func TestTransitionCancelsTheProbeInProgress(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		ended := make(chan error, 1)
		f.fail(3)
		f.ScheduleProbe(db, func(ctx context.Context) error { ended <- untilCancelled(ctx); return nil }, 0)
		sleep(f.wait())
		f.Report(db, degrade.Down, "banned")
		assert.ErrorIs(t, <-ended, context.Canceled)
		sleep(time.Second)
		assert.Equal(t, degrade.Down, f.level())
	})
}

func TestStopCancelsProbesWithNoVerdictAndLeavesProbingToCalls(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.fail(3)
		f.ScheduleProbe(db, untilCancelled, 0)
		sleep(f.wait())
		start := time.Now()
		require.NoError(t, f.Stop(t.Context()))
		assert.Zero(t, time.Since(start))
		assert.Zero(t, f.health().Probes)

		var c canary
		f.ScheduleHeartbeat(db, c.probe, 0)
		f.probe().Done(nil)
		f.probe().Done(nil)
		sleep(time.Hour)
		assert.Equal(t, degrade.Healthy, f.level())
		assert.Zero(t, c.runs.Load())
	})
}

func TestStopWaitsForAProbeUntilItsOwnDeadline(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.ScheduleProbe(db, func(context.Context) error { time.Sleep(time.Hour); return nil }, 0)
		require.NoError(t, f.ProbeNow(db))
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, f.Stop(ctx), context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start))
		assert.NoError(t, f.Stop(t.Context()))
		assert.Equal(t, time.Hour, time.Since(start))
		assert.NoError(t, f.Stop(ctx))
	})
}

func TestProbeAndWatcherMayCallBackIn(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.fail(3)
		f.ScheduleProbe(db, func(context.Context) error { return fmt.Errorf("still %v", f.level()) }, 0)
		require.NoError(t, f.SetPolicy(db, degrade.Policy{EscalateAfter: 1}))
		stopped := make(chan error)
		f.Watch(func(degrade.Transition) { stopped <- f.Stop(context.Background()) })
		assert.NoError(t, <-stopped)
		assert.Equal(t, "still DEGRADED", f.health().Reason)
	})
}

func TestACallStandsInForAScheduledProbeThatGivesNoVerdict(t *testing.T) {
	run(t, degrade.Config{FailureThreshold: 1, SuccessThreshold: 1}, func(t *testing.T, f *fixture) {
		f.ScheduleProbe(db, func(context.Context) error { return retry.Permanent(errBroken) }, 0)
		f.fail(1)
		for _, result := range []error{errBroken, nil} {
			_ = f.refusal()
			sleep(f.wait())
			permit := f.permit()
			assert.True(t, permit.IsProbe())
			_ = f.refusal()
			permit.Done(result)
		}
		assert.Equal(t, degrade.Healthy, f.level())
	})
}
