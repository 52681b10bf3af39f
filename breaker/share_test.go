package breaker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
)

type verdict struct {
	version uint64
	open    bool
	left    time.Duration
}

func verdictOf(b *breaker.Breaker) (v verdict) {
	v.version, v.open, v.left = b.Verdict()
	return v
}

func TestTheVersionCountsTheBreakersOwnVerdictsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker(t, breaker.Config{Threshold: 1})
		report(t, b, errDown)
		assert.Equal(t, verdict{1, true, time.Minute}, verdictOf(b))
		time.Sleep(time.Minute)
		assert.Equal(t, verdict{1, true, 0}, verdictOf(b))
		report(t, b, nil)
		assert.Equal(t, verdict{2, false, 0}, verdictOf(b))

		b.ForceOpen()
		assert.False(t, b.Adopt(2, true, time.Second))
		assert.Equal(t, verdict{2, false, 0}, verdictOf(b))
		b.Reset()
		assert.False(t, b.Adopt(2, true, time.Second), "its own verdict is newer")
		assert.True(t, b.Adopt(3, true, time.Second))
		assert.Equal(t, verdict{3, true, time.Second}, verdictOf(b))
		assert.True(t, b.Adopt(3, false, 0))
		assert.Equal(t, verdict{3, false, 0}, verdictOf(b))
	})
}

func TestAdoptingWhatItAlreadyBelievesLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker(t, breaker.Config{Threshold: 2, MaxOpenFor: time.Hour})
		report(t, b, errDown)
		require.True(t, b.Adopt(0, false, 0))
		report(t, b, errDown)
		require.Equal(t, breaker.Open, b.State(), "the streak was kept")

		for version, want := range []time.Duration{2 * time.Minute, 4 * time.Minute} {
			require.True(t, b.Adopt(uint64(version+1), true, 0))
			report(t, b, errDown)
			assert.Equal(t, want, b.Stats().Left, "the growth was kept")
		}
	})
}

func TestTheGateIsAskedOnlyWhenAProbeIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker(t, breaker.Config{Threshold: 1})
		asked, allow := 0, false
		b.GateProbes(func() bool {
			asked++
			return b.State() == breaker.HalfOpen && allow // It may call back in.
		})
		report(t, b, errDown)
		require.Error(t, b.Check())
		assert.Zero(t, asked)

		time.Sleep(time.Minute)
		_, err := b.Acquire()
		assert.Equal(t, time.Second, retryAfter(t, err))
		assert.Error(t, b.Check())
		allow = true
		assert.True(t, acquire(t, b).IsProbe())
		assert.Error(t, b.Check())
		assert.Equal(t, 3, asked)
	})
}
