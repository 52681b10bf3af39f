package triage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/rules"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/pipeline"
)

// task is the pipeline's job, and is stored in its ticket.
type task struct {
	Key   string `json:"key,omitempty"`
	Group string `json:"group,omitempty"`
	Test  bool   `json:"test,omitempty"`
	// Storm is set if it came in a storm, whose backlog may outlast it.
	Storm bool `json:"storm,omitempty"`

	job     *store.Job
	dossier *incident.Case // nil until it has been prepared
}

// cheap reports whether the analysis must do without tools.
func (k task) cheap(mode pipeline.Mode) bool { return mode.Storm || mode.Probe || k.Storm }

type result = pipeline.Result[task, incident.Analysis]

const (
	// maxAttempts bounds the failed model calls of one job. Refusals by the
	// breaker cost nothing, and go on for as long as the incident may fire.
	maxAttempts = 10
	// maxStarts is how many workers a job may stall or kill.
	maxStarts = 3
	// longestWait is how long people wait for a job to reach a model. After that
	// they get a stand-in, and the job goes behind those that are still news.
	longestWait = 2 * time.Minute
)

var errResolved = retry.Permanent(errors.New("every alert has resolved"))

func (t *Triage) newRunner() (*pipeline.Runner[task, incident.Analysis], error) {
	cfg := pipeline.Config[task, incident.Analysis]{
		TTL: t.cfg.Cooldown, GroupTTL: t.cfg.GroupCooldown,
		Storm: t.cfg.Storm, Breaker: t.cfg.Breaker,
		MaxAttempts: maxAttempts, RetryDelay: t.cfg.RetryDelay, MaxRetryDelay: 60 * t.cfg.RetryDelay, ReplayFor: store.Expiry,
		PrepareTimeout: t.cfg.StallAfter / 6, CallTimeout: t.cfg.StallAfter / 2, PublishTimeout: t.cfg.StallAfter / 6,
		Keys:    func(k task) (string, string) { return k.Key, k.Group },
		Prepare: t.prepare,
		Call:    t.analyse,
		Publish: t.publish,
	}
	if cfg.TTL > 0 || cfg.GroupTTL > 0 {
		cfg.Cooldown = t.cfg.Cooldowns
	}
	return pipeline.New(cfg)
}

// work makes one attempt at a job, and records how it went.
func (t *Triage) work(ctx context.Context, job *store.Job) error {
	var ticket pipeline.Ticket[task]
	if err := json.Unmarshal([]byte(job.Ticket), &ticket); err != nil {
		// The zero ticket lacks only the claims, which expire by themselves.
		t.cfg.Logger.Warn("a job runs without its ticket", "incident", job.Incident.ID, "error", err)
	}
	ticket.Job.job = job

	switch i := job.Incident; {
	case i.Firing() == 0:
		_ = t.runner.Release(ctx, ticket) // Placement sees through a claim that stays.
		return t.conclude(ctx, outcome{task: ticket.Job, resolved: true})
	case job.Starts > maxStarts:
		return t.conclude(ctx, abandoned(ticket.Job))
	case i.State == store.Replaying && i.Expired(time.Now()):
		return t.conclude(ctx, outcome{task: ticket.Job, reason: "Not analysed again: it has expired."})
	case i.State == store.Waiting && t.cfg.Models != nil && job.Starts == 1 && time.Since(i.Opened) > longestWait:
		return t.standIn(ctx, outcome{task: ticket.Job, next: &ticket, crowded: true}, "The models are behind with their work.", incident.Usage{})
	}

	r := t.runner.Process(ctx, ticket)
	switch {
	case r.Outcome == pipeline.Interrupted:
		return t.conclude(context.WithoutCancel(ctx), outcome{task: r.Job, next: r.Next})
	case r.Err == nil:
		return r.PublishErr
	case errors.Is(r.Err, errResolved):
		return t.conclude(ctx, outcome{task: r.Job, resolved: true})
	}
	return t.setback(ctx, r)
}

func (t *Triage) prepare(ctx context.Context, k task) (task, error) {
	c, err := retry.Do(ctx, t.patience, func(ctx context.Context) (c incident.Case, err error) {
		if c.Alerts, err = t.cfg.Store.Alerts(ctx, k.job.Incident.ID, incident.MaxInView); err == nil {
			c.History, err = t.cfg.Store.History(ctx, k.job.Incident)
		}
		return c, err
	})
	if err != nil {
		return k, err
	}
	if c.Firing = len(c.Alerts); c.Firing == 0 {
		return k, errResolved
	} else if c.Firing == incident.MaxInView {
		c.Firing = max(c.Firing, k.job.Incident.Firing())
	}
	c.Evidence = t.cfg.Gather(ctx, c.Alerts)
	k.dossier = &c
	return k, nil
}

func (t *Triage) analyse(ctx context.Context, k task, mode pipeline.Mode) (incident.Analysis, error) {
	if t.cfg.Models == nil {
		return rules.Analyze(*k.dossier, time.Now()), nil
	}
	return t.cfg.Models(ctx, *k.dossier, k.cheap(mode))
}

// publish leaves failures to setback, which also sees those that the pipeline
// would not report before the last attempt.
func (t *Triage) publish(ctx context.Context, r result) error {
	if r.Err != nil {
		return nil
	}
	reason := fmt.Sprintf("Analysed by %s.", r.Value.Analyst)
	if t.cfg.Models != nil && r.Job.cheap(r.Mode) {
		reason = fmt.Sprintf("Analysed by %s, without tools, during a storm or as the breaker's probe.", r.Value.Analyst)
	}
	return t.conclude(ctx, outcome{task: r.Job, analysis: &r.Value, crowded: r.Mode.Storm, reason: reason})
}

// abandoned is the outcome of a job that keeps killing workers. It reads nothing
// that the alerts brought, since that may be the cause.
func abandoned(k task) outcome {
	o := outcome{task: k, reason: fmt.Sprintf("Given up: %d workers in a row stalled or died on it.", maxStarts)}
	if k.job.Incident.State == store.Waiting {
		o.analysis = &incident.Analysis{
			Analyst:  incident.Rules,
			Cause:    fmt.Sprintf("Not analysed: %d workers in a row stalled or died on this incident.", maxStarts),
			NextStep: "Look into the alerts at their source, and see the analyzer's log for what stopped its workers.",
			At:       time.Now(),
		}
	}
	return o
}
