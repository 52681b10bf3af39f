package degrade_test

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/internal/fault"
)

func TestEveryRowOfTheTransitionTable(t *testing.T) {
	pass := func(f *fixture) { f.probe().Done(nil) }
	fail := func(f *fixture) { f.probe().Done(errBroken) }
	failCall := func(f *fixture) { f.permit().Done(errBroken) }
	strike := func(f *fixture) { f.fail(1) }
	served := func(f *fixture) { _, _ = f.chain(returns("a", errBroken), returns("b", nil)) }
	unserved := func(f *fixture) { _, _ = f.chain(returns("a", errBroken), returns("b", errBroken)) }
	type events = []func(*fixture)
	type row struct {
		name   string
		from   degrade.Level
		events events
		want   []string // of the last event
	}
	rows := []row{
		{"too few failures", degrade.Healthy, events{strike, strike}, nil},
		{"failures in a row", degrade.Healthy, events{strike, strike, strike}, []string{"HEALTHY>DEGRADED call"}},
		{"one call degrades and finds no fallback", degrade.Healthy, events{strike, strike, unserved}, []string{"HEALTHY>DEGRADED call", "DEGRADED>CRITICAL fallback"}},
		{"no fallback served", degrade.Degraded, events{unserved}, []string{"DEGRADED>CRITICAL fallback"}},
		{"a fallback served", degrade.Critical, events{served}, []string{"CRITICAL>DEGRADED fallback"}},
		{"a fallback served", degrade.Down, events{served}, nil},
		{"failed probes", degrade.Degraded, events{fail, fail, fail}, []string{"DEGRADED>DOWN probe"}},
		{"failed probes", degrade.Critical, events{fail, fail, fail}, []string{"CRITICAL>DOWN probe"}},
		{"a relapse is a failed probe", degrade.Degraded, events{fail, fail, pass, failCall}, []string{"RECOVERING>DEGRADED call", "DEGRADED>DOWN call"}},
	}
	for _, from := range []degrade.Level{degrade.Degraded, degrade.Critical, degrade.Down} {
		rows = append(rows,
			row{"a probe passed", from, events{pass}, []string{fmt.Sprint(from, ">RECOVERING probe")}},
			row{"two probes passed", from, events{pass, pass}, []string{"RECOVERING>HEALTHY probe"}},
			row{"a probe failed", from, events{fail}, nil},
			row{"a probe failed while recovering", from, events{pass, fail}, []string{fmt.Sprint("RECOVERING>", from, " probe")}},
			row{"a call failed while recovering", from, events{pass, failCall}, []string{fmt.Sprint("RECOVERING>", from, " call")}},
		)
	}
	for _, row := range rows {
		t.Run(fmt.Sprint(row.from, " ", row.name), func(t *testing.T) {
			run(t, degrade.Config{EscalateAfter: 3}, func(t *testing.T, f *fixture) {
				f.Report(db, row.from, "")
				for _, event := range row.events {
					f.changes()
					event(f)
				}
				assert.Equal(t, row.want, f.changes())
			})
		})
	}
}

func TestSuccessResetsTheStreakAndNeverHeals(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.fail(2)
		f.Observe(db, nil)
		f.fail(2)
		assert.Equal(t, degrade.Healthy, f.level())
		f.fail(1)
		sleep(time.Hour)
		for range 10 {
			f.Observe(db, nil)
		}
		assert.Equal(t, degrade.Degraded, f.level())
	})
}

func TestBlamelessErrorsLeaveTheStreakAsItWas(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.fail(2)
		for _, err := range []error{context.Canceled, retry.Permanent(errBroken), bulkhead.ErrFull, degrade.ErrUnavailable} {
			f.permit().Done(fmt.Errorf("wrapped: %w", err))
		}
		assert.Equal(t, degrade.Healthy, f.level())
		f.permit().Done(context.DeadlineExceeded)
		assert.Equal(t, degrade.Degraded, f.level())
	})
}

func TestIntervalDoublesToItsCapAndResetsOnlyAfterSustainedHealth(t *testing.T) {
	run(t, degrade.Config{MaxInterval: 5 * time.Minute}, func(t *testing.T, f *fixture) {
		f.fail(3)
		for _, want := range []float64{30, 60, 120, 240, 300, 300} {
			assert.Equal(t, want, f.wait().Seconds())
			f.probe().Done(errBroken)
		}
		for _, tc := range []struct{ healthyFor, want time.Duration }{{5*time.Minute - 1, 5 * time.Minute}, {5 * time.Minute, interval}} {
			f.probe().Done(nil)
			assert.Equal(t, interval, f.wait(), "while recovering")
			f.probe().Done(nil)
			sleep(tc.healthyFor)
			f.fail(3)
			assert.Equal(t, tc.want, f.wait())
		}
	})
}

func TestRetryAfterPostponesTheNextProbeUpToMaxInterval(t *testing.T) {
	run(t, degrade.Config{FailureThreshold: 1}, func(t *testing.T, f *fixture) {
		f.permit().Done(retry.After(errBroken, 5*time.Minute))
		wait, _ := fault.RetryAfter(f.refusal())
		assert.Equal(t, 5*time.Minute, wait)
		f.ScheduleProbe(db, nil, time.Second)()
		assert.Equal(t, 5*time.Minute, f.wait(), "a new schedule keeps the wait")

		f.probe().Done(retry.After(errBroken, time.Second))
		assert.Equal(t, 2*interval, f.wait(), "it never hastens one")

		f.probe().Done(retry.After(errBroken, math.MaxInt64))
		for range 15 {
			f.Observe(db, retry.After(errBroken, time.Hour))
			sleep(time.Minute)
		}
		assert.True(t, f.permit().IsProbe())
	})
}

