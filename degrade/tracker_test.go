package degrade_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/internal/niltest"
)

func TestNewNamesTheFieldThatIsWrong(t *testing.T) {
	for want, config := range map[string]degrade.Config{
		"FailureThreshold is -1":            {FailureThreshold: -1},
		"SuccessThreshold is -1":            {SuccessThreshold: -1},
		"EscalateAfter is -1":               {EscalateAfter: -1},
		"ProbeInterval is -1ns":             {ProbeInterval: -1},
		"MaxInterval is -1ns":               {MaxInterval: -1},
		"ProbeTimeout is -1ns":              {ProbeTimeout: -1},
		"MaxSubsystems is -1":               {MaxSubsystems: -1},
		"want at least ProbeInterval":       {ProbeInterval: 2, MaxInterval: 1},
		`Policies["a"].FailureWindow is -1`: {Policies: map[string]degrade.Policy{"a": {FailureWindow: -1}}},
		`"*" may only end a key`:            {Policies: map[string]degrade.Policy{"*:eu": {}}},
	} {
		_, err := degrade.New(config)
		assert.ErrorContains(t, err, want)
	}
}

func TestNilTrackerIsHealthyAndStillRunsFallbacks(t *testing.T) {
	niltest.Methods[degrade.Tracker](t)
	niltest.Methods[degrade.Permit](t)
	var off *degrade.Tracker
	off.Report(db, degrade.Down, "")
	assert.Equal(t, degrade.Healthy, off.Health(db).Level)
	permit, err := off.Acquire(db)
	require.NoError(t, err)
	permit.Done(errBroken)
	_, servedBy, err := degrade.WithFallback(t.Context(), off, db, trackedAs("a", returns("a", errBroken)), returns("b", nil))
	require.NoError(t, err)
	assert.Equal(t, "b", servedBy)
}

func TestPolicyIsFoundByNameThenByLongestPrefix(t *testing.T) {
	config := degrade.Config{ProbeInterval: time.Second, Policies: map[string]degrade.Policy{
		"l*":         {ProbeInterval: 2 * time.Second},
		"login:*":    {ProbeInterval: 3 * time.Second},
		"login:root": {ProbeInterval: 4 * time.Second},
		"login:x*":   {FailureThreshold: 9},
	}}
	run(t, config, func(t *testing.T, f *fixture) {
		require.NoError(t, f.SetPolicy("login:set", degrade.Policy{ProbeInterval: 5 * time.Second}))
		require.NoError(t, f.SetPolicy("login:kept", degrade.Policy{FailureThreshold: 9}))
		assert.ErrorContains(t, f.SetPolicy(db, degrade.Policy{EscalateAfter: -1}), "EscalateAfter")
		for name, want := range map[string]float64{db: 1, "llm": 2, "login:7": 3, "login:root": 4, "login:x": 1, "login:set": 5, "login:kept": 3} {
			f.Report(name, degrade.Degraded, "")
			assert.Equal(t, want, time.Until(f.Health(name).NextProbeAt).Seconds(), name)
		}
	})
}

func TestLevelsKeepTheirNumbersNamesAndOrder(t *testing.T) {
	levels := []degrade.Level{0, 1, 2, 3, 4}
	slices.SortFunc(levels, degrade.Level.Compare)
	text, err := json.Marshal(levels)
	require.NoError(t, err)
	assert.JSONEq(t, `["HEALTHY","RECOVERING","DEGRADED","CRITICAL","DOWN"]`, string(text))

	require.NoError(t, json.Unmarshal([]byte(`["healthy"," Degraded ","RECOVERING","critical","Down"]`), &levels))
	assert.Equal(t, []degrade.Level{0, 1, 2, 3, 4}, levels)
	assert.ErrorContains(t, new(degrade.Level).UnmarshalText([]byte("fine")), `"fine"`)
	_, err = degrade.Level(5).MarshalText()
	assert.ErrorContains(t, err, "Level(5)")
}

func TestSnapshotAsJSONAndTheOverallLevel(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.Health("only asked about")
		f.Report("cache", degrade.Recovering, "")
		f.fail(3)
		assert.Equal(t, degrade.Degraded, f.Level())
		all := maps.Collect(f.All())
		assert.Len(t, all, 2)
		text, err := json.Marshal(all[db])
		require.NoError(t, err)
		assert.JSONEq(t, `{
			"subsystem": "db", "level": "DEGRADED", "reason": "broken", "paused": false, "awaiting_approval": false,
			"since": "`+time.Now().Format(time.RFC3339)+`", "next_probe_at": "`+time.Now().Add(interval).Format(time.RFC3339)+`",
			"probing": false, "consecutive_probes": 0, "failed_probes": 0,
			"probes": {"success": 0, "failure": 0, "ignored": 0}, "refused": 0, "fallbacks": 0
		}`, string(text))
		f.Report("cache", 99, "")
		assert.Equal(t, degrade.Down, f.Level())
	})
}

func TestReasonIsCutAtACharacter(t *testing.T) {
	run(t, degrade.Config{FailureThreshold: 1}, func(t *testing.T, f *fixture) {
		long := strings.Repeat("é", 10_000)
		f.Observe("a", errors.New(long))
		f.Report("b", degrade.Down, long)
		require.NoError(t, f.Pause("c", long))
		f.Adopt("d", f.Health("d"), degrade.Snapshot{Reason: long})
		for _, name := range []string{"a", "b", "c", "d"} {
			assert.Equal(t, strings.Repeat("é", 126)+"…", f.Health(name).Reason, name)
		}
	})
}

