package breaker_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/breakwater/breakwater/breaker"
)

func pass(context.Context) (int, error) { return 1, nil }
func fail(context.Context) (int, error) { return 0, errDown }

func TestDoCallsNothingOnceTheContextHasEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, b := range []*breaker.Breaker{nil, newBreaker(t, breaker.Config{Threshold: 1})} {
		value, err := breaker.Do(ctx, b, pass)
		assert.Zero(t, value)
		assert.Equal(t, context.Canceled, err)
	}
}

func TestDoLetsTheCallersContextJudgeCancellation(t *testing.T) {
	for name, c := range map[string]struct {
		cancelled, expired bool
		result             error
		want               breaker.State
	}{
		"cancelled, with any error":         {cancelled: true, result: errDown, want: breaker.HalfOpen},
		"cancelled, with none":              {cancelled: true, want: breaker.HalfOpen},
		"past the deadline, with its error": {expired: true, result: context.DeadlineExceeded, want: breaker.Open},
		"past the deadline, with none":      {expired: true, want: breaker.Open},
		"live, but told of a cancellation":  {result: context.Canceled, want: breaker.Open},
		"live, with a permanent error":      {result: permanentError{}, want: breaker.HalfOpen},
		"live, with another's refusal":      {result: breaker.ErrOpen, want: breaker.HalfOpen},
		"live, with no error":               {want: breaker.Closed},
	} {
		inBubble(t, name, func(t *testing.T) {
			b := halfOpen(t, breaker.Config{})
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			value, err := breaker.Do(ctx, b, func(context.Context) (int, error) {
				if c.cancelled {
					cancel()
				}
				if c.expired {
					<-ctx.Done()
				}
				return 7, c.result
			})
			assert.Equal(t, 7, value)
			assert.Equal(t, c.result, err)
			assert.Equal(t, c.want, b.State())
			assert.Zero(t, b.Stats().Probing)
		})
	}
}

func TestAPanicOrGoexitInDoIsAFailureAndGoesOn(t *testing.T) {
	var why error
	b := newBreaker(t, breaker.Config{Threshold: 2, OnChange: func(c breaker.Transition) { why = c.Err }})
	assert.PanicsWithValue(t, context.Canceled, func() {
		_, _ = breaker.Do(t.Context(), b, func(context.Context) (int, error) { panic(context.Canceled) })
	})
	var exiting sync.WaitGroup
	exiting.Go(func() {
		_, _ = breaker.Do(t.Context(), b, func(context.Context) (int, error) { runtime.Goexit(); return 0, nil })
		t.Error("Do returned")
	})
	exiting.Wait()
	assert.Equal(t, breaker.ErrPanic, why)
}

func TestDoCutsAProbeAtMaxProbeExceptInShadow(t *testing.T) {
	for shadow, want := range map[bool]time.Duration{false: time.Minute, true: time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			b, began := halfOpen(t, breaker.Config{Shadow: shadow}), time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			_, err := breaker.Do(ctx, b, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() })
			assert.Equal(t, context.DeadlineExceeded, err)
			assert.Equal(t, want, time.Since(began))
			assert.EqualValues(t, 1, b.Stats().ProbesFailed)
		})
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	ctx := t.Context()
	open := newBreaker(t, breaker.Config{Threshold: 1, OpenFor: time.Hour})
	report(t, open, errDown)
	group := newGroup(t, breaker.Config{Threshold: 5})
	for name, b := range map[string]*breaker.Breaker{
		"nil":         nil,
		"open":        open,
		"consecutive": group.Get("key"),
		"calls":       newBreaker(t, breaker.Config{FailureRate: 0.5}),
		"time":        newBreaker(t, breaker.Config{FailureRate: 0.5, Window: time.Hour}),
		"slow":        newBreaker(t, breaker.Config{SlowRate: 1, SlowCall: time.Hour}),
	} {
		calls := func() {
			for range 500 {
				for range 8 {
					permit, _ := b.Acquire()
					permit.Done(nil)
				}
				_, _ = breaker.Do(ctx, b, pass)
				_, _ = breaker.Do(ctx, b, fail)
				_ = b.Check()
				group.Get("key")
			}
		}
		// Single runs, since AllocsPerRun rounds an average down. The better of two,
		// since it also counts what the runtime does meanwhile.
		assert.Zero(t, min(testing.AllocsPerRun(1, calls), testing.AllocsPerRun(1, calls)), name)
	}
}
