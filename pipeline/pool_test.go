package pipeline_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/pipeline"
)

func (r *rig) pool(workers, queue int, ids ...string) *pool {
	p := must(pipeline.NewPool(r.Runner, pipeline.PoolConfig{Workers: workers, Queue: queue}))
	for _, id := range ids {
		require.Equal(r.t, cooldown.Accepted, must(p.Submit(r.t.Context(), job{ID: id, Urgent: id[0] == '!'})))
	}
	synctest.Wait()
	return p
}

func (r *rig) takeASecond() {
	r.call = func(context.Context, job) error { time.Sleep(time.Second); return nil }
}

func (r *rig) ended(outcome pipeline.Outcome) (ids []string) {
	for _, res := range r.allOutcomes.all() {
		if res.Outcome == outcome {
			ids = append(ids, res.Job.ID)
		}
	}
	return ids
}

func stopWithin(p *pool, d time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return p.Stop(ctx)
}

func TestPoolRunsUrgentJobsFirstAndOthersInOrder(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.takeASecond()
		require.NoError(t, r.pool(1, 0, "a", "b", "!c", "d", "!e").Stop(t.Context()))
		assert.Equal(t, []string{"a", "!c", "!e", "b", "d"}, r.ended(pipeline.Succeeded))
	})
}

func TestFullPoolReleasesTheClaimAndStillFeelsTheStorm(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.takeASecond()
		p := r.pool(2, 1, "a", "b", "c")
		_, err := p.Submit(t.Context(), job{ID: "d", Group: "g"})
		assert.ErrorIs(t, err, pipeline.ErrFull)
		assert.Equal(t, 4, r.config.Storm.Count())
		assert.Equal(t, cooldown.FingerprintCooling, must(p.Submit(t.Context(), job{ID: "a"})), "a duplicate needs no room")
		assert.Equal(t, pipeline.PoolStats{Accepted: 3, Pending: 3, Running: 2, Queued: 1, RefusedFull: 1}, p.Stats())

		time.Sleep(time.Minute)
		assert.Equal(t, cooldown.Accepted, must(p.Submit(t.Context(), job{ID: "d", Group: "g"})))
		require.NoError(t, p.Stop(t.Context()))
	})
}

func TestPoolReplaysAfterAnOutageAndCountsWaitingJobsAgainstItsQueue(t *testing.T) {
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.trip()
		p := r.pool(5, 2, "a", "b")
		assert.Equal(t, 2, p.Stats().Delayed)
		_, err := p.Submit(t.Context(), job{ID: "c"})
		assert.ErrorIs(t, err, pipeline.ErrFull)

		require.NoError(t, p.Stop(t.Context()))
		assert.ElementsMatch(t, []string{"a", "b"}, r.ended(pipeline.Succeeded))
		assert.Equal(t, audience{publish: 2, breaker: 2}, r.told())
	})
}

func TestRefusedSubmitHoldsNoClaim(t *testing.T) {
	var p *pool
	stopInKeys := func(c *config) {
		c.Keys = func(j job) (string, string) { _ = p.Stop(context.Background()); return j.ID, "" }
	}
	bubble(t, stopInKeys, func(t *testing.T, r *rig) {
		p = r.pool(1, 1)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := p.Submit(ended, job{ID: "a"})
		assert.ErrorIs(t, err, context.Canceled)
		for range 2 { // The pool stops during the first.
			_, err = p.Submit(t.Context(), job{ID: "a"})
			assert.ErrorIs(t, err, pipeline.ErrStopped)
			assert.False(t, r.cooling("a"))
		}
		assert.Equal(t, pipeline.PoolStats{RefusedStopped: 2}, p.Stats())
		assert.EqualValues(t, 1, r.Stats().Accepted, "a stopped pool claims nothing")
	})
}

func TestStopGivesEachLeftOverJobToOnResultOnce(t *testing.T) {
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.call = func(ctx context.Context, j job) error {
			if j.ID == "delayed" {
				return errors.Join(rejectedError{errBoom}, throttledError(time.Minute))
			}
			defer time.Sleep(time.Millisecond) // Stop waits for this.
			return hang(ctx)
		}
		p := r.pool(1, 5, "delayed", "running", "queued")
		assert.ErrorIs(t, stopWithin(p, time.Second), context.DeadlineExceeded)
		assert.ElementsMatch(t, []string{"delayed", "running", "queued"}, r.ended(pipeline.Interrupted))
		assert.ErrorContains(t, p.Stop(t.Context()), "3 jobs unfinished")

		time.Sleep(2 * time.Minute)
		require.Len(t, r.allOutcomes.all(), 4)
		for _, res := range r.allOutcomes.all()[1:] {
			assert.ErrorIs(t, res.Err, pipeline.ErrStopped)
			assert.Equal(t, res.Job.ID, res.Next.Job.ID)
			assert.Equal(t, res.Job.ID == "delayed", res.RetryAfter > 0)
			assert.True(t, r.cooling(res.Job.ID))
		}
		assert.Equal(t, pipeline.PoolStats{Accepted: 3, Finished: 3, LeftOver: 3}, p.Stats())
	})
}

