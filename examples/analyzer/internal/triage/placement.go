package triage

import (
	"encoding/json"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/pipeline"
)

// place admits new episodes through the pipeline, and stores each in the
// incident that it opens or joins.
func (adm *admission) place(fresh []*arrival) error {
	if len(fresh) == 0 {
		return nil
	}
	latest, err := adm.latestIncidents(fresh)
	if err != nil {
		return err
	}
	tickets, verdicts := adm.admit(fresh)

	var changed set[*store.Incident]
	homes := make([]*store.Incident, len(fresh))
	for n, a := range fresh {
		i := latest[a.group]
		if a.Decision, err = adm.decide(a, verdicts[n], i); err != nil {
			return err
		}
		if a.Decision == store.Opened {
			if i, err = adm.openIncident(a, tickets[n]); err != nil {
				return err
			}
			latest[a.group] = i
		}
		if a.Decision == store.Flapping {
			i.Flaps++
		}
		i.Members++
		i.Joined, i.Seen, i.Omitted = adm.tx.Now, adm.tx.Now, max(i.Omitted, a.alert.Omitted)
		a.Position, homes[n] = i.Members, i
		changed.add(i)
	}
	if err := adm.tx.SaveIncidents(changed.items...); err != nil {
		return err
	}

	episodes := make([]*store.Episode, len(fresh))
	for n, a := range fresh {
		a.IncidentID, episodes[n] = homes[n].ID, &a.Episode
	}
	if err := adm.tx.AddEpisodes(episodes); err != nil {
		return err
	}
	if err := adm.tx.Enqueue(0, adm.jobs...); err != nil {
		return err
	}
	return adm.holdLatecomers(changed.items)
}

func (adm *admission) latestIncidents(fresh []*arrival) (map[string]*store.Incident, error) {
	var groups set[string]
	for _, a := range fresh {
		groups.add(a.group)
	}
	found, err := adm.tx.LatestIncidents(groups.items)
	latest := make(map[string]*store.Incident, len(groups.items))
	for n := range found {
		latest[found[n].Group] = &found[n]
	}
	return latest, err
}

func (adm *admission) admit(fresh []*arrival) ([]pipeline.Ticket[task], []cooldown.Verdict) {
	tasks := make([]task, len(fresh))
	for n, a := range fresh {
		if tasks[n] = (task{Key: a.Key, Group: a.group}); a.alert.Test {
			tasks[n] = task{Test: true}
		}
	}
	tickets, verdicts := adm.runner.AdmitAll(adm.ctx, tasks)
	for n, verdict := range verdicts {
		if verdict == cooldown.Accepted {
			adm.claimed = append(adm.claimed, tickets[n])
		}
	}
	return tickets, verdicts
}

// decide holds the cooldowns' verdict against the group's latest incident. The
// record has the last word both ways: a claim may have outlived its incident,
// and cooldowns that are cut off from Redis know only this replica's claims.
func (adm *admission) decide(a *arrival, verdict cooldown.Verdict, i *store.Incident) (store.Decision, error) {
	if i == nil || i.State == store.Skipped || a.alert.Test {
		return store.Opened, nil
	}
	now := adm.tx.Now
	live := i.State != store.Analysed || now.Sub(i.Joined) <= max(adm.cfg.Cooldown, adm.cfg.GroupCooldown)
	switch age := now.Sub(i.Opened); {
	case verdict == cooldown.FingerprintCooling && live:
		return store.Flapping, nil
	case verdict == cooldown.GroupCooling && live, age < adm.cfg.GroupCooldown:
		return store.Grouped, nil
	case age < adm.cfg.Cooldown:
		// Only the member that opened the incident has a cooldown of its own.
		if member, err := adm.tx.HasMember(i.ID, a.Key); member || err != nil {
			return store.Flapping, err
		}
	}
	return store.Opened, nil
}

func (adm *admission) openIncident(a *arrival, ticket pipeline.Ticket[task]) (*store.Incident, error) {
	i := &store.Incident{
		Group: a.group, Name: a.alert.Name, Scope: a.scope, Severity: a.alert.Severity,
		State: store.Waiting, Opened: adm.tx.Now,
	}
	ticket.Job.Storm = adm.cfg.Storm.Active()
	text, err := json.Marshal(ticket)
	adm.jobs = append(adm.jobs, &store.Job{Incident: i, Ticket: string(text)})
	return i, err
}

// holdLatecomers puts in the next digest each incident that has grown since
// people were told of it. Any other is yet to be told with all its members.
func (adm *admission) holdLatecomers(grown []*store.Incident) error {
	var entries []store.Entry
	for _, i := range grown {
		if i.Told > 0 {
			entries = append(entries, store.Entry{Digest: incident.SuppressedDigest, Incident: i, Wait: adm.cfg.StormInterval})
		}
	}
	return adm.tx.AddEntries(entries...)
}

// set is distinct items in the order in which they were first added.
type set[T comparable] struct {
	items []T
	has   map[T]bool
}

func (s *set[T]) add(item T) {
	if s.has == nil {
		s.has = map[T]bool{}
	}
	if !s.has[item] {
		s.has[item] = true
		s.items = append(s.items, item)
	}
}
