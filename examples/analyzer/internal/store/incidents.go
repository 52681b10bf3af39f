package store

import (
	"database/sql"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// State says how far an incident's analysis has got.
type State string

// The states. An incident has a job while it is Waiting or Replaying.
const (
	Waiting   State = "waiting"   // nothing has been written about it yet
	Replaying State = "replaying" // it has a stand-in analysis, and waits for a model
	Analysed  State = "analysed"
	Skipped   State = "skipped" // it resolved before it was analysed
)

// Incident is a row of the incidents table, whose columns the schema explains.
type Incident struct {
	ID                     int64
	Group, Name, Scope     string
	Severity               alert.Severity
	State                  State
	Opened, Joined, Seen   time.Time
	Members, Told          int
	Resolved, ResolvedTold int
	Flaps, Omitted         int
	AnalysisID             int64
}

// Expiry is how long an incident counts as firing after a source last spoke of
// it. A resolve can be lost for good; Alertmanager repeats every 4 hours.
const Expiry = 24 * time.Hour

// Firing counts the members that have not resolved.
func (i *Incident) Firing() int { return i.Members - i.Resolved }

// Expired reports whether the incident has gone quiet without resolving.
func (i *Incident) Expired(now time.Time) bool { return i.Firing() > 0 && now.Sub(i.Seen) > Expiry }

const incidentColumns = `i.id, i.group_key, i.name, i.scope, i.severity, i.state, i.opened_at, i.joined_at, i.seen_at,
	i.members, i.told, i.resolved, i.resolved_told, i.flaps, i.omitted, i.analysis_id`

func incidentFields(i *Incident) []any {
	return []any{
		&i.ID, &i.Group, &i.Name, &i.Scope, &i.Severity, &i.State, when(&i.Opened), when(&i.Joined), when(&i.Seen),
		&i.Members, &i.Told, &i.Resolved, &i.ResolvedTold, &i.Flaps, &i.Omitted, &i.AnalysisID,
	}
}

// Incidents returns the incidents that have these IDs, in no order.
func (tx *Tx) Incidents(ids []int64) ([]Incident, error) {
	return allFor(tx, bulk[int64]{
		text: `SELECT ` + incidentColumns + ` FROM incidents i WHERE i.id IN ({{rows}})`,
		row:  `?`, values: itself[int64],
	}, ids, incidentFields)
}

// Incident returns an incident that is known to exist.
func (tx *Tx) Incident(id int64) (*Incident, error) {
	found, err := tx.Incidents([]int64{id})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, sql.ErrNoRows
	}
	return &found[0], nil
}

// LatestIncidents returns the latest incident of each of groups that has one.
func (tx *Tx) LatestIncidents(groups []string) ([]Incident, error) {
	return allFor(tx, bulk[string]{
		text: `SELECT ` + incidentColumns + ` FROM (VALUES {{rows}}) AS v CROSS JOIN incidents i WHERE i.id =
			(SELECT id FROM incidents WHERE group_key = v.column1 ORDER BY opened_at DESC, id DESC LIMIT 1)`,
		row: `(?)`, values: itself[string],
	}, groups, incidentFields)
}

// SaveIncidents writes incidents back, and gives an ID to each that has none.
func (tx *Tx) SaveIncidents(incidents ...*Incident) error {
	var fresh []*Incident
	for _, i := range incidents {
		if i.ID == 0 {
			fresh = append(fresh, i)
		}
	}
	if len(fresh) > 0 {
		var last int64
		err := one(tx, `UPDATE bookkeeping SET last_incident = last_incident + ? RETURNING last_incident`, []any{len(fresh)}, &last)
		if err != nil {
			return err
		}
		for n, i := range fresh {
			i.ID = last - int64(len(fresh)-1-n)
		}
	}
	return bulk[*Incident]{
		text: `INSERT INTO incidents (id, group_key, name, scope, severity, state, opened_at, joined_at, seen_at,
				members, told, resolved, resolved_told, flaps, omitted, analysis_id) VALUES {{rows}}
			ON CONFLICT (id) DO UPDATE SET state = excluded.state, joined_at = excluded.joined_at,
				seen_at = excluded.seen_at, members = excluded.members, told = excluded.told,
				resolved = excluded.resolved, resolved_told = excluded.resolved_told, flaps = excluded.flaps,
				omitted = excluded.omitted, analysis_id = excluded.analysis_id`,
		row: `(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		values: func(args []any, i *Incident) []any {
			return append(args, i.ID, i.Group, i.Name, i.Scope, string(i.Severity), string(i.State),
				i.Opened.UnixMilli(), i.Joined.UnixMilli(), i.Seen.UnixMilli(),
				i.Members, i.Told, i.Resolved, i.ResolvedTold, i.Flaps, i.Omitted, i.AnalysisID)
		},
	}.exec(tx, incidents)
}

// Decide records, for the incident's page, what was decided and why.
func (tx *Tx) Decide(incidentID int64, reason string) error {
	return tx.exec(`INSERT INTO decisions (incident_id, made_at, reason) VALUES (?, ?, ?)`, incidentID, tx.Now.UnixMilli(), storable(reason))
}

// Touch notes that a source has spoken of these incidents, to within a minute.
func (tx *Tx) Touch(ids []int64) error {
	return bulk[int64]{
		text:   `UPDATE incidents SET seen_at = v.column2 FROM (VALUES {{rows}}) AS v WHERE id = v.column1 AND seen_at < v.column2 - 60000`,
		row:    `(CAST(? AS BIGINT), CAST(? AS BIGINT))`,
		values: func(args []any, id int64) []any { return append(args, id, tx.Now.UnixMilli()) },
	}.exec(tx, ids)
}
