package simulation

import (
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/pipeline"
)

// journal is what the service did, as seen from outside the library. Its checks
// run once everything has stopped.
type journal struct {
	mu      sync.Mutex
	jobs    []*history // by id
	calls   []call
	breaker []breaker.Transition
	health  []degrade.Transition
}

type history struct {
	accepted      bool
	results       []result
	sent, dropped int // of its final result
}

type call struct {
	at    time.Time
	probe bool
}

func final(r result) bool { return r.Next == nil || r.Outcome == pipeline.Interrupted }

func (j *journal) write(entry func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	entry()
}

func (j *journal) number(of job) job {
	j.write(func() { of.id, j.jobs = len(j.jobs), append(j.jobs, new(history)) })
	return of
}

func (j *journal) accepted(of job) { j.write(func() { j.jobs[of.id].accepted = true }) }

func (j *journal) ended(r result) {
	j.write(func() { j.jobs[r.Job.id].results = append(j.jobs[r.Job.id].results, r) })
}

func (j *journal) latest(of job) (latest result) {
	j.write(func() {
		for _, r := range j.jobs[of.id].results {
			latest = r
		}
	})
	return latest
}

func (j *journal) sent(results []result)    { j.finals(results, func(h *history) { h.sent++ }) }
func (j *journal) dropped(results []result) { j.finals(results, func(h *history) { h.dropped++ }) }

func (j *journal) finals(results []result, count func(*history)) {
	j.write(func() {
		for _, r := range results {
			if final(r) {
				count(j.jobs[r.Job.id])
			}
		}
	})
}

func (j *journal) called(probe bool) {
	j.write(func() { j.calls = append(j.calls, call{time.Now(), probe}) })
}

func (j *journal) breakerChanged(t breaker.Transition) {
	j.write(func() { j.breaker = append(j.breaker, t) })
}

func (j *journal) healthChanged(t degrade.Transition) {
	j.write(func() { j.health = append(j.health, t) })
}

// checkJobs requires that each accepted job ended once, and that people were told
// once or the service was told why not.
func (j *journal) checkJobs(t *rapid.T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for id, h := range j.jobs {
		require.Equal(t, h.accepted, len(h.results) > 0, "job %d was accepted, or has results, but not both: %+v", id, h)
		for i, r := range h.results {
			require.Equal(t, i == len(h.results)-1, final(r), "job %d must end once: %+v", id, h)
			switch {
			case !final(r):
			case r.Outcome == pipeline.Interrupted:
				require.NotNil(t, r.Next, "job %d was not handed back", id)
			case r.PublishErr != nil:
				require.Zero(t, h.sent, "job %d: %+v", id, h)
			case r.Digested:
				require.False(t, r.Job.urgent, "job %d is urgent", id)
				require.LessOrEqual(t, h.sent, 1, "job %d: %+v", id, h)
				require.Positive(t, h.sent+h.dropped, "job %d vanished in a digest: %+v", id, h)
			default:
				require.Equal(t, 1, h.sent, "job %d: %+v", id, h)
			}
		}
	}
}

// checkBreaker requires that each open period lasted, that ordinary calls began
// only while the breaker was closed, and probes only while it was half-open.
func (j *journal) checkBreaker(t *rapid.T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	var last breaker.Transition
	for _, change := range j.breaker {
		require.Equal(t, last.To, change.From)
		if change.From == breaker.Open {
			require.GreaterOrEqual(t, change.At.Sub(last.At), openFor)
		}
		last = change
	}
	for _, c := range j.calls {
		// Many things happen in one instant of fake time, so each state of it counts.
		held := []breaker.State{breaker.Closed}
		for _, change := range j.breaker {
			if change.At.Before(c.at) {
				held[0] = change.To
			} else if change.At.Equal(c.at) {
				held = append(held, change.To)
			}
		}
		want := breaker.Closed
		if c.probe {
			want = breaker.HalfOpen
		}
		require.Contains(t, held, want, "a call at %v passed the breaker", c.at)
	}
}

// checkHealthChanges requires an unbroken chain of transitions to each present level.
func (j *journal) checkHealthChanges(t *rapid.T, tracker *degrade.Tracker) {
	now := map[string]degrade.Level{}
	for name, health := range tracker.All() {
		now[name] = health.Level
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	levels := map[string]degrade.Level{}
	for _, change := range j.health {
		require.Equal(t, levels[change.Subsystem], change.From, change.Subsystem)
		levels[change.Subsystem] = change.To
	}
	for name, level := range now {
		require.Equal(t, level, levels[name], name)
	}
}
