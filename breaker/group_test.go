package breaker_test

import (
	"maps"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
)

func newGroup(t *testing.T, cfg breaker.Config) *breaker.Group {
	t.Helper()
	group, err := breaker.NewGroup(cfg)
	require.NoError(t, err)
	return group
}

func holds(group *breaker.Group, key string) bool { return maps.Collect(group.All())[key] != nil }

func churn(group *breaker.Group, keys int) {
	for i := range keys {
		group.Get(strconv.Itoa(i))
	}
}

func TestAGroupStaysWithinItsCapAndEvictsOnlyIdleClosedBreakers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var opened []string
		group := newGroup(t, breaker.Config{Threshold: 1, OnChange: func(c breaker.Transition) {
			if c.To == breaker.Open {
				opened = append(opened, c.Key)
			}
		}})
		report(t, group.Get("half-open"), errDown)
		time.Sleep(time.Hour)
		report(t, group.Get("open"), errDown)
		report(t, group.Get("idle"), nil)
		group.Get("forced").ForceClosed()
		group.Get("gated").GateProbes(func() bool { return true })
		require.NoError(t, group.Get("tuned").Reconfigure(breaker.Config{Threshold: 9}))

		churn(group, 100_000)
		assert.Equal(t, breaker.GroupStats{Keys: 10_000, Evicted: 90_006}, group.Stats())
		for _, key := range []string{"half-open", "open", "forced", "gated", "tuned"} {
			assert.True(t, holds(group, key), key)
		}
		assert.False(t, holds(group, "idle"))
		assert.ErrorIs(t, group.Get("open").Check(), breaker.ErrOpen)
		assert.Equal(t, []string{"half-open", "open"}, opened)
	})
}

func TestAKeyThatKeepsFailingKeepsItsStreakAmidChurn(t *testing.T) {
	for _, cfg := range []breaker.Config{{Threshold: 20}, {FailureRate: 1}} {
		cfg.MaxKeys = 4
		group := newGroup(t, cfg)
		failing := group.Get("failing")
		for i := range 20 {
			report(t, failing, errDown)
			group.Get(strconv.Itoa(i))
		}
		assert.Equal(t, breaker.Open, failing.State())
	}
}

func TestAnEvictedBreakerStandsForItsSuccessor(t *testing.T) {
	group := newGroup(t, breaker.Config{Threshold: 2, MaxKeys: 2})
	kept := group.Get("host")
	inFlight := acquire(t, kept)
	churn(group, 10)

	assert.Equal(t, breaker.Closed, kept.State())
	assert.NoError(t, kept.Check())
	require.False(t, holds(group, "host"), "looking at it does not bring it back")

	inFlight.Done(errDown)
	report(t, kept, errDown)
	assert.Equal(t, breaker.Open, group.Get("host").State())
	assert.Equal(t, breaker.Open, kept.State())
	assert.ErrorIs(t, kept.Check(), breaker.ErrOpen)
}

func TestAStalePermitStaysStaleAcrossAnEviction(t *testing.T) {
	group := newGroup(t, breaker.Config{Threshold: 1, MaxKeys: 2})
	beforeReset := acquire(t, group.Get("host"))
	group.Get("host").Reset()
	beforeEviction := acquire(t, group.Get("host"))
	churn(group, 10)

	beforeReset.Done(errDown)
	group.Get("host").Reset()
	beforeEviction.Done(errDown)
	stats := group.Get("host").Stats()
	assert.EqualValues(t, 2, stats.Stale)
	assert.Zero(t, stats.Failures)
}

func TestAGroupFullOfOpenBreakersAdmitsNewKeysUntilThereIsRoom(t *testing.T) {
	group := newGroup(t, breaker.Config{Threshold: 1, MaxKeys: 1, OpenFor: time.Hour})
	report(t, group.Get("dead"), errDown)

	homeless := group.Get("new")
	report(t, homeless, errDown, errDown)
	assert.Equal(t, 1, group.Stats().Keys)
	assert.Positive(t, group.Stats().Overflowed)
	assert.ErrorContains(t, homeless.Reconfigure(breaker.Config{Threshold: 2}), "raise MaxKeys")

	group.Get("dead").Reset()
	report(t, homeless, errDown)
	assert.Equal(t, breaker.Open, group.Get("new").State())
}

func TestDeadHostsThatNobodyCallsDoNotFillAGroupForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last breaker.Transition
		group := newGroup(t, breaker.Config{Threshold: 1, MaxKeys: 1, OnChange: func(c breaker.Transition) { last = c }})
		report(t, group.Get("dead"), errDown)
		time.Sleep(20 * time.Hour)
		acquire(t, group.Get("dead")).Ignore()
		time.Sleep(20 * time.Hour)
		group.Get("new")
		require.True(t, holds(group, "dead"), "it had a caller within the day")

		time.Sleep(4 * time.Hour)
		group.Get("new")
		assert.True(t, holds(group, "new"))
		assert.Equal(t, breaker.Transition{Key: "dead", From: breaker.HalfOpen, To: breaker.Closed, At: time.Now()}, last)
	})
}

func TestAGroupsSettingsReachPresentAndFutureBreakers(t *testing.T) {
	group := newGroup(t, breaker.Config{Threshold: 9, MaxKeys: 5})
	group.Get("present")
	require.NoError(t, group.Get("tuned").Reconfigure(breaker.Config{Threshold: 5}))
	group.CountSuccesses()
	require.NoError(t, group.Reconfigure(breaker.Config{Threshold: 1}))
	assert.ErrorContains(t, group.Reconfigure(breaker.Config{Threshold: 9, MaxKeys: 6}), "MaxKeys")

	for key, want := range map[string]breaker.State{"present": breaker.Open, "future": breaker.Open, "tuned": breaker.Closed} {
		report(t, group.Get(key), nil, errDown)
		assert.Equal(t, want, group.Get(key).State(), key)
		assert.EqualValues(t, 1, group.Get(key).Stats().Successes, key)
	}
}

func TestAFailureThatRacesAnEvictionStillOpensTheKeysBreaker(t *testing.T) {
	const callers = 4
	group := newGroup(t, breaker.Config{Threshold: 1, MaxKeys: callers + 2, OpenFor: time.Hour})
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			key := "caller " + strconv.Itoa(caller)
			for range 500 {
				permit, _ := group.Get(key).Acquire()
				churn(group, 5)
				permit.Done(errDown)
				assert.ErrorIs(t, group.Get(key).Check(), breaker.ErrOpen)
				group.Get(key).Reset()
			}
		})
	}
	running.Wait()
	assert.Positive(t, group.Stats().Evicted)
}
