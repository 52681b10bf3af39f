package pipeline_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/pipeline"
)

func TestCancelledJobIsHandedBackWithNoVerdict(t *testing.T) {
	for name, arrange := range map[string]func(*rig, func()){
		"before": func(_ *rig, cancel func()) { cancel() },
		"during Prepare": func(r *rig, cancel func()) {
			r.prepare = func(context.Context) error { cancel(); return errBoom }
		},
		"during Call": func(r *rig, cancel func()) {
			r.call = func(context.Context, job) error { cancel(); return errBoom }
		},
		"as Call succeeds": func(r *rig, cancel func()) {
			r.call = func(context.Context, job) error { cancel(); return nil }
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, nil, func(t *testing.T, r *rig) {
				r.trip()
				time.Sleep(openFor)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				admitted := r.admit(job{ID: "a"})
				arrange(r, cancel)
				res := r.Process(ctx, admitted)

				assert.Equal(t, pipeline.Interrupted, res.Outcome)
				assert.ErrorIs(t, res.Err, context.Canceled)
				assert.Equal(t, &admitted, res.Next)
				assert.True(t, must(r.config.Breaker.Acquire()).IsProbe(), "the probe is still to be made")
				assert.True(t, r.cooling("a"))
				assert.Zero(t, r.told())
				assert.Len(t, r.allOutcomes.all(), 1)
			})
		})
	}
}

func TestJobWhosePublishIsCancelledIsHandedBack(t *testing.T) {
	bubble(t, func(c *config) { c.PublishAttempts = 5 }, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		r.publish = func(context.Context) error { cancel(); return errBoom }
		admitted := r.admit(job{ID: "a"})
		res := r.Process(ctx, admitted)
		assert.Equal(t, pipeline.Interrupted, res.Outcome)
		assert.Equal(t, &admitted, res.Next)
		assert.NoError(t, res.Err)
		assert.Len(t, r.published.all(), 1)
	})
}

func TestJobWhosePublishOutlivesTheCallersDeadlineIsHandedBack(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r.publish = hang
		assert.NotNil(t, r.Process(ctx, r.admit(job{ID: "a"})).Next)
	})
}

func TestCallersDeadlineDuringCallIsAPublishedFailure(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r.call = func(ctx context.Context, _ job) error { return hang(ctx) }
		r.publish = func(ctx context.Context) error { return ctx.Err() }
		res := r.Process(ctx, r.admit(job{ID: "a"}))

		assert.Equal(t, pipeline.Failed, res.Outcome)
		assert.NoError(t, res.PublishErr)
		assert.Equal(t, breaker.Open, r.config.Breaker.State())
		assert.Equal(t, audience{publish: 1}, r.told())
	})
}

func TestCallDoesNotBeginAfterTheCallersDeadline(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r.prepare = func(context.Context) error { time.Sleep(time.Minute); return nil }
		res := r.Process(ctx, r.admit(job{ID: "a"}))
		require.NotNil(t, res.Next)
		assert.ErrorIs(t, r.Process(ctx, *res.Next).Err, context.DeadlineExceeded)
		assert.EqualValues(t, 1, r.prepares.Load())
		assert.Empty(t, r.modes.all())
	})
}
