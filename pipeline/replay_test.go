package pipeline_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/pipeline"
)

func retrying(c *config) {
	c.Breaker, c.MaxAttempts, c.RetryDelay, c.MaxRetryDelay = nil, 5, 10*time.Second, time.Minute
}

func replaying(c *config) { c.ReplayFor = time.Hour }

func TestFailureIsRetriedWithBackoffAndReportedOnceAtTheEnd(t *testing.T) {
	bubble(t, retrying, func(t *testing.T, r *rig) {
		r.failWith(errBoom)
		res := r.run(job{ID: "a", Group: "g"})
		for i, seconds := range []float64{10, 20, 40, 60} {
			require.NotNil(t, res.Next)
			assert.Equal(t, i+1, res.Next.Attempts())
			assert.InEpsilon(t, seconds, res.RetryAfter.Seconds(), 0.2)
			assert.LessOrEqual(t, res.RetryAfter, time.Minute)
			assert.Equal(t, res.RetryAfter+ttl, r.manager.Remaining("a"))
			assert.Empty(t, r.published.all())
			time.Sleep(res.RetryAfter)
			assert.False(t, r.manager.CheckAndSetGroup("g", time.Nanosecond), "the group is renewed too")
			res = r.Process(t.Context(), *res.Next)
			assert.Equal(t, "logs", res.Job.Evidence, "each attempt prepares the original job")
		}
		assert.Nil(t, res.Next)
		assert.False(t, r.cooling("a"))
		assert.Equal(t, audience{publish: 1}, r.told())
		assert.Equal(t, pipeline.Stats{Accepted: 1, CallFailed: 5, Rescheduled: 4}, r.Stats())
	})
}

func TestErrorDecidesWhetherAndWhenToRetry(t *testing.T) {
	bubble(t, retrying, func(t *testing.T, r *rig) {
		r.failWith(permanentError{errBoom})
		assert.Nil(t, r.run(job{ID: "permanent"}).Next)

		r.failWith(throttledError(10 * time.Minute))
		assert.GreaterOrEqual(t, r.run(job{ID: "throttled"}).RetryAfter, 10*time.Minute)

		r.failWith(throttledError(48 * time.Hour))
		assert.Nil(t, r.run(job{ID: "banned"}).Next, "people are told instead of a silent wait of days")
	})
}

func TestRefusalIsReportedOnceAndThenTheOutcome(t *testing.T) {
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.config.Breaker.ForceOpen()
		res := r.run(job{ID: "a", Urgent: true})
		first := r.published.all()[0]
		assert.Equal(t, res.Next, first.Next, "Publish can say that the job will be replayed")
		assert.Equal(t, res.RetryAfter, first.RetryAfter)
		assert.False(t, first.Replayed)

		for range 20 { // for longer than the TTL
			time.Sleep(res.RetryAfter)
			require.True(t, r.cooling("a"))
			res = r.Process(t.Context(), *res.Next)
			require.Zero(t, res.Next.Attempts(), "a refusal is no attempt")
		}
		r.config.Breaker.Reset()
		res = r.Process(t.Context(), *res.Next)
		assert.Equal(t, pipeline.Succeeded, res.Outcome)
		assert.True(t, res.Replayed)
		assert.Equal(t, audience{publish: 2}, r.told())
	})
}

func TestReplayEndsReplayForAfterAdmitAndSaysSo(t *testing.T) {
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.config.Breaker.ForceOpen()
		start := time.Now()
		tickets, _ := r.AdmitAll(t.Context(), []job{{ID: "a"}})
		time.Sleep(time.Minute)
		for next := &tickets[0]; next != nil; {
			res := r.Process(t.Context(), *next)
			time.Sleep(res.RetryAfter)
			next = res.Next
		}
		assert.Equal(t, time.Hour, time.Since(start))
		assert.Equal(t, audience{breaker: 2}, r.told())
		assert.Nil(t, r.refusals.all()[1].Next)
		assert.True(t, r.cooling("a"))
	})
}

func TestTicketWithNoUsableTimeIsReplayedFromItsFirstRefusal(t *testing.T) {
	var fromTheFuture ticket
	require.NoError(t, fromTheFuture.UnmarshalJSON([]byte(`{"version":1,"job":{},"admitted":"2999-01-01T00:00:00Z"}`)))
	for _, first := range []ticket{{}, fromTheFuture} {
		bubble(t, replaying, func(t *testing.T, r *rig) {
			r.config.Breaker.ForceOpen()
			next := r.Process(t.Context(), first).Next
			require.NotNil(t, next)
			time.Sleep(time.Hour)
			assert.Nil(t, r.Process(t.Context(), *next).Next)
		})
	}
}

func TestReplayNeverSpins(t *testing.T) {
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.trip()
		time.Sleep(openFor - time.Nanosecond)
		assert.GreaterOrEqual(t, r.run(job{ID: "a"}).RetryAfter, time.Second)
	})
}

func TestRejectedCallsBackOff(t *testing.T) {
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.failWith(rejectedError{errBoom})
		res := r.run(job{ID: "a"})
		for _, least := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			assert.GreaterOrEqual(t, res.RetryAfter, least)
			assert.LessOrEqual(t, res.RetryAfter, least*3/2)
			res = r.Process(t.Context(), *res.Next)
		}
	})
}

func TestRecoveryIsNoStampede(t *testing.T) {
	waits := func(r *rig) (shortest, longest time.Duration) {
		var all []time.Duration
		for i := range 200 {
			all = append(all, r.run(job{ID: strconv.Itoa(i)}).RetryAfter)
		}
		return slices.Min(all), slices.Max(all)
	}
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.trip()
		shortest, longest := waits(r)
		assert.GreaterOrEqual(t, shortest, openFor)
		assert.Greater(t, longest-shortest, openFor/4)
	})
	for _, err := range []error{errBoom, throttledError(time.Minute)} {
		bubble(t, retrying, func(t *testing.T, r *rig) {
			r.failWith(err)
			shortest, longest := waits(r)
			assert.Greater(t, longest-shortest, 2*time.Second)
		})
	}
}

func TestRejectionThatIsAlsoPermanentIsNotReplayed(t *testing.T) {
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.failWith(errors.Join(rejectedError{errBoom}, permanentError{errBoom}))
		res := r.run(job{ID: "a"})
		assert.Equal(t, pipeline.Failed, res.Outcome)
		assert.Nil(t, res.Next)
	})
}

// A fallback chain whose steps were all rejected with no wait has such an error.
func TestRefusalWithAWaitOfZeroBacksOff(t *testing.T) {
	bubble(t, replaying, func(t *testing.T, r *rig) {
		r.failWith(errors.Join(rejectedError{errBoom}, throttledError(0)))
		res := r.run(job{ID: "a"})
		for range 3 {
			res = r.Process(t.Context(), *res.Next)
		}
		assert.GreaterOrEqual(t, res.RetryAfter, 8*time.Second)
	})
}
