package triage

import (
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// resolve ends the episodes that arrivals speak of, and arranges the follow-up.
// A resolve of something that was never seen to fire changes nothing.
func (adm *admission) resolve(arrivals []*arrival) error {
	if len(arrivals) == 0 {
		return nil
	}
	ended, err := adm.endedBy(arrivals)
	if err != nil {
		return err
	}
	members := map[int64][]*store.Episode{}
	var ids set[int64]
	for _, e := range ended {
		ids.add(e.IncidentID)
		members[e.IncidentID] = append(members[e.IncidentID], e)
	}
	incidents, err := adm.tx.Incidents(ids.items)
	if err != nil {
		return err
	}
	changed := make([]*store.Incident, len(incidents))
	entries := make([]store.Entry, len(incidents))
	for n := range incidents {
		i := &incidents[n]
		for _, e := range members[i.ID] {
			i.Resolved++
			e.ResolvedPosition = i.Resolved
		}
		i.Seen = adm.tx.Now
		changed[n], entries[n] = i, store.Entry{Digest: incident.ResolvedDigest, Incident: i, Wait: adm.cfg.StormInterval}
		// The end of an incident is news. A part of it, or one of many, can wait.
		if i.Firing() == 0 && i.Flaps == 0 && !adm.cfg.Storm.Active() {
			entries[n].Wait, adm.digestDue = 0, true
		}
	}
	if err := adm.tx.ResolveEpisodes(ended); err != nil {
		return err
	}
	if err := adm.tx.SaveIncidents(changed...); err != nil {
		return err
	}
	return adm.tx.AddEntries(entries...)
}

// endedBy returns, once each, the firing episodes that arrivals resolve.
func (adm *admission) endedBy(arrivals []*arrival) ([]*store.Episode, error) {
	known, err := adm.lookUp(arrivals)
	if err != nil {
		return nil, err
	}
	var matches []store.Episode
	var inexact []*arrival
	for _, a := range arrivals {
		if exact := known[idOf(&a.Episode)]; len(exact) > 0 && !a.StartsAt.IsZero() {
			matches = append(matches, exact...)
		} else {
			inexact = append(inexact, a)
		}
	}
	more, err := adm.matchByFingerprint(inexact)

	type member struct {
		incident int64
		position int
	}
	var ended []*store.Episode
	seen := map[member]bool{}
	for _, e := range append(matches, more...) {
		if m := (member{e.IncidentID, e.Position}); e.ResolvedPosition == 0 && !seen[m] {
			seen[m] = true
			ended = append(ended, &e)
		}
	}
	return ended, err
}

// matchByFingerprint serves the resolves that name no known episode, such as a
// Checkmk recovery, which has neither a start nor the problem's severity. Each
// ends the episodes of its fingerprint, except those that began after it.
func (adm *admission) matchByFingerprint(arrivals []*arrival) (matches []store.Episode, err error) {
	var groups set[string]
	resolves := map[string]*arrival{}
	for _, a := range arrivals {
		like := *a.alert
		for _, like.Severity = range alert.Severities() {
			groups.add(adm.groupOf(&like))
			resolves[like.Key()] = a
		}
	}
	firing, err := adm.tx.FiringEpisodes(groups.items)
	for _, e := range firing {
		if a := resolves[e.Key]; a != nil && (a.StartsAt.IsZero() || !e.StartsAt.After(a.StartsAt)) {
			matches = append(matches, e)
		}
	}
	return matches, err
}
