package triage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/rules"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/pipeline"
)

// setback records a job that no model answered. The first time, people are told
// at once with a stand-in analysis; the job runs again if the pipeline says so.
func (t *Triage) setback(ctx context.Context, r result) error {
	// A panic's stack is for the log.
	why, _, _ := strings.Cut(t.cfg.Redactor.Text(r.Err.Error()), "\n\n")
	why = fmt.Sprintf("%.300s", strings.ReplaceAll(why, "\n", "; "))
	o := outcome{task: r.Job, next: r.Next, wait: r.RetryAfter, crowded: r.Mode.Storm, refused: r.Outcome == pipeline.Refused}
	if !o.refused {
		t.cfg.Logger.Warn("an analysis failed", "incident", r.Job.job.Incident.ID, "error", r.Err)
		o.reason = "The analysis failed: " + why
	}
	if r.Job.job.Incident.State != store.Waiting {
		if r.Next == nil {
			o.reason = "No further attempt is made: " + why
		}
		return t.conclude(ctx, o)
	}

	caveat := "No model could analyse this: " + why + "."
	if errors.Is(r.Err, breaker.ErrOpen) {
		caveat = "No model was asked, since their recent calls have failed."
	}
	return t.standIn(ctx, o, caveat, r.Value.Usage)
}

// standIn tells people of an incident without a model, and says why.
func (t *Triage) standIn(ctx context.Context, o outcome, caveat string, spent incident.Usage) (err error) {
	if o.dossier == nil {
		if o.task, err = t.prepare(ctx, o.task); errors.Is(err, errResolved) {
			return t.conclude(ctx, outcome{task: o.task, resolved: true})
		} else if err != nil {
			return err
		}
	}
	if o.next != nil {
		caveat += " It is analysed again when a model can take it."
	}
	analysis := withoutModel(o.dossier, o.next != nil)
	analysis.Caveats, analysis.Usage = append(analysis.Caveats, caveat), spent
	o.analysis, o.reason = &analysis, fmt.Sprintf("The %s analyst stood in. %s", analysis.Analyst, caveat)
	return t.conclude(ctx, o)
}

// withoutModel returns the rules' analysis, or in an outage a model's last analysis of
// the same alert. That may be out of date, so the rules' finding goes with it.
func withoutModel(c *incident.Case, outage bool) incident.Analysis {
	current := rules.Analyze(*c, time.Now())
	if !outage || len(c.History.Analyses) == 0 {
		return current
	}
	last := c.History.Analyses[0]
	return incident.Analysis{
		Analyst: incident.Cache, Model: last.Model, Cause: last.Cause, NextStep: last.NextStep,
		Evidence: slices.Concat([]string{"Now, by the rules: " + current.Cause}, current.Evidence),
		Runbook:  current.Runbook,
		Caveats:  append(current.Caveats, "The cause and the next step date from "+last.At.UTC().Format("2006-01-02 15:04 UTC")+"."),
		At:       current.At,
	}
}
