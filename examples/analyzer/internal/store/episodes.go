package store

import (
	"context"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// Decision says why an episode is in its incident.
type Decision string

// The decisions.
const (
	Opened   Decision = "opened"   // nothing on record covered it
	Grouped  Decision = "grouped"  // it came within its group's cooldown
	Flapping Decision = "flapping" // it fired again within its own cooldown
)

// Episode is a row of the episodes table. Lookups leave out Subject, Decision
// and Payload.
type Episode struct {
	ID                 int64 // grows with each episode
	IncidentID         int64
	Position           int
	StartsAt           time.Time // zero if the source did not say
	Key                string
	Fingerprint        string
	ProblemID          string
	Subject            string
	Decision           Decision
	Received, Resolved time.Time
	ResolvedPosition   int // set for ResolveEpisodes
	Payload            string
}

const episodeColumns = `e.id, e.incident_id, e.position, e.starts_at, e.alert_key, e.fingerprint, e.problem_id,
	e.received_at, e.resolved_at`

func episodeFields(e *Episode) []any {
	return []any{&e.ID, &e.IncidentID, &e.Position, when(&e.StartsAt), &e.Key, &e.Fingerprint, &e.ProblemID, when(&e.Received), when(&e.Resolved)}
}

// DatedEpisodes returns the stored episodes that have the StartsAt and Key of
// one of like.
func (tx *Tx) DatedEpisodes(like []*Episode) ([]Episode, error) {
	return allFor(tx, bulk[*Episode]{
		text: `SELECT ` + episodeColumns + ` FROM (VALUES {{rows}}) AS v CROSS JOIN episodes e
			WHERE e.starts_at = v.column1 AND e.alert_key = v.column2`,
		row:    `(CAST(? AS BIGINT), ?)`,
		values: func(args []any, e *Episode) []any { return append(args, e.StartsAt.UnixMilli(), e.Key) },
	}, like, episodeFields)
}

// UndatedEpisodes returns the firing episodes with no start that have one of keys.
func (tx *Tx) UndatedEpisodes(keys []string) ([]Episode, error) {
	return allFor(tx, bulk[string]{
		text: `SELECT ` + episodeColumns + ` FROM (VALUES {{rows}}) AS v CROSS JOIN episodes e
			WHERE e.starts_at IS NULL AND e.alert_key = v.column1 AND e.resolved_at IS NULL`,
		row: `(?)`, values: itself[string],
	}, keys, episodeFields)
}

// FiringEpisodes returns the firing episodes in the incidents of groups.
func (tx *Tx) FiringEpisodes(groups []string) ([]Episode, error) {
	return allFor(tx, bulk[string]{
		text: `SELECT ` + episodeColumns + ` FROM (VALUES {{rows}}) AS v CROSS JOIN incidents i CROSS JOIN episodes e
			WHERE i.group_key = v.column1 AND i.resolved < i.members AND e.incident_id = i.id AND e.resolved_at IS NULL`,
		row: `(?)`, values: itself[string],
	}, groups, episodeFields)
}

// HasMember reports whether an alert with this key has joined the incident.
func (tx *Tx) HasMember(incidentID int64, key string) (bool, error) {
	found, err := all(tx, only[int], `SELECT 1 FROM episodes WHERE incident_id = ? AND alert_key = ? LIMIT 1`, incidentID, key)
	return len(found) > 0, err
}

// AddEpisodes stores new episodes, as firing.
func (tx *Tx) AddEpisodes(episodes []*Episode) error {
	tx.activity.alerts += len(episodes)
	var now any = tx.Now.UnixMilli()
	return bulk[*Episode]{
		text: `INSERT INTO episodes (incident_id, position, starts_at, alert_key, fingerprint, problem_id, subject,
			decision, received_at, payload) VALUES {{rows}}`,
		row: `(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		values: func(args []any, e *Episode) []any {
			var start any
			if !e.StartsAt.IsZero() {
				start = e.StartsAt.UnixMilli()
			}
			return append(args, e.IncidentID, int64(e.Position), start, e.Key, e.Fingerprint, e.ProblemID, e.Subject,
				string(e.Decision), now, e.Payload)
		},
	}.exec(tx, episodes)
}

// ResolveEpisodes stores the ResolvedPosition of episodes.
func (tx *Tx) ResolveEpisodes(episodes []*Episode) error {
	return bulk[*Episode]{
		text: `UPDATE episodes SET resolved_position = v.column3, resolved_at = v.column4 FROM (VALUES {{rows}}) AS v
			WHERE episodes.incident_id = v.column1 AND episodes.position = v.column2`,
		row: `(CAST(? AS BIGINT), CAST(? AS BIGINT), CAST(? AS BIGINT), CAST(? AS BIGINT))`,
		values: func(args []any, e *Episode) []any {
			return append(args, e.IncidentID, e.Position, e.ResolvedPosition, tx.Now.UnixMilli())
		},
	}.exec(tx, episodes)
}

// Alerts returns up to limit of an incident's members that still fire.
func (s *Store) Alerts(ctx context.Context, incidentID int64, limit int) ([]alert.Alert, error) {
	return all(s.read(ctx), func(a *alert.Alert) []any { return []any{fromJSON(a)} },
		`SELECT payload FROM episodes WHERE incident_id = ? AND resolved_at IS NULL ORDER BY position LIMIT ?`, incidentID, limit)
}
