package aggregator_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/aggregator"
	"github.com/breakwater/breakwater/internal/niltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	config = aggregator.Config[int]
	batch  = aggregator.Batch[int]
	drops  = map[aggregator.Reason][]int
)

var errDown = errors.New("the channel is down")

type permanentError struct{ error }

func (permanentError) Permanent() bool { return true }

type laterError struct {
	error
	wait time.Duration
}

func (e laterError) RetryAfter() time.Duration { return e.wait }

// rig is an aggregator that flushes every minute, and a record of its callbacks.
type rig struct {
	*aggregator.Aggregator[int]
	mu      sync.Mutex
	batches []batch // every try
	drops   drops
}

func newRig(t require.TestingT, cfg config) *rig {
	r := &rig{drops: drops{}}
	flush, onDrop := cfg.Flush, cfg.OnDrop
	cfg.Interval = time.Minute
	cfg.Flush = func(ctx context.Context, b batch) error {
		r.mu.Lock()
		r.batches = append(r.batches, b)
		r.mu.Unlock()
		if flush == nil {
			return nil
		}
		return flush(ctx, b)
	}
	cfg.OnDrop = func(items []int, reason aggregator.Reason) {
		r.mu.Lock()
		r.drops[reason] = append(r.drops[reason], items...)
		r.mu.Unlock()
		if onDrop != nil {
			onDrop(items, reason)
		}
	}
	var err error
	r.Aggregator, err = aggregator.New(cfg)
	require.NoError(t, err)
	return r
}

func (r *rig) add(items ...int) {
	for _, item := range items {
		r.Add(item)
	}
}

func (r *rig) seen() ([]batch, drops) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.batches, r.drops
}

func (r *rig) expect(t assert.TestingT, wantDrops drops, wantBatches ...batch) {
	batches, dropped := r.seen()
	assert.Equal(t, wantBatches, batches)
	assert.Equal(t, wantDrops, dropped)
}

func inBubble(t *testing.T, cfg config, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, cfg)
		defer func() { _ = r.Stop(context.Background()) }()
		test(t, r)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func of(items ...int) batch { return batch{Items: items} }

func fail(context.Context, batch) error { return errDown }

func hang(ctx context.Context, _ batch) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAnIntervalOfZeroIsOff(t *testing.T) {
	a, err := aggregator.New(config{Capacity: -1})
	require.NoError(t, err)
	require.Nil(t, a)
	niltest.Methods[aggregator.Aggregator[int]](t)
	assert.False(t, a.Add(1))
	assert.ErrorIs(t, a.Offer(1), aggregator.ErrStopped)
	assert.NoError(t, a.Stop(t.Context()))
}

func TestABadConfigNamesItsField(t *testing.T) {
	for field, cfg := range map[string]config{
		"Interval":     {Interval: -1, Flush: fail},
		"Capacity":     {Interval: 1, Flush: fail, Capacity: -1},
		"FlushTimeout": {Interval: 1, Flush: fail, FlushTimeout: -1},
		"MaxAttempts":  {Interval: 1, Flush: fail, MaxAttempts: -1},
		"Flush":        {Interval: 1},
	} {
		_, err := aggregator.New(cfg)
		assert.ErrorContains(t, err, field+" is")
	}
}

func TestEachIntervalSendsOneBatchThatFlushMayKeepAndNeverAnEmptyOne(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		r.add(1, 2)
		pass(time.Minute - 1)
		r.expect(t, drops{})
		pass(10*time.Minute + 1)
		for item := 3; item <= 4; item++ {
			r.add(item)
			pass(time.Minute)
		}
		assert.NoError(t, r.Stop(t.Context()))
		r.expect(t, drops{}, of(1, 2), of(3), of(4))
	})
}

func TestItemsPastCapacityAreRefusedAndOmitted(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		for i := range 4096 {
			require.True(t, r.Add(i))
		}
		assert.False(t, r.Add(-1))
		assert.ErrorIs(t, r.Offer(-2), aggregator.ErrFull)
		pass(time.Minute)
		batches, dropped := r.seen()
		assert.Equal(t, 2, batches[0].Omitted)
		assert.Equal(t, drops{aggregator.Full: {-1, -2}}, dropped)
		assert.Equal(t, aggregator.Stats{Added: 4098, Flushed: 4096, Dropped: 2, DroppedFull: 2, Batches: 1}, r.Stats())
	})
}

func TestASlowFlushBlocksNoAddAndIsCutAtItsDeadline(t *testing.T) {
	inBubble(t, config{Flush: hang}, func(t *testing.T, r *rig) {
		r.add(1)
		pass(time.Minute + 30*time.Second - 1)
		assert.True(t, r.Add(2))
		assert.Equal(t, aggregator.Stats{Added: 2, Pending: 2}, r.Stats())
		pass(1)
		assert.Equal(t, aggregator.Stats{Added: 2, Pending: 2, Failures: 1}, r.Stats())
	})
}

