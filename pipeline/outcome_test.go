package pipeline_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/pipeline"
)

func TestEachOutcomeReachesBreakerCooldownAndAudience(t *testing.T) {
	fail := func(context.Context) error { return errBoom }
	panics := func(context.Context) error { panic("bang") }
	exits := func(context.Context) error { runtime.Goexit(); return nil }
	returns := func(err error) func(context.Context) error { return func(context.Context) error { return err } }
	inPrepare := func(fn func(context.Context) error) func(*rig) { return func(r *rig) { r.prepare = fn } }
	inPublish := func(fn func(context.Context) error) func(*rig) { return func(r *rig) { r.publish = fn } }
	inCall := func(fn func(context.Context) error) func(*rig) {
		return func(r *rig) { r.call = func(ctx context.Context, _ job) error { return fn(ctx) } }
	}
	type row struct {
		outcome             pipeline.Outcome
		phase               pipeline.Phase
		successes, failures uint64
		kept                bool
		told, toldInStorm   audience
	}
	var (
		published, stormed, refused = audience{publish: 1}, audience{storm: 1}, audience{breaker: 1}

		prepareFailed = row{pipeline.Failed, pipeline.PhasePrepare, 0, 0, false, published, published}
		callRefused   = row{pipeline.Refused, pipeline.PhaseCall, 0, 0, true, refused, refused}
		callFailed    = row{pipeline.Failed, pipeline.PhaseCall, 0, 1, false, published, stormed}
		ownFault      = row{pipeline.Failed, pipeline.PhaseCall, 0, 0, false, published, stormed}
		succeeded     = row{pipeline.Succeeded, pipeline.PhasePublish, 1, 0, true, published, stormed}
	)
	for name, test := range map[string]struct {
		arrange         func(*rig)
		want            row
		err, publishErr string
	}{
		"Prepare fails":          {inPrepare(fail), prepareFailed, "boom", ""},
		"Prepare panics":         {inPrepare(panics), prepareFailed, "outcome_test.go", ""},
		"Prepare times out":      {inPrepare(hang), prepareFailed, "deadline exceeded", ""},
		"Prepare exits":          {inPrepare(exits), prepareFailed, "Goexit", ""},
		"the breaker is open":    {func(r *rig) { r.config.Breaker.ForceOpen() }, callRefused, "open", ""},
		"Call is rejected":       {inCall(returns(rejectedError{errBoom})), callRefused, "boom", ""},
		"Call fails":             {inCall(fail), callFailed, "boom", ""},
		"Call times out":         {inCall(hang), callFailed, "deadline exceeded", ""},
		"Call panics":            {inCall(panics), callFailed, "outcome_test.go", ""},
		"Call exits":             {inCall(exits), callFailed, "Goexit", ""},
		"Call cancels by itself": {inCall(returns(context.Canceled)), callFailed, "canceled", ""},
		"Call is at fault":       {inCall(returns(permanentError{errBoom})), ownFault, "boom", ""},
		"Call succeeds":          {func(*rig) {}, succeeded, "", ""},
		"Publish fails":          {inPublish(fail), succeeded, "", "boom"},
		"Publish panics":         {inPublish(panics), succeeded, "", "outcome_test.go"},
		"Publish times out":      {inPublish(hang), succeeded, "", "deadline exceeded"},
		"Publish exits":          {inPublish(exits), succeeded, "", "Goexit"},
	} {
		for _, inStorm := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/storm=%v", name, inStorm), func(t *testing.T) {
				bubble(t, func(c *config) { c.CallTimeout = time.Minute }, func(t *testing.T, r *rig) {
					r.config.Breaker.CountSuccesses()
					test.arrange(r)
					told, publishErr := test.want.told, test.publishErr
					if inStorm {
						r.startStorm()
						told, publishErr = test.want.toldInStorm, ""
					}
					go r.run(job{ID: "a", Group: "g"})
					time.Sleep(ttl / 2)
					synctest.Wait()

					require.Len(t, r.allOutcomes.all(), 1)
					res, stats := r.allOutcomes.all()[0], r.config.Breaker.Stats()
					assert.Equal(t, test.want.outcome, res.Outcome)
					assert.Equal(t, test.want.phase, res.Phase)
					assertError(t, test.err, res.Err)
					assertError(t, publishErr, res.PublishErr)
					assert.Nil(t, res.Next)
					assert.Equal(t, test.want.successes, stats.Successes)
					assert.Equal(t, test.want.failures, stats.Failures)
					assert.Equal(t, test.want.kept, r.cooling("a"))
					assert.Equal(t, told, r.told())
					assert.Equal(t, told.publish == 0, res.Digested)
				})
			})
		}
	}
}

func assertError(t *testing.T, want string, err error) {
	t.Helper()
	if want == "" {
		assert.NoError(t, err)
	} else {
		assert.ErrorContains(t, err, want)
	}
}

