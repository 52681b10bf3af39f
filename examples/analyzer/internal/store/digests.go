package store

import (
	"context"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// Entry puts an incident in a digest, which then goes out within Wait.
type Entry struct {
	Digest   incident.Digest
	Incident *Incident
	Wait     time.Duration
}

// AddEntries adds entries, no two for the same digest and incident.
func (tx *Tx) AddEntries(entries ...Entry) error {
	return bulk[Entry]{
		text: `INSERT INTO digest_entries (digest, incident_id, due_at) VALUES {{rows}} ON CONFLICT (digest, incident_id)
			DO UPDATE SET due_at = excluded.due_at WHERE excluded.due_at < digest_entries.due_at`,
		row: `(?, ?, ?)`,
		values: func(args []any, e Entry) []any {
			return append(args, string(e.Digest), e.Incident.ID, tx.Now.Add(e.Wait).UnixMilli())
		},
	}.exec(tx, entries)
}

// A resolve waits until people have heard that the incident fired.
const readyEntries = `FROM digest_entries d CROSS JOIN incidents i
	WHERE i.id = d.incident_id AND (d.digest <> 'resolved' OR i.told > 0)`

func dueDigests(q querier, by time.Time) ([]incident.Digest, error) {
	return all(q, only[incident.Digest], `SELECT d.digest `+readyEntries+` AND d.due_at <= ?
		GROUP BY d.digest ORDER BY d.digest = 'resolved'`, by.UnixMilli())
}

// DueDigests returns the digests that must go out by a given time, the
// resolves last.
func (s *Store) DueDigests(ctx context.Context, by time.Time) ([]incident.Digest, error) {
	return dueDigests(s.read(ctx), by)
}

// DueDigests is [Store.DueDigests] at a moment when no replica can send one.
func (tx *Tx) DueDigests(by time.Time) ([]incident.Digest, error) { return dueDigests(tx, by) }

// Entries returns up to limit of the incidents that wait for a digest, the
// critical ones first.
func (tx *Tx) Entries(digest incident.Digest, limit int) ([]Incident, error) {
	return all(tx, incidentFields, `SELECT `+incidentColumns+` `+readyEntries+` AND d.digest = ?
		ORDER BY i.severity <> 'critical', i.id LIMIT ?`, string(digest), limit)
}

// RemoveEntries takes incidents out of a digest. The rest are then due at once.
func (tx *Tx) RemoveEntries(digest incident.Digest, incidents []*Incident) error {
	err := bulk[*Incident]{
		text:   `DELETE FROM digest_entries WHERE (digest, incident_id) IN (SELECT column1, column2 FROM (VALUES {{rows}}) AS v)`,
		row:    `(?, CAST(? AS BIGINT))`,
		values: func(args []any, i *Incident) []any { return append(args, string(digest), i.ID) },
	}.exec(tx, incidents)
	if err != nil {
		return err
	}
	return tx.exec(`UPDATE digest_entries SET due_at = ? WHERE digest = ?
		AND EXISTS (SELECT 1 FROM incidents WHERE id = incident_id AND (digest <> 'resolved' OR told > 0))`,
		tx.Now.UnixMilli(), string(digest))
}
