package breaker_test

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
)

func TestNoPolicyMeansOffWhateverElseIsSet(t *testing.T) {
	cfg := breaker.Config{OpenFor: -1, Window: time.Second, WindowCalls: 1}
	b, err := breaker.New(cfg)
	assert.Nil(t, b)
	assert.NoError(t, err)
	group, err := breaker.NewGroup(cfg)
	assert.Nil(t, group)
	assert.NoError(t, err)

	assert.NoError(t, b.Reconfigure(cfg))
	assert.ErrorContains(t, b.Reconfigure(breaker.Config{Threshold: 1}), "cannot turn it on")
	assert.ErrorContains(t, group.Reconfigure(breaker.Config{Threshold: 1}), "cannot turn it on")
	assert.ErrorContains(t, newBreaker(t, breaker.Config{Threshold: 1}).Reconfigure(cfg), "set Shadow")
}

func TestABadConfigIsAnErrorThatNamesTheField(t *testing.T) {
	bad := map[string]breaker.Config{
		"FailureRate is 50":          {FailureRate: 50},
		"FailureRate is NaN":         {FailureRate: math.NaN()},
		"SlowRate and SlowCall":      {SlowRate: 0.5},
		"SlowCall need":              {Threshold: 1, SlowCall: time.Second},
		"need a FailureRate":         {Threshold: 1, Window: time.Second},
		"WindowCalls and Window":     {FailureRate: 0.5, WindowCalls: 5, Window: time.Second},
		"MinCalls is 6":              {FailureRate: 0.5, WindowCalls: 5, MinCalls: 6},
		"at least OpenFor (1m0s)":    {Threshold: 1, MaxOpenFor: time.Second},
		"MaxOpenFor is 1m0s; it mus": {Threshold: 1, OpenFor: time.Hour, MaxOpenFor: time.Minute},
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[breaker.Config]()) {
		cfg := breaker.Config{Threshold: 1}
		if value := reflect.ValueOf(&cfg).Elem().FieldByIndex(field.Index); value.CanInt() || value.CanFloat() {
			value.Set(reflect.ValueOf(-1).Convert(field.Type))
			bad["breaker: "+field.Name+" is -1"] = cfg
		}
	}
	running := newBreaker(t, breaker.Config{Threshold: 1})
	for want, cfg := range bad {
		_, err := breaker.New(cfg)
		assert.ErrorContains(t, err, want)
		_, err = breaker.NewGroup(cfg)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, running.Reconfigure(cfg), want)
	}
	report(t, running, errDown)
	assert.Equal(t, breaker.Open, running.State(), "a refused config changes nothing")
}

func TestDefaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for opensAfter, cfg := range map[int]breaker.Config{
			20:  {FailureRate: 1},
			5:   {FailureRate: 1, WindowCalls: 5},
			150: {FailureRate: 1, MinCalls: 150},
		} {
			b := newBreaker(t, cfg)
			report(t, b, slices.Repeat([]error{laterError(time.Hour)}, opensAfter)...)
			assert.Equal(t, 15*time.Minute, retryAfter(t, b.Check()))
		}

		b := newBreaker(t, breaker.Config{FailureRate: 1})
		report(t, b, make([]error, 500)...)
		assert.Equal(t, 100, b.Stats().WindowCalls)

		b = halfOpen(t, breaker.Config{Probes: 2})
		report(t, b, nil, errDown)
		assert.Equal(t, time.Minute, retryAfter(t, b.Check()), "both probes must pass, and the period does not grow")
	})
}

func TestReconfigureKeepsCallbacksThatItLeavesNil(t *testing.T) {
	changes := 0
	b := newBreaker(t, breaker.Config{
		Threshold: 5,
		Classify:  func(error) breaker.Outcome { return breaker.Failure },
		OnChange:  func(breaker.Transition) { changes++ },
	})
	report(t, b, errDown)
	require.NoError(t, b.Reconfigure(breaker.Config{Threshold: 2}))
	report(t, b, permanentError{})
	assert.Equal(t, 1, changes)
}

func TestResizingAWindowOfTimeKeepsTheCallsThatStillFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker(t, breaker.Config{FailureRate: 1, Window: time.Minute})
		resize := func(window time.Duration) int {
			require.NoError(t, b.Reconfigure(breaker.Config{FailureRate: 1, Window: window}))
			return b.Stats().WindowCalls
		}
		report(t, b, errDown)
		time.Sleep(30 * time.Second)
		report(t, b, errDown, errDown)
		assert.Equal(t, 2, resize(10*time.Second))
		time.Sleep(20 * time.Second)
		assert.Zero(t, resize(time.Hour), "calls that had left the window stay out")
		report(t, b, errDown)
		assert.Equal(t, 1, resize(time.Minute))
	})
}

func TestAForcedBreakerSuggestsAWaitOfOpenFor(t *testing.T) {
	b := newBreaker(t, breaker.Config{Threshold: 1})
	b.ForceOpen()
	assert.Equal(t, time.Minute, retryAfter(t, b.Check()))
}