func TestOnlyIdleHealthySubsystemsAreEvicted(t *testing.T) {
	run(t, degrade.Config{MaxSubsystems: 6}, func(t *testing.T, f *fixture) {
		f.Report("degraded", degrade.Degraded, "")
		f.Observe("failing", errBroken)
		f.ScheduleProbe("probed", untilCancelled, 0)
		require.NoError(t, errors.Join(f.Pause("paused", ""), f.SetPolicy("policy", degrade.Policy{})))
		for i := range 1000 {
			f.Observe(strconv.Itoa(i), nil)
		}
		assert.ElementsMatch(t, []string{"degraded", "failing", "probed", "paused", "policy", "999"}, slices.Collect(maps.Keys(maps.Collect(f.All()))))

		f.Report("999", degrade.Down, "")
		f.fail(3)
		f.permit().Done(errBroken) // untracked, so admitted
		assert.ErrorIs(t, f.Pause(db, ""), degrade.ErrTooMany)
		assert.Equal(t, degrade.Stats{Subsystems: 6, Evicted: 999, Overflowed: 5}, f.Stats())

		sleep(15 * time.Minute)
		assert.NoError(t, f.Pause(db, ""), "an old failure is forgotten")
	})
}

func TestFailureOfACallThatOutlivedAnEvictionCounts(t *testing.T) {
	run(t, degrade.Config{MaxSubsystems: 1, FailureThreshold: 1}, func(t *testing.T, f *fixture) {
		permit := f.permit()
		f.Observe("other", nil)
		permit.Done(errBroken)
		assert.Equal(t, degrade.Degraded, f.level())
	})
}

func TestManyNamesAreNeverTakenForEachOther(t *testing.T) {
	run(t, degrade.Config{MaxSubsystems: 2048}, func(t *testing.T, f *fixture) {
		for i := range 10_000 {
			name := strconv.Itoa(i)
			if i%10 == 1 {
				f.Report(name, degrade.Down, "")
			}
			_, err := f.Acquire(name)
			require.Equal(t, i%10 == 1, err != nil, name)
		}
		assert.Equal(t, 2048, f.Stats().Subsystems)
	})
}

func TestSubsystemNamedFirstIsStillGuardedAfterManyEvictions(t *testing.T) {
	run(t, degrade.Config{MaxSubsystems: 256, FailureThreshold: 1}, func(t *testing.T, f *fixture) {
		f.permit().Done(nil)
		_, _ = f.chain(returns("a", degrade.ErrUnavailable), returns("cache", nil))
		for i := range 2000 {
			f.permit().Done(nil)
			f.Observe(strconv.Itoa(i), nil)
		}
		assert.EqualValues(t, 1, f.health().Fallbacks, "a subsystem in use lost its counters")
		f.permit().Done(errBroken)
		_ = f.refusal()
	})
}

func TestWatchersSeeAnUnbrokenChainWhateverOtherWatchersDo(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		stopPanicking := f.Watch(func(degrade.Transition) { panic("watcher") })
		f.Watch(func(transition degrade.Transition) {
			if transition.To == degrade.Down {
				f.Report(db, degrade.Critical, "")
			}
		})
		var wg sync.WaitGroup
		for worker := range 8 {
			wg.Go(func() {
				for i := range 100 {
					f.Report(db, degrade.Level((worker+i)%5), "")
				}
			})
		}
		wg.Wait()
		last := degrade.Healthy
		for _, transition := range f.seen {
			require.Equal(t, last, transition.From)
			last = transition.To
		}
		assert.Equal(t, f.level(), last)

		stopPanicking()
		stopPanicking()
		lost := len(f.seen)
		f.Report("other", degrade.Down, "")
		assert.EqualValues(t, lost, f.Stats().LostTransitions)
	})
}

func TestWatcherThatExitsItsGoroutineCostsTheOthersNothing(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		f.Watch(func(degrade.Transition) { runtime.Goexit() })
		seen := make(chan degrade.Transition, 1)
		f.Watch(func(transition degrade.Transition) { seen <- transition })
		sleep(time.Second)
		go func() { _ = f.Pause(db, "why") }()
		assert.Equal(t, degrade.Transition{
			Subsystem: db, To: degrade.Critical, Reason: "why", Cause: degrade.CausePause, At: time.Now(), Paused: true,
		}, <-seen)
	})
}

func TestCancelledWatcherGetsNothingThatWasWaiting(t *testing.T) {
	run(t, degrade.Config{}, func(t *testing.T, f *fixture) {
		calls := 0
		var cancel func()
		cancel = f.Watch(func(degrade.Transition) {
			calls++
			f.Report(db, degrade.Down, "")
			cancel()
		})
		f.fail(3)
		assert.Equal(t, 1, calls)
	})
}

func TestHealthyCallsDoNotAllocateEvenThroughEveryGuard(t *testing.T) {
	tracker, err := degrade.New(degrade.Config{MaxSubsystems: 256})
	require.NoError(t, err)
	retrier, _ := retry.New(retry.Config{})
	slots, _ := bulkhead.New(bulkhead.Config{})
	circuit, _ := breaker.New(breaker.Config{Threshold: 5})
	ctx := t.Context()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		permit, _ := tracker.Acquire(db)
		permit.Done(nil)
		tracker.Observe("other", nil)
		_, _, _ = degrade.WithFallback(ctx, tracker, db,
			step{Subsystem: "provider", Run: func(ctx context.Context) (string, error) {
				return retry.Do(ctx, retrier, func(ctx context.Context) (string, error) {
					return bulkhead.Do(ctx, slots, func(ctx context.Context) (string, error) {
						return breaker.Do(ctx, circuit, func(context.Context) (string, error) { return "", err })
					})
				})
			}},
			step{Run: func(context.Context) (string, error) { return "", err }})
	}))
}
