package triage

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/pipeline"
)

// outcome is what a worker has to record about one attempt at a job.
type outcome struct {
	task
	resolved bool               // nothing was left to analyse
	analysis *incident.Analysis // what people are to be told, if anything
	crowded  bool               // it ran in a storm, or behind a backlog
	refused  bool               // no model was asked
	reason   string             // for the incident's page

	next *pipeline.Ticket[task] // set if the job runs again
	wait time.Duration
}

// conclude ends a job's lease, and commits its outcome in the same step.
func (t *Triage) conclude(ctx context.Context, o outcome) error {
	var recorded bool
	_, err := retry.Do(ctx, t.patience, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, t.cfg.Store.Write(ctx, func(tx *store.Tx) error {
			i, err := tx.Dequeue(o.job)
			if recorded = i != nil; !recorded {
				return err
			}
			return t.record(tx, i, o)
		})
	})
	if err != nil || !recorded {
		return err
	}
	if o.analysis != nil {
		t.metrics.analyses.WithLabelValues(string(o.analysis.Analyst)).Inc()
		t.cfg.OnNotify()
	}
	if o.resolved {
		t.digestsDue.ring()
	}
	return nil
}

func (t *Triage) record(tx *store.Tx, i *store.Incident, o outcome) error {
	replay, again := i.State == store.Replaying, &store.Job{Incident: i}
	switch {
	case o.resolved && i.Firing() > 0: // It has gained a member meanwhile.
		again.Ticket = o.job.Ticket
	case o.resolved && replay:
		i.State, o.reason = store.Analysed, "Not analysed again: every alert has resolved."
	case o.resolved: // The notification of the resolves names them all.
		i.State, i.Told, o.reason = store.Skipped, i.Members, "Not analysed: every alert had resolved."
	case o.next != nil:
		ticket, err := json.Marshal(o.next)
		if err != nil {
			return err
		}
		if again.Ticket = string(ticket); o.analysis != nil {
			i.State = store.Replaying
		}
	default:
		i.State = store.Analysed
	}
	if again.Ticket != "" {
		if err := tx.Enqueue(o.wait, again); err != nil {
			return err
		}
	}

	if o.analysis != nil {
		how, err := t.announce(tx, i, &o, replay)
		if err != nil {
			return err
		}
		o.reason += " " + how
	}
	if o.reason != "" {
		if err := tx.Decide(i.ID, o.reason); err != nil {
			return err
		}
	}
	return tx.SaveIncidents(i)
}

// announce stores an analysis and sends it, or holds it for a digest. It says which.
func (t *Triage) announce(tx *store.Tx, i *store.Incident, o *outcome, replay bool) (string, error) {
	var evidence incident.Evidence
	if o.dossier != nil {
		evidence = o.dossier.Evidence
	}
	if err := tx.AddAnalysis(i, o.analysis, &evidence); err != nil {
		return "", err
	}
	entry, err := t.route(tx, i, o, replay)
	if err != nil {
		return "", err
	}
	if entry.Wait > 0 {
		return fmt.Sprintf("Held for the %s digest, for %s at most.", entry.Digest, entry.Wait), tx.AddEntries(entry)
	}
	everyone := store.Mention{Incident: i, First: 1, Last: min(i.Members, store.MaxAlerts)}
	return "Sent at once.", t.tell(tx, []store.Mention{everyone}, false, func(reports []incident.Report) notice.Notification {
		return notice.Analysis(reports[0])
	})
}

// firstFew is how many notifications of an interval go at once when many may follow:
// in a storm, when an outage's jobs are replayed, and when incidents end.
const firstFew = 3

// route returns the digest for an analysis. With no wait, it goes alone instead.
func (t *Triage) route(tx *store.Tx, i *store.Incident, o *outcome, replay bool) (store.Entry, error) {
	critical, storm := i.Severity == alert.Critical, o.crowded || o.Storm
	entry := store.Entry{Digest: incident.StormDigest, Incident: i, Wait: t.cfg.StormInterval}
	switch {
	case o.Test, critical && !storm && !replay:
		return store.Entry{}, nil
	case replay:
		entry.Digest = incident.ReplayDigest
	case o.refused && critical: // The breaker outranks the storm, but a critical does not wait longer for it.
		entry.Digest = incident.BreakerDigest
	case o.refused && (t.cfg.BreakerInterval > 0 || !storm):
		return store.Entry{Digest: incident.BreakerDigest, Incident: i, Wait: t.cfg.BreakerInterval}, nil
	case !storm:
		return store.Entry{}, nil
	}
	if !critical && storm {
		return entry, nil
	}
	sent, err := tx.Sent(notice.KindAnalysis, critical, t.cfg.StormInterval, firstFew)
	if sent < firstFew {
		entry.Wait = 0
	}
	return entry, err
}