func TestJobThatIsRescheduledAsThePoolStopsIsLeftOver(t *testing.T) {
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.trip()
		r.publish = func(ctx context.Context) error { <-ctx.Done(); return nil }
		assert.Error(t, stopWithin(r.pool(1, 1, "!a"), time.Second))
		assert.Equal(t, []string{"!a"}, r.ended(pipeline.Interrupted))
	})
}

func TestStopDoesNotWaitForEverForAJobThatIgnoresItsContext(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.call = func(context.Context, job) error { time.Sleep(time.Hour); return nil }
		start := time.Now()
		assert.Error(t, stopWithin(r.pool(1, 1, "deaf", "queued"), time.Second))
		assert.Equal(t, 2*time.Second, time.Since(start))
		assert.Equal(t, []string{"queued"}, r.ended(pipeline.Interrupted))
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"queued", "deaf"}, r.ended(pipeline.Interrupted))
	})
}

func TestPoolOutlivesGoexit(t *testing.T) {
	var reported atomic.Int64
	exitInOnResult := func(c *config) {
		c.Breaker, c.MaxAttempts = nil, 2
		c.OnResult = func(result) { reported.Add(1); runtime.Goexit() }
	}
	bubble(t, exitInOnResult, func(t *testing.T, r *rig) {
		r.call = func(context.Context, job) error { time.Sleep(time.Minute); runtime.Goexit(); return nil }
		require.NoError(t, r.pool(1, 5, "a", "b").Stop(t.Context()))
		assert.EqualValues(t, 4, reported.Load())

		r.call = func(ctx context.Context, _ job) error { return hang(ctx) }
		p := r.pool(1, 5, "c", "d", "e")
		go stopWithin(p, time.Second) //nolint:errcheck // It exits in OnResult.
		time.Sleep(time.Minute)
		assert.EqualValues(t, 7, reported.Load())
		assert.Zero(t, p.Stats().Pending)
	})
}

func TestOnResultMaySubmit(t *testing.T) {
	var p *pool
	resubmit := func(c *config) {
		c.OnResult = func(res result) {
			if len(res.Job.ID) < 5 {
				must(p.Submit(context.Background(), job{ID: res.Job.ID + "+"}))
			}
		}
	}
	bubble(t, resubmit, func(t *testing.T, r *rig) {
		p = r.pool(1, 1)
		must(p.Submit(t.Context(), job{ID: "+"}))
		synctest.Wait()
		assert.EqualValues(t, 5, p.Stats().Finished)
	})
}

func TestEveryAcceptedJobEndsOnceWhenStopRacesSubmit(t *testing.T) {
	for _, stopAt := range []time.Duration{0, time.Second, 2 * time.Second, 20 * time.Second} {
		bubble(t, func(c *config) { retrying(c); c.RetryDelay = time.Second }, func(t *testing.T, r *rig) {
			var calls, running atomic.Int64
			r.call = func(context.Context, job) error {
				assert.LessOrEqual(t, running.Add(1), int64(4))
				defer running.Add(-1)
				time.Sleep(time.Second / 4)
				return []error{nil, errBoom}[calls.Add(1)%2]
			}
			p := r.pool(4, 20)
			var accepted list[string]
			var wg sync.WaitGroup
			for i := range 200 {
				wg.Go(func() {
					time.Sleep(time.Duration(i%4) * time.Second)
					id := strconv.Itoa(i)
					if _, err := p.Submit(t.Context(), job{ID: id}); err == nil {
						accepted.add(id)
					} else {
						assert.False(t, r.cooling(id))
					}
					s := p.Stats()
					assert.EqualValues(t, s.Accepted, int(s.Finished)+s.Pending)
					assert.LessOrEqual(t, s.Pending, 24)
				})
			}
			for range 3 {
				wg.Go(func() { time.Sleep(stopAt); _ = stopWithin(p, time.Second) })
			}
			wg.Wait()

			var ended []string
			for _, res := range r.allOutcomes.all() {
				if res.Next == nil || res.Outcome == pipeline.Interrupted {
					ended = append(ended, res.Job.ID)
				}
			}
			assert.ElementsMatch(t, accepted.all(), ended)
		})
	}
}
