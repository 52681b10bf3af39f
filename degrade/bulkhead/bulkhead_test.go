package bulkhead_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/internal/fault"
	"github.com/breakwater/breakwater/internal/niltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newBulkhead(t require.TestingT, config bulkhead.Config) *bulkhead.Bulkhead {
	b, err := bulkhead.New(config)
	require.NoError(t, err)
	return b
}

func hold(t *testing.T, b *bulkhead.Bulkhead) *bulkhead.Permit {
	t.Helper()
	permit, err := b.Acquire(t.Context())
	require.NoError(t, err)
	return permit
}

func work(context.Context) (int, error) { return 7, nil }

func TestNewNamesTheFieldThatIsWrong(t *testing.T) {
	for want, config := range map[string]bulkhead.Config{
		"Limit is -1":      {Limit: -1},
		"MaxWait is -1s":   {MaxWait: -time.Second},
		"MaxWaiting is -1": {MaxWaiting: -1},
		"MaxKeys is -1":    {MaxKeys: -1},
		"set MaxWait":      {MaxWaiting: 5},
	} {
		_, err := bulkhead.New(config)
		assert.ErrorContains(t, err, want)
		_, err = bulkhead.NewGroup(config)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, 64, newBulkhead(t, bulkhead.Config{}).Stats().Limit)
	hold(t, newBulkhead(t, bulkhead.Config{Limit: math.MaxInt32}))
}

func TestNilAdmitsEverything(t *testing.T) {
	niltest.Methods[bulkhead.Bulkhead](t)
	niltest.Methods[bulkhead.Permit](t)
	niltest.Methods[bulkhead.Group](t)
	got, err := bulkhead.Do(t.Context(), (*bulkhead.Group)(nil).Get("key"), work)
	require.NoError(t, err)
	assert.Equal(t, 7, got)
	hold(t, nil).Release()
}

func TestFullIsARejection(t *testing.T) {
	b := newBulkhead(t, bulkhead.Config{Limit: 1})
	hold(t, b)
	got, err := bulkhead.Do(t.Context(), b, work)
	assert.Zero(t, got)
	assert.ErrorIs(t, err, bulkhead.ErrFull)
	assert.True(t, fault.Rejected(err))
}

func TestEndedContextTakesNoSlot(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	b := newBulkhead(t, bulkhead.Config{Limit: 1})
	_, err := bulkhead.Do(ctx, b, work)
	assert.ErrorIs(t, err, context.Canceled)
	_, err = b.Acquire(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, bulkhead.Stats{Limit: 1}, b.Stats())
}

func TestDeadlineInTheQueueIsARejectionToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBulkhead(t, bulkhead.Config{Limit: 1, MaxWait: time.Hour})
		hold(t, b)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := bulkhead.Do(ctx, b, work)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, bulkhead.ErrFull)
		assert.True(t, fault.Rejected(err))
	})
}

func TestFullBulkheadNeverTripsABreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBulkhead(t, bulkhead.Config{Limit: 1, MaxWait: time.Minute})
		circuit, err := breaker.New(breaker.Config{Threshold: 1})
		require.NoError(t, err)
		hold(t, b)
		for _, timeout := range []time.Duration{time.Hour, time.Second} {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			_, err = breaker.Do(ctx, circuit, func(ctx context.Context) (int, error) { return bulkhead.Do(ctx, b, work) })
			cancel()
			assert.ErrorIs(t, err, bulkhead.ErrFull)
			assert.Equal(t, breaker.Closed, circuit.State())
		}
	})
}

func TestDoFreesItsSlotHoweverTheCallEnds(t *testing.T) {
	b := newBulkhead(t, bulkhead.Config{Limit: 1})
	_, err := bulkhead.Do(t.Context(), b, func(context.Context) (int, error) { return 0, assert.AnError })
	assert.Same(t, assert.AnError, err)
	assert.PanicsWithValue(t, "boom", func() {
		_, _ = bulkhead.Do(t.Context(), b, func(context.Context) (int, error) { panic("boom") })
	})
	var wg sync.WaitGroup
	wg.Go(func() {
		_, _ = bulkhead.Do(t.Context(), b, func(context.Context) (int, error) { runtime.Goexit(); return 0, nil })
	})
	wg.Wait()
	assert.Equal(t, bulkhead.Stats{Limit: 1}, b.Stats())
}

func TestWaiterCancelledAsASlotIsReleasedDestroysNoCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBulkhead(t, bulkhead.Config{Limit: 1, MaxWait: time.Hour})
		for i := range 500 {
			holder := hold(t, b)
			ctx, cancel := context.WithCancel(t.Context())
			var wg sync.WaitGroup
			wg.Go(func() { _, _ = bulkhead.Do(ctx, b, work) })
			synctest.Wait()
			wg.Go(func() {
				_, err := bulkhead.Do(t.Context(), b, work)
				assert.NoError(t, err, "the waiter behind")
			})
			synctest.Wait()
			if i%2 == 0 {
				cancel()
			}
			holder.Release()
			cancel()
			wg.Wait()
			require.Zero(t, b.Stats().InFlight)
			require.Zero(t, b.Stats().Waiting)
		}
	})
}

// crowd has many goroutines call through get, and returns the most that were inside at once.
func crowd(t *testing.T, get func() *bulkhead.Bulkhead) int64 {
	var inside, most atomic.Int64
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			for range 500 {
				_, err := bulkhead.Do(t.Context(), get(), func(context.Context) (int, error) {
					for n := inside.Add(1); n > most.Load(); {
						most.CompareAndSwap(most.Load(), n)
					}
					runtime.Gosched()
					inside.Add(-1)
					return 0, nil
				})
				if !errors.Is(err, bulkhead.ErrFull) {
					assert.NoError(t, err)
				}
			}
		})
	}
	wg.Wait()
	return most.Load()
}

func TestLimitHoldsAndNoWaiterIsForgottenUnderContention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBulkhead(t, bulkhead.Config{Limit: 3, MaxWait: time.Hour})
		start := time.Now()
		assert.LessOrEqual(t, crowd(t, func() *bulkhead.Bulkhead { return b }), int64(3))
		assert.Zero(t, time.Since(start), "a waiter slept although a slot was free")
		assert.Zero(t, b.Stats().InFlight)
		assert.Zero(t, b.Stats().Refused)
	})
}

func TestContentionAloneRefusesNobody(t *testing.T) {
	b := newBulkhead(t, bulkhead.Config{Limit: 16})
	crowd(t, func() *bulkhead.Bulkhead { return b })
	assert.Zero(t, b.Stats().Refused)
}

func TestAdmittedAndRefusedCallsDoNotAllocate(t *testing.T) {
	b, ctx := newBulkhead(t, bulkhead.Config{Limit: 1}), t.Context()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		_, _ = bulkhead.Do(ctx, b, work)
		permit, _ := b.Acquire(ctx)
		_, _ = bulkhead.Do(ctx, b, work)
		permit.Release()
	}))
}
