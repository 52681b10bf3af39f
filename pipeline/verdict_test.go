package pipeline_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/pipeline"
)

func TestForeignCancellationKeepsItsKindForTheBreaker(t *testing.T) {
	var why error
	watched := func(c *config) {
		c.Breaker = must(breaker.New(breaker.Config{Threshold: 1, OnChange: func(change breaker.Transition) { why = change.Err }}))
	}
	bubble(t, watched, func(t *testing.T, r *rig) {
		r.failWith(permanentError{context.Canceled})
		r.run(job{ID: "permanent"})
		r.failWith(errors.Join(context.Canceled, permanentError{errBoom}))
		r.run(job{ID: "also permanent"})
		assert.Equal(t, breaker.Closed, r.config.Breaker.State())

		r.failWith(errors.Join(context.Canceled, errBoom, throttledError(10*time.Minute)))
		r.run(job{ID: "throttled"})
		assert.Equal(t, 10*time.Minute, r.config.Breaker.Stats().Left)
		assert.ErrorIs(t, why, errBoom)
	})
}

func TestValueThatComesAfterItsDeadlineIsPublishedAndIsAFailureToTheBreaker(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.call = func(ctx context.Context, _ job) error {
			<-ctx.Done()
			return nil
		}
		res := r.run(job{ID: "a"})
		assert.Equal(t, pipeline.Succeeded, res.Outcome)
		assert.NoError(t, res.Err)
		assert.Equal(t, breaker.Open, r.config.Breaker.State())
		assert.Equal(t, audience{publish: 1}, r.told())
	})
}
