package keyed_test

import (
	"maps"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/internal/keyed"
)

func newMap(limit int) *keyed.Map[*bool] {
	return keyed.New(limit, func(string) *bool { return new(bool) }, func(busy *bool) bool { return !*busy })
}

func TestBusyAndRecentValuesSurviveAFloodOfKeys(t *testing.T) {
	m := newMap(10)
	busy, _ := m.Get("busy")
	*busy = true
	recent, _ := m.Get("recent")
	for i := range 1000 {
		m.Get("recent")
		_, ok := m.Get(strconv.Itoa(i))
		require.True(t, ok)
	}
	all := maps.Collect(m.All())
	assert.Same(t, busy, all["busy"])
	assert.Same(t, recent, all["recent"])
	assert.Equal(t, keyed.Stats{Len: 10, Evicted: 992}, m.Stats())
}

func TestMapOfBusyValuesTurnsANewKeyAway(t *testing.T) {
	m := newMap(1)
	busy, _ := m.Get("a")
	*busy = true
	_, ok := m.Get("b")
	assert.False(t, ok)
	assert.Equal(t, keyed.Stats{Len: 1, Overflowed: 1}, m.Stats())
}

func TestKnownKeyDoesNotAllocate(t *testing.T) {
	m, key := newMap(1), strconv.Itoa(123456)
	m.Get(key)
	assert.Zero(t, testing.AllocsPerRun(100, func() { m.Get(key) }))
}
