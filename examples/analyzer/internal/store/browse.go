package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// Filter selects a page of incidents.
type Filter struct {
	// Search holds words that must all occur, in any letter case, in the
	// severity, name, scope, subject or fingerprint of one member.
	Search string
	// Firing leaves out resolved and expired incidents. A search ignores it.
	Firing bool
	// Before is the Next of the page before, or 0 for the first page.
	Before int64
	Limit  int
}

// Listing is a page of incidents, the newest first.
type Listing struct {
	Incidents []Summary
	// Next is 0 on the last page. A search that has done its share of work for
	// one page sets it even if the page is not full.
	Next int64
}

// Summary is an incident as a list shows it.
type Summary struct {
	Incident
	Subject  string             // its first member's
	Analysis *incident.Analysis // the latest, or nil
	// Delivery is the least advanced state that its latest notification has in
	// any channel. It is empty if there is no notification.
	Delivery DeliveryState
}

// someFiring selects up to a number of the incidents that have fired since a
// time. It does not read the expired ones, of which there may be many.
const someFiring = `SELECT id FROM incidents WHERE resolved < members AND seen_at >= ? ORDER BY seen_at DESC LIMIT ?`

// Browse returns a page of incidents.
func (s *Store) Browse(ctx context.Context, f Filter) (list Listing, err error) {
	q, before := s.read(ctx), cmp.Or(f.Before, math.MaxInt64)
	var ids []int64
	switch words := searchWords(f.Search); {
	case len(words) > 0:
		ids, list.Next, err = s.searchIncidents(ctx, words, before, f.Limit+1)
	case f.Firing:
		ids, err = firing(q, before, f.Limit+1)
	default:
		ids, err = all(q, only[int64], `SELECT id FROM incidents WHERE id < ? ORDER BY id DESC LIMIT ?`, before, f.Limit+1)
	}
	if err != nil {
		return list, err
	}
	if len(ids) > f.Limit {
		ids, list.Next = ids[:f.Limit], ids[f.Limit-1]
	}
	list.Incidents, err = summaries(q, ids)
	return list, err
}

// firing returns the highest IDs below before of the incidents that fire. A few
// are sorted. Where there are many, a walk down the IDs soon has enough.
func firing(q querier, before int64, limit int) ([]int64, error) {
	since := time.Now().Add(-Expiry).UnixMilli()
	ids, err := all(q, only[int64], `SELECT id FROM (`+someFiring+`) AS f ORDER BY id DESC`, since, MaxTally)
	if len(ids) < MaxTally {
		return slices.DeleteFunc(ids, func(id int64) bool { return id >= before }), err
	}
	// The sum keeps the database from using the other index.
	return all(q, only[int64], `SELECT id FROM incidents WHERE resolved < members AND seen_at + 0 >= ? AND id < ? ORDER BY id DESC LIMIT ?`,
		since, before, limit)
}

// summaries returns those of the incidents that exist, the newest first.
func summaries(q querier, ids []int64) ([]Summary, error) {
	found, err := allFor(q, bulk[int64]{
		text: `SELECT ` + incidentColumns + `,
			COALESCE((SELECT subject FROM episodes WHERE incident_id = i.id AND position = 1), ''),
			(SELECT body FROM analyses WHERE id = i.analysis_id),
			COALESCE((SELECT state FROM deliveries
				WHERE notification_id = (SELECT MAX(notification_id) FROM mentions WHERE incident_id = i.id)
				ORDER BY state <> 'dead', state <> 'pending' LIMIT 1), '')
			FROM incidents i WHERE i.id IN ({{rows}})`,
		row: `?`, values: itself[int64],
	}, ids, func(s *Summary) []any {
		return append(incidentFields(&s.Incident), &s.Subject, fromJSON(&s.Analysis), &s.Delivery)
	})
	slices.SortFunc(found, func(a, b Summary) int { return cmp.Compare(b.ID, a.ID) })
	return found, err
}

// MaxTally is where the counts in a Tally stop.
const MaxTally = 1000

// Tally counts what may need a person.
type Tally struct{ Firing, DeadLetters int }

// Tally counts the incidents that fire and the notifications that are dead in
// some channel.
func (s *Store) Tally(ctx context.Context) (t Tally, err error) {
	err = one(s.read(ctx), `SELECT
		(SELECT COUNT(*) FROM (`+someFiring+`) AS f),
		(SELECT COUNT(*) FROM (SELECT DISTINCT notification_id FROM deliveries WHERE state = 'dead' LIMIT ?) AS d)`,
		[]any{time.Now().Add(-Expiry).UnixMilli(), MaxTally, MaxTally}, &t.Firing, &t.DeadLetters)
	return t, err
}

// Activity counts what came in and went out during a period.
type Activity struct {
	Start                           time.Time
	Alerts, Analyses, Notifications int64
}

// Activity returns n periods of whole minutes, the oldest first. The last one
// holds end.
func (s *Store) Activity(ctx context.Context, end time.Time, period time.Duration, n int) ([]Activity, error) {
	first := end.Truncate(period).Add(-time.Duration(n-1) * period)
	minutes, err := all(s.read(ctx), func(a *Activity) []any { return []any{when(&a.Start), &a.Alerts, &a.Analyses, &a.Notifications} },
		`SELECT minute * 60000, alerts, analyses, notifications FROM activity WHERE minute BETWEEN ? AND ?`, first.Unix()/60, end.Unix()/60)
	periods := make([]Activity, n)
	for i := range periods {
		periods[i].Start = first.Add(time.Duration(i) * period).UTC()
	}
	for _, m := range minutes {
		p := &periods[m.Start.Sub(first)/period]
		p.Alerts += m.Alerts
		p.Analyses += m.Analyses
		p.Notifications += m.Notifications
	}
	return periods, err
}
