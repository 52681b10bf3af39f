package aggregator_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/aggregator"
)

func stopWithin(r *rig, limit time.Duration) (took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	start := time.Now()
	err = r.Stop(ctx)
	return time.Since(start), err
}

func TestStopFlushesAtOnceWithTheCallersContext(t *testing.T) {
	type marker struct{}
	var got any
	flush := func(ctx context.Context, _ batch) error {
		got = ctx.Value(marker{})
		return nil
	}
	inBubble(t, config{Flush: flush}, func(t *testing.T, r *rig) {
		r.add(1)
		start := time.Now()
		assert.NoError(t, r.Stop(context.WithValue(t.Context(), marker{}, "the caller's")))
		assert.Zero(t, time.Since(start))
		assert.Equal(t, "the caller's", got)
		assert.ErrorIs(t, r.Offer(2), aggregator.ErrStopped)
		r.expect(t, drops{aggregator.Stopped: {2}}, of(1))
	})
}

func TestConcurrentStopsAgreeAndAFailedLastFlushDrops(t *testing.T) {
	inBubble(t, config{Flush: fail}, func(t *testing.T, r *rig) {
		r.add(1)
		var (
			results [50]error
			wg      sync.WaitGroup
		)
		for i := range results {
			wg.Go(func() { results[i] = r.Stop(t.Context()) })
		}
		wg.Wait()
		assert.ErrorIs(t, results[0], errDown)
		for _, err := range results {
			assert.Same(t, results[0], err)
		}
		r.expect(t, drops{aggregator.Failed: {1}}, of(1))
	})
}

func TestStopCancelsAHungFlushAtItsDeadline(t *testing.T) {
	for name, before := range map[string]time.Duration{"the last": 0, "a periodic one": time.Minute} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, config{Flush: hang}, func(t *testing.T, r *rig) {
				r.add(1)
				pass(before)
				r.add(2)
				took, err := stopWithin(r, time.Second)
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.Equal(t, time.Second, took)
				batches, _ := r.seen()
				assert.Len(t, batches, 1)
				assert.EqualValues(t, 2, r.Stats().Dropped)
				assert.ErrorIs(t, r.Stop(t.Context()), context.DeadlineExceeded)
			})
		})
	}
}

func TestStopAccountsForEveryItemEvenIfFlushIgnoresItsContext(t *testing.T) {
	deaf := func(context.Context, batch) error {
		time.Sleep(time.Hour)
		return nil
	}
	inBubble(t, config{Flush: deaf}, func(t *testing.T, r *rig) {
		r.add(1)
		pass(time.Minute)
		r.add(2)
		took, err := stopWithin(r, time.Second)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, took)
		assert.Equal(t, aggregator.Stats{Added: 2, Pending: 1, Dropped: 1, DroppedStopped: 1}, r.Stats())
		r.expect(t, drops{aggregator.Stopped: {2}}, of(1))
	})
}

func TestStopWithAnEndedContextFailsOnlyIfItemsAreLost(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		_, err := stopWithin(r, 0)
		assert.NoError(t, err)
	})
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		r.add(1)
		_, err := stopWithin(r, 0)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		r.expect(t, drops{aggregator.Stopped: {1}})
	})
}

func TestAnImpatientSecondStopCutsNothingShort(t *testing.T) {
	slow := func(ctx context.Context, _ batch) error {
		time.Sleep(10 * time.Second)
		return ctx.Err()
	}
	inBubble(t, config{Flush: slow}, func(t *testing.T, r *rig) {
		r.add(1)
		pass(time.Minute)
		r.add(2)
		first := make(chan error)
		go func() { first <- r.Stop(t.Context()) }()
		synctest.Wait()
		took, err := stopWithin(r, time.Second)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, took)
		assert.NoError(t, <-first)
		r.expect(t, drops{}, of(1), of(2))
	})
}

func TestATickThatIsDueNeverTakesTheLastBatch(t *testing.T) {
	for range 30 { // The tick and the stop are both ready, and select picks at random.
		slow := func(context.Context, batch) error {
			time.Sleep(90 * time.Second)
			return errDown
		}
		inBubble(t, config{Flush: slow}, func(t *testing.T, r *rig) {
			r.add(1)
			pass(time.Minute)
			assert.ErrorIs(t, r.Stop(t.Context()), errDown)
			r.expect(t, drops{aggregator.Failed: {1}}, of(1), of(1))
		})
	}
}

func TestAddsThatRaceWithStopAreNeverLost(t *testing.T) {
	const adders = 1000
	for range 10 {
		var (
			taken, flushed, dropped [adders]atomic.Int32
			flushing                atomic.Int32
			wg                      sync.WaitGroup
		)
		a, err := aggregator.New(config{
			Interval: 50 * time.Microsecond,
			Capacity: 100,
			Flush: func(_ context.Context, b batch) error {
				assert.EqualValues(t, 1, flushing.Add(1), "two flushes at once")
				defer flushing.Add(-1)
				for _, item := range b.Items {
					flushed[item].Add(1)
				}
				return nil
			},
			OnDrop: func(items []int, _ aggregator.Reason) { dropped[items[0]].Add(1) },
		})
		require.NoError(t, err)
		for i := range adders {
			wg.Go(func() {
				if a.Add(i) {
					taken[i].Add(1)
				}
				stats := a.Stats()
				assert.Equal(t, stats.Added, stats.Flushed+stats.Dropped+stats.Pending)
				if i == adders/2 {
					assert.NoError(t, a.Stop(t.Context()))
					assert.Zero(t, a.Stats().Pending)
				}
			})
		}
		wg.Wait()
		for i := range adders {
			require.Equal(t, taken[i].Load(), flushed[i].Load(), "item %d", i)
			require.EqualValues(t, 1, flushed[i].Load()+dropped[i].Load(), "item %d", i)
		}
		assert.EqualValues(t, adders, a.Stats().Flushed+a.Stats().Dropped)
	}
}