func TestStormAndBreakerInteract(t *testing.T) {
	for _, inStorm := range []bool{false, true} {
		outcomes := audience{publish: 1}
		if inStorm {
			outcomes = audience{storm: 1}
		}
		in := func(state string, test func(*testing.T, *rig)) {
			t.Run(fmt.Sprintf("storm=%v/%s", inStorm, state), func(t *testing.T) {
				bubble(t, nil, func(t *testing.T, r *rig) {
					if inStorm {
						r.startStorm()
					}
					test(t, r)
				})
			})
		}
		in("closed", func(t *testing.T, r *rig) {
			assert.Equal(t, "cause in logs", r.run(job{ID: "a"}).Value)
			assert.Equal(t, []pipeline.Mode{{Storm: inStorm}}, r.modes.all())
			assert.Equal(t, outcomes, r.told())
			assert.Equal(t, "cause in logs", append(r.published.all(), r.stormed.all()...)[0].Value)
		})
		in("open", func(t *testing.T, r *rig) {
			r.trip()
			assert.ErrorIs(t, r.run(job{ID: "a"}).Err, breaker.ErrOpen)
			assert.Zero(t, r.prepares.Load(), "nothing is gathered for a job that cannot run")
			assert.Empty(t, r.modes.all())
			_, verdict := r.Admit(t.Context(), job{ID: "a"})
			assert.Equal(t, "fingerprint_cooling", verdict.String(), "the sender's retry must not amplify the outage")
			assert.Equal(t, audience{breaker: 1}, r.told())
		})
		in("half-open", func(t *testing.T, r *rig) {
			r.trip()
			time.Sleep(openFor)
			r.call = func(context.Context, job) error {
				assert.ErrorIs(t, r.run(job{ID: "b"}).Err, breaker.ErrOpen)
				return nil
			}
			assert.NoError(t, r.run(job{ID: "a"}).Err)
			assert.Equal(t, []pipeline.Mode{{Storm: inStorm, Probe: true}}, r.modes.all())
			assert.Equal(t, breaker.Closed, r.config.Breaker.State())
			assert.True(t, r.cooling("b"))
			outcomes.breaker = 1
			assert.Equal(t, outcomes, r.told())
		})
	}
}

func TestBreakerThatOpensDuringPrepareRefusesTheCall(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.prepare = func(context.Context) error { r.trip(); return nil }
		assert.Equal(t, pipeline.Refused, r.run(job{ID: "a"}).Outcome)
		assert.Empty(t, r.modes.all())
	})
}

func TestProbeClosesTheBreakerBeforePublishing(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.trip()
		time.Sleep(openFor)
		var state breaker.State = -1
		r.publish = func(context.Context) error { state = r.config.Breaker.State(); return nil }
		r.run(job{ID: "a"})
		assert.Equal(t, breaker.Closed, state)
	})
}

func TestRejectedProbeFreesItsSlot(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.trip()
		time.Sleep(openFor)
		r.failWith(rejectedError{errBoom})
		r.run(job{ID: "a"})
		assert.True(t, must(r.config.Breaker.Acquire()).IsProbe())
	})
}

func TestEachPhaseHasItsOwnDeadline(t *testing.T) {
	adjust := func(c *config) {
		c.PrepareTimeout, c.CallTimeout, c.PublishTimeout = time.Second, time.Minute, 3*time.Second
	}
	bubble(t, adjust, func(t *testing.T, r *rig) {
		var left []time.Duration
		note := func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			left = append(left, time.Until(deadline))
			return nil
		}
		r.prepare, r.publish, r.call = note, note, func(ctx context.Context, _ job) error { return note(ctx) }
		r.run(job{ID: "a"})
		r.trip()
		time.Sleep(openFor)
		r.run(job{ID: "probe"})
		assert.Equal(t, []time.Duration{time.Second, time.Minute, 3 * time.Second, time.Second, maxProbe, 3 * time.Second}, left)
	})
}

func TestStormModeIsReadOnce(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.prepare = func(context.Context) error { r.startStorm(); return nil }
		assert.False(t, r.run(job{ID: "a"}).Mode.Storm)
		assert.Equal(t, audience{publish: 1}, r.told())
	})
}

func TestFailedPublishLeavesTheCallsErrorAlone(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.failWith(errBoom)
		r.publish = func(context.Context) error { return context.DeadlineExceeded }
		res := r.run(job{ID: "a"})
		assert.Equal(t, errBoom, res.Err)
		assert.Equal(t, context.DeadlineExceeded, res.PublishErr)
		assert.Equal(t, pipeline.PhasePublish, res.Phase)
		assert.Equal(t, pipeline.Stats{Accepted: 1, CallFailed: 1, PublishFailed: 1}, r.Stats())
	})
}
