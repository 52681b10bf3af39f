package triage

import (
	"context"
	"slices"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/pipeline"
)

// admission is the transaction that takes in one batch of requests.
type admission struct {
	*Triage
	ctx context.Context
	tx  *store.Tx

	claimed   []pipeline.Ticket[task]
	jobs      []*store.Job
	digestDue bool
}

// run handles resolves last. The requests are concurrent, so any order is a
// true one, and in this one a resolve finds an episode of the same batch.
func (adm *admission) run(requests []*request) error {
	var firing, resolved []*arrival
	for _, r := range requests {
		firing, resolved = append(firing, r.firing...), append(resolved, r.resolved...)
	}
	fresh, err := adm.dropRepeats(firing)
	if err != nil {
		return err
	}
	if err := adm.place(fresh); err != nil {
		return err
	}
	return adm.resolve(resolved)
}

// episodeID identifies a dated episode, or all the undated ones of a fingerprint.
type episodeID struct {
	key   string
	start int64
}

func idOf(e *store.Episode) episodeID {
	if e.StartsAt.IsZero() {
		return episodeID{key: e.Fingerprint}
	}
	return episodeID{e.Key, e.StartsAt.UnixMilli()}
}

// variants returns the alerts that a stands for. One with no start stands for its
// fingerprint at any severity: a Checkmk problem moves between them, and its
// recovery has none.
func (a *arrival) variants() []alert.Alert {
	if !a.StartsAt.IsZero() {
		return []alert.Alert{*a.alert}
	}
	var all []alert.Alert
	for _, severity := range alert.Severities() {
		all = append(all, *a.alert)
		all[len(all)-1].Severity = severity
	}
	return all
}

// lookUp returns the latest stored episode for the ID of each of arrivals. Of
// undated ones, it sees only those that still fire.
func (adm *admission) lookUp(arrivals []*arrival) (map[episodeID]*store.Episode, error) {
	dated := make([]*store.Episode, 0, len(arrivals))
	var undated set[string]
	for _, a := range arrivals {
		if !a.StartsAt.IsZero() {
			dated = append(dated, &a.Episode)
			continue
		}
		for _, like := range a.variants() {
			undated.add(like.Key())
		}
	}
	withDate, err := adm.tx.DatedEpisodes(dated)
	if err != nil {
		return nil, err
	}
	withNone, err := adm.tx.UndatedEpisodes(undated.items)
	found, latest := slices.Concat(withDate, withNone), make(map[episodeID]*store.Episode, len(arrivals))
	for n := range found {
		if e, id := &found[n], idOf(&found[n]); latest[id] == nil || latest[id].ID < e.ID {
			latest[id] = e
		}
	}
	return latest, err
}

// dropRepeats returns the arrivals that are new episodes. A repeat only shows
// that its incident is still alive.
func (adm *admission) dropRepeats(firing []*arrival) (fresh []*arrival, err error) {
	known, err := adm.lookUp(firing)
	if err != nil {
		return nil, err
	}
	full := adm.cfg.MaxPending > 0 && adm.backlog.Load() >= int64(adm.cfg.MaxPending)
	var alive set[int64]
	for _, a := range firing {
		switch id := idOf(&a.Episode); {
		case adm.repeats(a, known[id]):
			a.request.receipt.Repeats++
			if known[id].IncidentID != 0 { // It is not of this batch.
				alive.add(known[id].IncidentID)
			}
		case full:
			a.request.refused = true
		default:
			a.request.receipt.New++
			a.Received, known[id] = adm.tx.Now, &a.Episode
			fresh = append(fresh, a)
		}
	}
	return fresh, adm.tx.Touch(alive.items)
}

// overtaken is how long after its resolve a firing alert is taken for a copy that
// was slow to arrive. Later, it fires again: Alertmanager resolves the alerts of
// a Prometheus that is cut off, and they come back with the start that they had.
const overtaken = 30 * time.Second

// repeats reports whether a is e again, where e is the latest with its ID.
func (adm *admission) repeats(a *arrival, e *store.Episode) bool {
	switch {
	case e == nil || e.Key != a.Key || a.alert.Test:
		return false
	case !a.StartsAt.IsZero():
		return e.Resolved.IsZero() || adm.tx.Now.Sub(e.Resolved) < overtaken
	case a.ProblemID != "" && e.ProblemID != "":
		return a.ProblemID == e.ProblemID
	default: // The resolve of e may have been lost.
		return adm.tx.Now.Sub(e.Received) < store.Expiry
	}
}
