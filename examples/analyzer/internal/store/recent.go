package store

import (
	"context"
	"time"
)

// Opening is the episode that opened an incident, and so held its cooldowns.
type Opening struct {
	Key, Group string
	At         time.Time
}

// Openings returns the openings since a given time, the newest first.
func (s *Store) Openings(ctx context.Context, since time.Time) ([]Opening, error) {
	return all(s.read(ctx), func(o *Opening) []any { return []any{&o.Key, &o.Group, when(&o.At)} },
		`SELECT e.alert_key, i.group_key, i.opened_at FROM incidents i CROSS JOIN episodes e
		WHERE i.opened_at > ? AND i.state <> 'skipped' AND e.incident_id = i.id AND e.position = 1
		ORDER BY i.opened_at DESC`, since.UnixMilli())
}

// Arrivals counts the new alerts of one second.
type Arrivals struct {
	At    time.Time
	Count int
}

// Arrivals returns the arrivals since a given time, the oldest first.
func (s *Store) Arrivals(ctx context.Context, since time.Time) ([]Arrivals, error) {
	return all(s.read(ctx), func(a *Arrivals) []any { return []any{when(&a.At), &a.Count} },
		`SELECT e.received_at / 1000 * 1000, COUNT(*) FROM incidents i CROSS JOIN episodes e
		WHERE i.joined_at > ? AND e.incident_id = i.id AND e.received_at > ? AND e.decision <> 'flapping'
		GROUP BY 1 ORDER BY 1`, since.UnixMilli(), since.UnixMilli())
}
