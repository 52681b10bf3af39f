package store

import (
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

// Mention is the members of an incident that one notification names: those
// from First to Last, in the order in which they joined or else resolved.
type Mention struct {
	Incident    *Incident
	First, Last int
}

// Reports returns a report, less its Link and Update, for each of mentions.
// Each must be of a different incident.
func (tx *Tx) Reports(mentions []Mention, resolves bool) ([]incident.Report, error) {
	position := `e.position`
	if resolves {
		position = `e.resolved_position`
	}
	type member struct {
		incidentID int64
		incident.Member
	}
	members, err := allFor(tx, bulk[Mention]{
		text: `SELECT e.incident_id, e.fingerprint, e.subject, e.resolved_at IS NOT NULL, e.decision = 'flapping'
			FROM (VALUES {{rows}}) AS v CROSS JOIN episodes e
			WHERE e.incident_id = v.column1 AND ` + position + ` BETWEEN v.column2 AND v.column3 ORDER BY e.id`,
		row:    `(CAST(? AS BIGINT), CAST(? AS BIGINT), CAST(? AS BIGINT))`,
		values: func(args []any, m Mention) []any { return append(args, m.Incident.ID, m.First, m.Last) },
	}, mentions, func(m *member) []any {
		return []any{&m.incidentID, &m.Fingerprint, &m.Subject, &m.Resolved, &m.Flapping}
	})
	if err != nil {
		return nil, err
	}
	type written struct {
		incidentID int64
		incident.Analysis
	}
	analyses, err := allFor(tx, bulk[Mention]{
		text:   `SELECT incident_id, body FROM analyses WHERE id IN ({{rows}})`,
		row:    `?`,
		values: func(args []any, m Mention) []any { return append(args, m.Incident.AnalysisID) },
	}, mentions, func(w *written) []any { return []any{&w.incidentID, fromJSON(&w.Analysis)} })
	if err != nil {
		return nil, err
	}

	reports := make([]incident.Report, len(mentions))
	of := make(map[int64]*incident.Report, len(mentions))
	for n, m := range mentions {
		i := m.Incident
		reports[n] = incident.Report{
			Name: i.Name, Scope: i.Scope, Severity: i.Severity, Opened: i.Opened,
			Members: i.Members, Firing: i.Firing(), Omitted: i.Omitted,
		}
		of[i.ID] = &reports[n]
	}
	for _, m := range members {
		of[m.incidentID].Alerts = append(of[m.incidentID].Alerts, m.Member)
	}
	for n := range analyses {
		of[analyses[n].incidentID].Analysis = &analyses[n].Analysis
	}
	return reports, nil
}

// Notify puts a notification in the outbox of each channel.
func (tx *Tx) Notify(n *notice.Notification, mentions []Mention) error {
	body, err := Encode(n)
	if err != nil {
		return err
	}
	var id int64
	err = one(tx, `INSERT INTO notifications (public_id, kind, severity, title, alerts, created_at, body)
		VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id`,
		[]any{n.ID, string(n.Kind), string(n.Severity), n.Title, len(n.Alerts), tx.Now.UnixMilli(), body}, &id)
	if err != nil {
		return err
	}
	tx.activity.notifications++
	err = bulk[Mention]{
		text:   `INSERT INTO mentions (incident_id, notification_id, first_position, last_position) VALUES {{rows}}`,
		row:    `(?, ?, ?, ?)`,
		values: func(args []any, m Mention) []any { return append(args, m.Incident.ID, id, m.First, m.Last) },
	}.exec(tx, mentions)
	if err != nil {
		return err
	}
	return tx.addDeliveries(id)
}

// Sent counts, up to limit, the notifications of a kind within the given time.
// With criticals set, it counts only critical ones.
func (tx *Tx) Sent(kind notice.Kind, criticals bool, within time.Duration, limit int) (int, error) {
	query := `SELECT 1 FROM notifications WHERE created_at > ? AND kind = ?`
	if criticals {
		query += ` AND severity = 'critical'`
	}
	found, err := all(tx, only[int], query+` LIMIT ?`, tx.Now.Add(-within).UnixMilli(), string(kind), limit)
	return len(found), err
}
