package retry_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/degrade/retry"
)

func TestThousandFailingCallsMakeAFifthAsManyRetriesPlusTheFloor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRetrier(t, retry.Config{MaxAttempts: 5, Budget: retry.Budget{Ratio: 0.2}})
		var attempts atomic.Int64
		var wg sync.WaitGroup
		for range 1000 {
			wg.Go(func() {
				n, _ := play(t.Context(), r, errBusy)
				attempts.Add(int64(n))
			})
		}
		wg.Wait()
		assert.EqualValues(t, 1000+200+10, attempts.Load())
		assert.Equal(t, retry.Stats{Retries: 210, OutOfBudget: 1000}, r.Stats())
	})
}

func TestManyKeysStayWithinTheCapAndRefillNoSpentBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRetrier(t, retry.Config{Budget: retry.Budget{Ratio: 0.01, Retries: 1, MaxKeys: 2}})
		require.True(t, r.For("spent").Spend())
		for i := range 100 {
			r.For(strconv.Itoa(i)).Earn()
		}
		assert.False(t, r.For("spent").Spend())

		require.True(t, r.For("second").Spend())
		assert.True(t, r.For("third").Spend())
		assert.False(t, r.For("fourth").Spend(), "keys past the cap share a budget")
		assert.Equal(t, retry.Stats{Retries: 3, OutOfBudget: 2, Keys: 2, Evicted: 100, Overflowed: 2}, r.Stats())

		time.Sleep(11 * time.Second)
		assert.True(t, r.For("fourth").Spend())
		assert.EqualValues(t, 101, r.Stats().Evicted)
	})
}

func TestNextMatchesALogOfCallsAndRetries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, checkAgainstModel) })
}

func checkAgainstModel(t *rapid.T) {
	budget := retry.Budget{
		Ratio:   rapid.SampledFrom([]float64{0, 0.25, 0.5, 2}).Draw(t, "ratio"),
		Retries: rapid.IntRange(1, 3).Draw(t, "retries"),
		Window:  10 * time.Second,
	}
	r := newRetrier(t, retry.Config{MaxAttempts: 4, Budget: budget})
	keys := rapid.SampledFrom([]string{"", "a"})
	calls, retries := map[string][]time.Time{}, map[string][]time.Time{}
	recent := func(log []time.Time) (n float64) {
		for _, at := range log {
			if time.Since(at) <= budget.Window { // Time moves in whole buckets here.
				n++
			}
		}
		return n
	}
	var want retry.Stats
	t.Repeat(map[string]func(*rapid.T){
		"call": func(t *rapid.T) {
			key := keys.Draw(t, "key")
			_, _ = play(context.Background(), r.For(key), nil)
			calls[key] = append(calls[key], time.Now())
		},
		"fail": func(t *rapid.T) {
			key, attempt := keys.Draw(t, "key"), rapid.IntRange(1, 5).Draw(t, "attempt")
			_, got := r.For(key).Next(context.Background(), attempt, errBusy)
			allowed := false
			switch {
			case attempt >= 4:
				want.OutOfAttempts++
			case recent(retries[key])+1 > float64(budget.Retries)+budget.Ratio*recent(calls[key]):
				want.OutOfBudget++
			default:
				allowed, retries[key] = true, append(retries[key], time.Now())
				want.Retries++
			}
			require.Equal(t, allowed, got)
		},
		"sleep": func(t *rapid.T) {
			time.Sleep(time.Duration(rapid.IntRange(1, 25).Draw(t, "seconds")) * time.Second)
		},
		"": func(t *rapid.T) {
			got := r.Stats()
			got.Keys = 0
			require.Equal(t, want, got)
		},
	})
}
