package breaker_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/internal/fault"
	"github.com/breakwater/breakwater/internal/niltest"
)

func TestNilAdmitsEverything(t *testing.T) {
	niltest.Methods[breaker.Breaker](t)
	niltest.Methods[breaker.Permit](t)
	niltest.Methods[breaker.Group](t)

	var group *breaker.Group
	b := group.Get("key")
	report(t, b, errDown, errDown)
	assert.NoError(t, b.Check())
	value, err := breaker.Do(t.Context(), b, func(context.Context) (int, error) { return 7, errDown })
	assert.Equal(t, 7, value)
	assert.Equal(t, errDown, err)
}

func TestARefusalIsRejectedAndKnowsTheTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker(t, breaker.Config{Threshold: 2})
		report(t, b, errDown, nil, errDown, errDown)
		time.Sleep(20 * time.Second)

		permit, err := b.Acquire()
		assert.Nil(t, permit)
		assert.EqualError(t, err, "breaker: open")
		assert.True(t, fault.Rejected(err))
		assert.True(t, fault.Rejected(breaker.ErrOpen))
		assert.Equal(t, 40*time.Second, retryAfter(t, err))
		time.Sleep(time.Hour)
		assert.Zero(t, retryAfter(t, err))
	})
}

func TestTheOpenPeriodEndsOnTheNanosecondWithoutWaitingForATimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 200 {
			b := newBreaker(t, breaker.Config{Threshold: 1})
			report(t, b, errDown)
			time.Sleep(time.Minute)
			require.NoError(t, b.Check())
		}
	})
}

func TestASuccessOnABucketsEdgeCountsInTheNewBucketWithoutWaitingForATimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 200 {
			b := newBreaker(t, breaker.Config{FailureRate: 1, Window: 10 * time.Second, MinCalls: 1})
			report(t, b, nil)
			time.Sleep(time.Second)
			report(t, b, nil)
			time.Sleep(9 * time.Second)
			require.Equal(t, 1, b.Stats().WindowCalls)
		}
	})
}

func TestHalfOpenAdmitsOnlyItsProbesUnderContention(t *testing.T) {
	for configured, want := range map[int]int64{0: 1, 3: 3} {
		inBubble(t, fmt.Sprint(want), func(t *testing.T) {
			b := halfOpen(t, breaker.Config{Probes: configured})
			var (
				probes  atomic.Int64
				callers sync.WaitGroup
			)
			for range 200 {
				callers.Go(func() {
					if permit, err := b.Acquire(); err == nil && assert.True(t, permit.IsProbe()) {
						probes.Add(1)
					}
				})
			}
			callers.Wait()
			assert.Equal(t, want, probes.Load())
		})
	}
}

func TestAStuckProbeFailsAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last breaker.Transition
		b := halfOpen(t, breaker.Config{MaxProbe: 10 * time.Second, OnChange: func(c breaker.Transition) { last = c }})
		stuck := acquire(t, b)
		deadline, ok := stuck.Deadline()
		require.True(t, ok)
		assert.Equal(t, 10*time.Second, time.Until(deadline))

		time.Sleep(25 * time.Second)
		assert.Equal(t, 45*time.Second, retryAfter(t, b.Check()), "the period counts from the deadline")
		assert.Equal(t, breaker.Transition{From: breaker.HalfOpen, To: breaker.Open, At: deadline, Err: breaker.ErrProbeTimeout}, last)
		assert.Equal(t, deadline, b.Stats().Since)

		time.Sleep(45 * time.Second)
		assert.True(t, acquire(t, b).IsProbe())
		stuck.Done(nil)
		assert.ErrorIs(t, b.Check(), breaker.ErrOpen, "a late probe neither closes it nor frees the newer probe's slot")
	})
}

func TestWhileAnotherProbesTheSuggestedWaitGrowsWithTheProbesAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := halfOpen(t, breaker.Config{OpenFor: 30 * time.Second})
		acquire(t, b)
		assert.Equal(t, time.Second, retryAfter(t, b.Check()))
		time.Sleep(7 * time.Second)
		assert.Equal(t, 7*time.Second, retryAfter(t, b.Check()))
		time.Sleep(40 * time.Second)
		assert.Equal(t, 30*time.Second, retryAfter(t, b.Check()))
	})
}

func TestTheOpenPeriodNeverOverflows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := halfOpen(t, breaker.Config{MaxOpenFor: time.Hour, MaxProbe: math.MaxInt64})
		for range 100 {
			report(t, b, errDown)
			time.Sleep(b.Stats().Left)
		}
		report(t, b, errDown)
		assert.Equal(t, time.Hour, b.Stats().Left)

		forever := newBreaker(t, breaker.Config{Threshold: 1, OpenFor: math.MaxInt64})
		time.Sleep(time.Second)
		report(t, forever, errDown)
		assert.Equal(t, breaker.Open, forever.Stats().State)
	})
}