func TestAFailedFlushKeepsEachItemForThreeTries(t *testing.T) {
	for name, flush := range map[string]func(context.Context, batch) error{
		"error":  fail,
		"panic":  func(context.Context, batch) error { panic("boom") },
		"Goexit": func(context.Context, batch) error { runtime.Goexit(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, config{Flush: flush}, func(t *testing.T, r *rig) {
				r.add(1)
				pass(time.Minute)
				r.add(2)
				pass(time.Hour)
				r.expect(t, drops{aggregator.Failed: {1, 2}}, of(1), of(1, 2), of(1, 2), of(2))
			})
		})
	}
}

func TestAFlushThatChangesItsSliceAndFailsSpoilsNothing(t *testing.T) {
	scribble := func(_ context.Context, b batch) error {
		clear(b.Items)
		return errDown
	}
	var kept [][]int
	keep := func(items []int, _ aggregator.Reason) { kept = append(kept, items) }
	inBubble(t, config{Flush: scribble, OnDrop: keep}, func(t *testing.T, r *rig) {
		r.add(1, 2)
		pass(time.Hour)
		assert.Equal(t, [][]int{{1, 2}}, kept)
	})
}

func TestAPermanentErrorIsNotTriedAgain(t *testing.T) {
	inBubble(t, config{Flush: func(context.Context, batch) error { return permanentError{errDown} }}, func(t *testing.T, r *rig) {
		r.add(1)
		pass(time.Hour)
		r.expect(t, drops{aggregator.Failed: {1}}, of(1))
	})
}

func TestRetryAfterHoldsTheNextBatchBackUpToAnHour(t *testing.T) {
	for asked, wait := range map[time.Duration]time.Duration{150 * time.Second: 3 * time.Minute, 24 * time.Hour: time.Hour} {
		inBubble(t, config{Flush: func(context.Context, batch) error { return laterError{errDown, asked} }}, func(t *testing.T, r *rig) {
			r.add(1)
			pass(time.Minute + wait - 1)
			r.expect(t, drops{}, of(1))
			pass(1)
			r.expect(t, drops{}, of(1), of(1))
		})
	}
}

func TestCallbacksMayCallBackInAndMayDie(t *testing.T) {
	for _, die := range []func(){func() { panic("boom") }, runtime.Goexit} {
		synctest.Test(t, func(t *testing.T) {
			var r *rig
			r = newRig(t, config{
				MaxAttempts: 1,
				Flush: func(_ context.Context, b batch) error {
					if r.Stats().Failures > 0 {
						return nil
					}
					r.Add(b.Items[0] + 1)
					return errDown
				},
				OnDrop: func(items []int, _ aggregator.Reason) {
					r.Add(-items[0])
					die()
				},
			})
			r.add(1)
			pass(2 * time.Minute)
			r.expect(t, drops{aggregator.Failed: {1}}, of(1), of(2, -1))
			assert.NoError(t, r.Stop(t.Context()))
		})
	}
}

func TestAPanicInOnDropDoesNotReachAdd(t *testing.T) {
	inBubble(t, config{Capacity: 1, OnDrop: func([]int, aggregator.Reason) { panic("boom") }}, func(t *testing.T, r *rig) {
		assert.True(t, r.Add(1))
		assert.False(t, r.Add(2))
	})
}

func TestAddDoesNotAllocateWhetherItTakesOrRefuses(t *testing.T) {
	a, err := aggregator.New(config{Interval: time.Hour, Flush: fail})
	require.NoError(t, err)
	// The first run is not measured, so a is filled to its Capacity by the second.
	sizes := []int{0, 5000}
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for i := range sizes[0] {
			a.Add(i)
		}
		sizes = sizes[1:]
	}))
	assert.ErrorIs(t, a.Stop(t.Context()), errDown)
}

func TestAFlushedItemIsNotKeptAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type large [1024]byte
		a, err := aggregator.New(aggregator.Config[*large]{
			Interval: time.Minute,
			Flush:    func(context.Context, aggregator.Batch[*large]) error { return nil },
		})
		require.NoError(t, err)
		item := new(large)
		pointer := weak.Make(item)
		a.Add(item)
		pass(time.Minute)
		runtime.GC()
		assert.Nil(t, pointer.Value())
		assert.NoError(t, a.Stop(t.Context()))
	})
}

func TestReasonNames(t *testing.T) {
	for reason, name := range map[aggregator.Reason]string{
		aggregator.Full: "full", aggregator.Stopped: "stopped", aggregator.Failed: "failed", 9: "Reason(9)",
	} {
		assert.Equal(t, name, reason.String())
	}
}
