package triage

import (
	"context"
	"maps"
	"slices"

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

// episodeID identifies a dated episode, or all undated ones of one alert.
type episodeID struct {
	key   string
	start int64
}

func idOf(e *store.Episode) episodeID { return episodeID{e.Key, e.StartsAt.UnixMilli()} }

// lookUp returns the stored episodes that have the IDs of arrivals.
func (adm *admission) lookUp(arrivals []*arrival) (map[episodeID][]store.Episode, error) {
	var dated []*store.Episode
	var undated []string
	asked := make(map[episodeID]struct{}, len(arrivals))
	for _, a := range arrivals {
		before := len(asked)
		if asked[idOf(&a.Episode)] = struct{}{}; len(asked) == before {
			continue
		}
		if a.StartsAt.IsZero() {
			undated = append(undated, a.Key)
		} else {
			dated = append(dated, &a.Episode)
		}
	}
	withDate, err := adm.tx.DatedEpisodes(dated)
	if err != nil {
		return nil, err
	}
	withNone, err := adm.tx.UndatedEpisodes(undated)
	found := make(map[episodeID][]store.Episode, len(arrivals))
	for _, e := range slices.Concat(withDate, withNone) {
		found[idOf(&e)] = append(found[idOf(&e)], e)
	}
	return found, err
}

// dropRepeats returns the arrivals that are new episodes. A repeat only shows
// that its incident is still alive.
func (adm *admission) dropRepeats(firing []*arrival) (fresh []*arrival, err error) {
	known, err := adm.lookUp(firing)
	if err != nil {
		return nil, err
	}
	full := adm.cfg.MaxPending > 0 && adm.backlog.Load() >= int64(adm.cfg.MaxPending)
	alive := map[int64]struct{}{}
	for _, a := range firing {
		id := idOf(&a.Episode)
		n := slices.IndexFunc(known[id], func(e store.Episode) bool { return adm.repeats(a, &e) })
		switch {
		case n >= 0:
			a.request.receipt.Repeats++
			alive[known[id][n].IncidentID] = struct{}{}
		case full:
			a.request.refused = true
		default:
			a.request.receipt.New++
			a.Received = adm.tx.Now
			known[id] = append(known[id], a.Episode)
			fresh = append(fresh, a)
		}
	}
	delete(alive, 0) // repeats within the batch
	return fresh, adm.tx.Touch(slices.Collect(maps.Keys(alive)))
}

// repeats reports whether a is e again, given that they have the same ID.
func (adm *admission) repeats(a *arrival, e *store.Episode) bool {
	switch {
	case a.alert.Test:
		return false
	case !a.StartsAt.IsZero():
		return true
	case a.ProblemID != "" && e.ProblemID != "":
		return a.ProblemID == e.ProblemID
	default: // The resolve of e may have been lost.
		return adm.tx.Now.Sub(e.Received) < store.Expiry
	}
}