func TestShareOfCallsGrowsWhileRecovering(t *testing.T) {
	run(t, degrade.Config{ProbeInterval: 90 * time.Second}, func(t *testing.T, f *fixture) {
		f.fail(3)
		f.probe().Done(nil)
		for want := 10; want < 100; want += 10 {
			admitted := 0
			for range 100 {
				if permit, err := f.Acquire(db); err == nil {
					admitted++
					permit.Done(nil)
				}
			}
			assert.InDelta(t, want, admitted, 1)
			sleep(10 * time.Second)
		}
		assert.Equal(t, degrade.Recovering, f.level(), "only probes heal")
	})
}

func TestOneCallIsTheProbeWhateverTheContention(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.fail(3)
		sleep(interval)
		var admitted atomic.Int64
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				if _, err := f.Acquire(db); err == nil {
					admitted.Add(1)
				}
			})
		}
		wg.Wait()
		assert.EqualValues(t, 1, admitted.Load())
	})
}

func TestAbandonedProbeFailsAtItsDeadlineWithNoTraffic(t *testing.T) {
	run(t, degrade.Config{EscalateAfter: 1}, func(t *testing.T, f *fixture) {
		f.fail(3)
		permit := f.probe()
		deadline, _ := permit.Deadline()
		require.Equal(t, time.Minute, time.Until(deadline))
		f.changes()
		sleep(time.Minute)
		assert.Equal(t, []string{"DEGRADED>DOWN probe"}, f.changes())

		next := f.probe()
		permit.Done(nil)
		assert.Equal(t, degrade.Down, f.level())
		assert.EqualValues(t, 1, f.Stats().Stale)
		_ = f.refusal() // The late probe has not freed the newer one's place.

		require.NoError(t, f.Stop(t.Context())) // With no timer, it is noticed late.
		deadline, _ = next.Deadline()
		sleep(time.Hour)
		assert.Equal(t, deadline.Add(4*interval), f.health().NextProbeAt)
	})
}

func TestReportMakesEarlierPermitsAndProbesStale(t *testing.T) {
	run(t, degrade.Config{FailureThreshold: 1}, func(t *testing.T, f *fixture) {
		call := f.permit()
		f.Report(db, degrade.Degraded, "")
		probe := f.probe()
		f.Report(db, degrade.Down, "")
		probe.Done(nil)
		assert.Equal(t, degrade.Down, f.level())
		f.Report(db, degrade.Healthy, "")
		call.Done(errBroken)
		assert.Equal(t, degrade.Healthy, f.level())
		assert.EqualValues(t, 2, f.Stats().Stale)
	})
}

func TestSubsystemReportedDownIsProbedSlowlyAndRampsUp(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		refused := step{Run: func(context.Context) (string, error) {
			f.Report(db, degrade.Down, "key refused")
			return "", errBroken
		}}
		for _, want := range []time.Duration{interval, 2 * interval, 4 * interval} {
			_, _ = f.chain(refused)
			require.Equal(t, want, f.wait())
			sleep(want)
		}
		f.probe().Done(nil)
		_, _ = f.chain(refused)
		assert.Equal(t, 8*interval, f.wait())
		f.probe().Done(nil)
		f.probe().Done(nil)
		assert.Equal(t, []string{
			"HEALTHY>DOWN report", "DOWN>RECOVERING probe", "RECOVERING>DOWN report", "DOWN>RECOVERING probe", "RECOVERING>HEALTHY probe",
		}, f.changes())
	})
}

func TestFlakyFallbackCannotKeepASubsystemFromHealing(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.fail(3)
		flap := func() {
			_, _ = f.chain(never(t), returns("cache", errBroken))
			_, _ = f.chain(never(t), returns("cache", nil))
		}
		sleep(interval - time.Second)
		flap()
		assert.Equal(t, time.Second, f.wait())
		probe := f.probe()
		flap()
		probe.Done(nil)
		assert.Equal(t, degrade.Recovering, f.level())
	})
}

func TestFailuresInAWindowDegradeDespiteSuccesses(t *testing.T) {
	config := degrade.Config{Policies: map[string]degrade.Policy{db: {FailureWindow: time.Minute}}}
	run(t, config, func(t *testing.T, f *fixture) {
		for range 10 {
			sleep(30 * time.Second)
			f.fail(1)
			f.permit().Done(nil)
		}
		assert.Equal(t, degrade.Healthy, f.level())
		f.fail(1)
		assert.Equal(t, degrade.Degraded, f.level())
	})
}

func TestClassifierOverridesTheDefaultAndMayPanic(t *testing.T) {
	outcome := degrade.Default
	config := degrade.Config{FailureThreshold: 1, Classify: func(error) degrade.Outcome {
		if outcome < 0 {
			panic("classifier")
		}
		return outcome
	}}
	run(t, config, func(t *testing.T, f *fixture) {
		f.Observe(db, retry.Permanent(errBroken))
		outcome = degrade.Ignored
		f.fail(1)
		assert.Equal(t, degrade.Healthy, f.level())
		outcome = degrade.Failure
		f.Observe(db, retry.Permanent(errBroken))
		assert.Equal(t, degrade.Degraded, f.level())

		outcome = -1
		assert.Panics(t, func() { f.probe().Done(errBroken) })
		outcome = degrade.Success
		f.permit().Done(errBroken)
		assert.Equal(t, degrade.ProbeCounts{Success: 1, Ignored: 1}, f.health().Probes)
	})
}
