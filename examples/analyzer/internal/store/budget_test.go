package store_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
)

func TestBudgetHoldsAcrossWorkersReplicasAndRestarts(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		const day = "2027-01-02"
		replicas := []*store.Store{storetest.Open(t, cfg), storetest.Open(t, cfg)}
		var granted atomic.Int32
		var workers sync.WaitGroup
		for n := range 40 {
			workers.Go(func() {
				ok, err := replicas[n%2].Reserve(t.Context(), day, 100, 1050)
				if assert.NoError(t, err) && ok {
					granted.Add(1)
				}
			})
		}
		workers.Wait()
		assert.EqualValues(t, 10, granted.Load())
		require.NoError(t, replicas[0].Adjust(t.Context(), day, -30))

		restarted := storetest.Open(t, cfg)
		for day, want := range map[string]int64{day: 970, "2027-01-03": 0} {
			spent, err := restarted.Spent(t.Context(), day)
			require.NoError(t, err)
			assert.Equal(t, want, spent)
		}
	})
}
