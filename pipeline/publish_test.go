package pipeline_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/pipeline"
)

func TestResultsThatNoDigestTakesArePublished(t *testing.T) {
	for name, test := range map[string]struct {
		adjust func(*config)
		urgent bool
	}{
		"urgent":          {urgent: true},
		"Urgent panics":   {adjust: func(c *config) { c.Urgent = func(job) bool { panic("bang") } }},
		"no storm digest": {adjust: func(c *config) { c.StormDigest, c.BreakerDigest = nil, nil }},
		"stopped digests": {adjust: func(c *config) {
			_, _ = c.StormDigest.Stop(context.Background()), c.BreakerDigest.Stop(context.Background())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, test.adjust, func(t *testing.T, r *rig) {
				r.startStorm()
				assert.False(t, r.run(job{ID: "a", Urgent: test.urgent}).Digested)
				r.trip()
				assert.False(t, r.run(job{ID: "b", Urgent: test.urgent}).Digested)
				assert.Equal(t, audience{publish: 2}, r.told())
			})
		})
	}
}

func TestFullDigestCountsTheResultAndDoesNotFloodPublish(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.startStorm()
		for _, id := range []string{"a", "b", "c"} {
			r.run(job{ID: id})
		}
		assert.Equal(t, audience{storm: 2}, r.told())
		assert.EqualValues(t, 1, r.config.StormDigest.Stats().Dropped)
	})
}

func TestUrgentIsAskedOnlyForADigest(t *testing.T) {
	asked := 0
	bubble(t, func(c *config) { c.Urgent = func(job) bool { asked++; return false } }, func(t *testing.T, r *rig) {
		r.run(job{ID: "a"})
		assert.Zero(t, asked)
		r.startStorm()
		r.run(job{ID: "b"})
		assert.Equal(t, 1, asked)
	})
}

func TestPublishIsRetriedWithoutRepeatingCall(t *testing.T) {
	for name, test := range map[string]struct {
		errs  []error
		tries int
		want  error
	}{
		"until it works":        {[]error{errBoom, nil}, 2, nil},
		"up to PublishAttempts": {[]error{errBoom, errBoom, errBoom}, 3, errBoom},
		"unless it is at fault": {[]error{permanentError{errBoom}}, 1, permanentError{errBoom}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(c *config) { c.PublishAttempts = 3 }, func(t *testing.T, r *rig) {
				r.publish = func(context.Context) error { return test.errs[len(r.published.all())-1] }
				start := time.Now()
				assert.Equal(t, test.want, r.run(job{ID: "a"}).PublishErr)
				assert.GreaterOrEqual(t, time.Since(start), time.Duration(test.tries-1)*800*time.Millisecond)
				require.Len(t, r.published.all(), test.tries)
				assert.NoError(t, r.published.all()[test.tries-1].PublishErr)
				assert.Len(t, r.modes.all(), 1)
			})
		})
	}
}

func TestPanicInOnResultIsCounted(t *testing.T) {
	bubble(t, func(c *config) { c.OnResult = func(result) { panic("bang") } }, func(t *testing.T, r *rig) {
		assert.NoError(t, r.run(job{ID: "a"}).Err)
		assert.Equal(t, pipeline.Stats{Accepted: 1, Succeeded: 1, CallbackPanics: 1}, r.Stats())
	})
}
