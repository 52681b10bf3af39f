package triage

import (
	"maps"
	"slices"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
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
	sent, err := adm.tx.Sent(notice.KindResolved, false, adm.cfg.StormInterval, firstFew)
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
		if i.Firing() == 0 && i.Flaps == 0 && sent < firstFew && !adm.cfg.Storm.Active() {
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

// endedBy returns, once each, the firing episodes that arrivals resolve. A resolve
// also ends its alert's earlier episodes, whose own resolves will never come.
func (adm *admission) endedBy(arrivals []*arrival) (ended []*store.Episode, err error) {
	var groups set[string]
	resolves := map[string][]*arrival{}
	for _, a := range arrivals {
		for _, like := range a.variants() {
			groups.add(adm.groupOf(&like))
			resolves[like.Key()] = append(resolves[like.Key()], a)
		}
	}
	firing, err := adm.tx.FiringEpisodes(groups.items)
	if err != nil {
		return nil, err
	}
	// These are found even if a setting has changed their group since they fired.
	exact, err := adm.lookUp(arrivals)
	candidates := slices.Collect(maps.Values(exact))
	for n := range firing {
		candidates = append(candidates, &firing[n])
	}
	seen := map[int64]bool{}
	for _, e := range candidates {
		ends := func(a *arrival) bool { return a.StartsAt.IsZero() || !e.StartsAt.After(a.StartsAt) }
		if e.Resolved.IsZero() && !seen[e.ID] && slices.ContainsFunc(resolves[e.Key], ends) {
			seen[e.ID], ended = true, append(ended, e)
		}
	}
	return ended, err
}