func TestDoneJudgesEachKindOfError(t *testing.T) {
	classify := func(err error) breaker.Outcome {
		return map[string]breaker.Outcome{"fine": breaker.Success, "skip": breaker.Ignored, "strict: card declined": breaker.Failure}[err.Error()]
	}
	for result, streak := range map[error]int{
		errDown:                                    2,
		context.DeadlineExceeded:                   2,
		context.Canceled:                           1,
		fmt.Errorf("get: %w", context.Canceled):    1,
		fmt.Errorf("pay: %w", permanentError{}):    1,
		breaker.ErrOpen:                            1,
		errors.New("fine"):                         0,
		errors.New("skip"):                         1,
		fmt.Errorf("strict: %w", permanentError{}): 2,
	} {
		b := newBreaker(t, breaker.Config{Threshold: 5, Classify: classify})
		report(t, b, errDown, result)
		assert.Equal(t, streak, b.Stats().ConsecutiveFailures, "after %v", result)
	}
}

func TestAClassifierThatPanicsFreesTheProbeSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := halfOpen(t, breaker.Config{})
		require.NoError(t, b.Reconfigure(breaker.Config{Threshold: 1, Classify: func(error) breaker.Outcome { panic("bug") }}))
		assert.PanicsWithValue(t, "bug", func() { report(t, b, errDown) })
		assert.PanicsWithValue(t, "bug", func() { _, _ = breaker.Do(t.Context(), b, fail) })
		assert.True(t, acquire(t, b).IsProbe())
	})
}

func TestOnlyOneOfManyConcurrentSettlersCounts(t *testing.T) {
	b := newBreaker(t, breaker.Config{Threshold: 1000})
	for range 200 {
		permit := acquire(t, b)
		var settlers sync.WaitGroup
		for range 4 {
			settlers.Go(func() { permit.Done(errDown) })
		}
		settlers.Wait()
	}
	assert.Equal(t, 200, b.Stats().ConsecutiveFailures)
}

func TestNoOutcomeIsLostBetweenTheShortcutsAndTheLock(t *testing.T) {
	const callers, rounds = 4, 5000
	for name, cfg := range map[string]breaker.Config{
		"consecutive": {Threshold: 1000},
		"calls":       {FailureRate: 1},
		"time":        {FailureRate: 1, Window: 150 * time.Millisecond, MinCalls: 100},
	} {
		for _, counting := range []bool{false, true} {
			b, successes := newBreaker(t, cfg), 0
			if counting {
				b.CountSuccesses()
				successes = 3 * callers * rounds
			}
			var running sync.WaitGroup
			for range callers {
				running.Go(func() {
					for round := range rounds {
						for _, result := range []error{nil, errDown, nil, nil} {
							permit, _ := b.Acquire()
							permit.Done(result)
						}
						if round%7 == 0 {
							b.Stats()
						}
					}
				})
			}
			running.Wait()
			assert.EqualValues(t, successes, b.Stats().Successes, name)
			assert.EqualValues(t, callers*rounds, b.Stats().Failures, name)
		}
	}
}

func TestATransitionSaysWhyTheBreakerOpened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var why error
		b := newBreaker(t, breaker.Config{
			FailureRate: 0.3, SlowRate: 0.1, SlowCall: time.Second, MinCalls: 10,
			OnChange: func(c breaker.Transition) { why = c.Err },
		})
		sevenPass := slices.Repeat([]error{nil}, 7)
		report(t, b, errDown, errDown, errDown)
		report(t, b, sevenPass...)
		assert.Equal(t, errDown, why, "3 of 10 is 0.3, though the tenth call passed")

		b.Reset()
		assert.NoError(t, why)
		slowCall := acquire(t, b)
		time.Sleep(2 * time.Second)
		report(t, b, append(sevenPass, nil, nil)...)
		slowCall.Done(nil)
		assert.Equal(t, breaker.ErrSlow, why)
	})
}

func TestTransitionsArriveInOrderThoughTheCallbackMisbehaves(t *testing.T) {
	var (
		b          *breaker.Breaker
		state      breaker.State
		seen, lost uint64
	)
	b = newBreaker(t, breaker.Config{Threshold: 1, OpenFor: time.Nanosecond, OnChange: func(c breaker.Transition) {
		assert.Equal(t, state, c.From)
		state = c.To
		switch seen++; seen % 10 {
		case 3:
			b.Reset()
		case 5:
			lost++
			panic("bug")
		case 7:
			lost++
			runtime.Goexit()
		}
	}})
	var callers sync.WaitGroup
	for call := range 500 {
		callers.Go(func() {
			permit, _ := b.Acquire()
			permit.Done([]error{errDown, nil}[call%2])
		})
	}
	callers.Wait()
	callers.Go(b.ForceClosed)
	callers.Wait()

	stats := b.Stats()
	assert.Equal(t, stats.State, state)
	assert.Positive(t, seen)
	assert.Equal(t, lost, stats.LostTransitions)
}

func TestStatesHaveFixedNumbersAndNames(t *testing.T) {
	assert.Equal(t, "[closed open half-open State(3)]", fmt.Sprint([]breaker.State{0, 1, 2, 3}))
}
