package pipeline_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/pipeline"
	"github.com/breakwater/breakwater/storm"
)

// model is the pipeline in the plainest terms, with a breaker that opens at two
// failures in a row.
type model struct {
	maxAttempts int
	replayFor   time.Duration

	keys      map[string]hold
	marked    map[string]time.Time
	streak    int
	openUntil time.Time // zero while closed
	recorded  uint64
	published int
}

type hold struct {
	owner *modelJob
	until time.Time
}

type modelJob struct {
	ticket   ticket
	admitted time.Time
	attempts int
	refused  bool
}

func (j *modelJob) keys() map[string]time.Duration {
	return map[string]time.Duration{"f" + j.ticket.Job.ID: ttl, "g" + j.ticket.Job.Group: groupTTL}
}

func (m *model) owner(key string) *modelJob {
	if h := m.keys[key]; time.Now().Before(h.until) {
		return h.owner
	}
	return nil
}

func (m *model) admit(j *modelJob) cooldown.Verdict {
	id := j.ticket.Job.ID
	if m.owner("f"+id) != nil {
		return cooldown.FingerprintCooling
	}
	if !time.Now().Before(m.marked[id]) {
		m.marked[id] = time.Now().Add(ttl)
		m.recorded++
	}
	if m.owner("g"+j.ticket.Job.Group) != nil {
		return cooldown.GroupCooling
	}
	for key, d := range j.keys() {
		m.keys[key] = hold{j, time.Now().Add(d)}
	}
	return cooldown.Accepted
}

func (m *model) release(j *modelJob) {
	for key := range j.keys() {
		if m.owner(key) == j {
			delete(m.keys, key)
		}
	}
}

func (m *model) renew(j *modelJob, wait time.Duration) {
	for key, d := range j.keys() {
		if until := time.Now().Add(wait + d); m.owner(key) == j && until.After(m.keys[key].until) {
			m.keys[key] = hold{j, until}
		}
	}
}

// process returns the outcome of a job whose callbacks do as the script says.
func (m *model) process(j *modelJob, script string) (outcome pipeline.Outcome, again bool) {
	switch {
	case time.Now().Before(m.openUntil), script == "rejected":
		again = time.Since(j.admitted) < m.replayFor
		if !j.refused || !again {
			m.published++
		}
		j.refused = true
		return pipeline.Refused, again
	case script == "cancelled":
		return pipeline.Interrupted, true
	case script == "succeeds":
		m.streak, m.openUntil = 0, time.Time{}
		m.published++
		return pipeline.Succeeded, false
	case script == "fails":
		if m.streak++; m.streak >= 2 {
			m.openUntil = time.Now().Add(openFor)
		}
	}
	if j.attempts++; j.attempts < m.maxAttempts && script != "permanent" {
		return pipeline.Failed, true
	}
	m.release(j)
	m.published++
	return pipeline.Failed, false
}

func TestRunnerAgreesWithAPlainModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, checkRunner) })
}

func checkRunner(t *rapid.T) {
	m := &model{
		maxAttempts: rapid.IntRange(1, 3).Draw(t, "MaxAttempts"),
		replayFor:   rapid.SampledFrom([]time.Duration{0, time.Minute, time.Hour}).Draw(t, "ReplayFor"),
		keys:        map[string]hold{}, marked: map[string]time.Time{},
	}
	var (
		script    string
		cancel    func()
		published int
		waiting   []*modelJob
	)
	manager, detector := must(cooldown.New(cooldown.Config{})), must(storm.New(storm.Config{Threshold: 2, Window: time.Minute}))
	runner := must(pipeline.New(config{
		Cooldown: pipeline.Local(manager), TTL: ttl, GroupTTL: groupTTL, Storm: detector,
		Breaker:     must(breaker.New(breaker.Config{Threshold: 2, OpenFor: openFor})),
		MaxAttempts: m.maxAttempts, ReplayFor: m.replayFor,
		Keys: func(j job) (string, string) { return j.ID, j.Group },
		Prepare: func(_ context.Context, j job) (job, error) {
			return j, map[string]error{"unprepared": errBoom}[script]
		},
		Call: func(context.Context, job, pipeline.Mode) (string, error) {
			if script == "cancelled" {
				cancel()
			}
			return "", map[string]error{"fails": errBoom, "permanent": permanentError{errBoom}, "rejected": rejectedError{errBoom}}[script]
		},
		Publish: func(context.Context, result) error { published++; return nil },
	}))
	ids := []string{"a", "b", "c"}
	jobs := rapid.Custom(func(t *rapid.T) job {
		return job{ID: rapid.SampledFrom(ids).Draw(t, "ID"), Group: rapid.SampledFrom(ids).Draw(t, "Group")}
	})
	admitted := func(t *rapid.T, given ticket, verdict cooldown.Verdict) {
		j := &modelJob{ticket: given, admitted: time.Now()}
		require.Equal(t, m.admit(j), verdict)
		waiting = append(waiting, j)
	}
	take := func(t *rapid.T) *modelJob {
		if len(waiting) == 0 {
			t.Skip("no job waits")
		}
		i := rapid.IntRange(0, len(waiting)-1).Draw(t, "job")
		j := waiting[i]
		waiting = slices.Delete(waiting, i, i+1)
		return j
	}
	process := func(t *rapid.T) {
		j := take(t)
		script = rapid.SampledFrom([]string{"fails", "succeeds", "unprepared", "permanent", "rejected", "cancelled"}).Draw(t, "script")
		var ctx context.Context
		ctx, cancel = context.WithCancel(context.Background())
		defer cancel()
		res := runner.Process(ctx, throughJSON(t, j.ticket))
		require.Equal(t, j.refused, res.Replayed)
		outcome, again := m.process(j, script)
		require.Equal(t, outcome, res.Outcome)
		require.Equal(t, again, res.Next != nil)
		if again {
			require.Equal(t, j.attempts, res.Next.Attempts())
			j.ticket, waiting = *res.Next, append(waiting, j)
		}
		if again && outcome != pipeline.Interrupted {
			require.Positive(t, res.RetryAfter)
			m.renew(j, res.RetryAfter)
		}
	}
	t.Repeat(map[string]func(*rapid.T){
		"Admit": func(t *rapid.T) {
			given, verdict := runner.Admit(context.Background(), jobs.Draw(t, "job"))
			admitted(t, given, verdict)
		},
		"AdmitAll": func(t *rapid.T) {
			tickets, verdicts := runner.AdmitAll(context.Background(), rapid.SliceOfN(jobs, 0, 3).Draw(t, "jobs"))
			for i := range tickets {
				admitted(t, tickets[i], verdicts[i])
			}
		},
		"Process":       process,
		"Process again": process,
		"Release": func(t *rapid.T) {
			j := take(t)
			require.NoError(t, runner.Release(context.Background(), j.ticket))
			m.release(j)
		},
		"wait": func(t *rapid.T) {
			time.Sleep(rapid.SampledFrom([]time.Duration{time.Second, openFor, groupTTL, ttl}).Draw(t, "time"))
		},
		"": func(t *rapid.T) {
			require.Equal(t, m.published, published)
			require.Equal(t, m.recorded, detector.Total())
			for _, id := range ids {
				require.Equal(t, max(time.Until(m.keys["f"+id].until), 0), manager.Remaining(id))
			}
		},
	})
}
