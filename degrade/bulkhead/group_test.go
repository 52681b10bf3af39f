package bulkhead_test

import (
	"maps"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade/bulkhead"
)

func newGroup(t *testing.T, maxKeys int) *bulkhead.Group {
	t.Helper()
	g, err := bulkhead.NewGroup(bulkhead.Config{Limit: 1, MaxKeys: maxKeys})
	require.NoError(t, err)
	return g
}

func TestGroupKeepsKeysApart(t *testing.T) {
	g := newGroup(t, 0)
	hold(t, g.Get("a"))
	hold(t, g.Get("b"))
	_, err := g.Get("a").Acquire(t.Context())
	assert.ErrorIs(t, err, bulkhead.ErrFull)
}

func TestGroupStaysWithinItsCapAndKeepsBusyKeys(t *testing.T) {
	g := newGroup(t, 10)
	busy := g.Get("busy")
	hold(t, busy)
	for i := range 1000 {
		hold(t, g.Get(strconv.Itoa(i))).Release()
	}
	members := maps.Collect(g.All())
	assert.Len(t, members, 10)
	assert.Same(t, busy, members["busy"])
	assert.Equal(t, bulkhead.GroupStats{Keys: 10, Evicted: 991, Overflow: bulkhead.Stats{Limit: 1}}, g.Stats())
}

func TestEvictedBulkheadStillSharesItsKeysLimit(t *testing.T) {
	g := newGroup(t, 1)
	kept := g.Get("a")
	g.Get("b")
	require.EqualValues(t, 1, g.Stats().Evicted)
	assert.Equal(t, bulkhead.Stats{Limit: 1}, kept.Stats())

	permit := hold(t, kept)
	_, err := g.Get("a").Acquire(t.Context())
	assert.ErrorIs(t, err, bulkhead.ErrFull)
	permit.Release()
	_, err = bulkhead.Do(t.Context(), kept, work)
	assert.NoError(t, err)
	hold(t, g.Get("a"))
}

func TestKeysPastTheCapShareOneBulkhead(t *testing.T) {
	g := newGroup(t, 1)
	hold(t, g.Get("a"))
	hold(t, g.Get("b"))
	_, err := g.Get("c").Acquire(t.Context())
	assert.ErrorIs(t, err, bulkhead.ErrFull)
	assert.Equal(t, bulkhead.GroupStats{Keys: 1, Overflowed: 2, Overflow: bulkhead.Stats{Limit: 1, InFlight: 1, Refused: 1}}, g.Stats())
}

func TestKeysLimitHoldsWhileItIsEvictedAgainAndAgain(t *testing.T) {
	g := newGroup(t, 64)
	kept := g.Get("hot")
	stop := make(chan struct{})
	go func() {
		defer close(stop)
		for i := range 20_000 {
			g.Get(strconv.Itoa(i))
		}
	}()
	assert.EqualValues(t, 1, crowd(t, func() *bulkhead.Bulkhead { return kept }))
	<-stop
}
