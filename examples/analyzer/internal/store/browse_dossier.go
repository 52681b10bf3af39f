package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// Dossier is what is on record about one incident. Its lists have the newest
// first, apart from Page.
type Dossier struct {
	Summary
	Analyses      []Finding
	Decisions     []Ruling
	Notifications []Notification
	// Abridged is set if older analyses, decisions or notifications were left
	// out. The notifications that first named the members in Page never are.
	Abridged bool

	// JobDue is when its analysis may start, and zero if it awaits none.
	JobDue time.Time
	// Digests are the ones that it waits for.
	Digests []Wait

	// Page is some of the members, in the order in which they joined. Next is 0
	// if they are the last.
	Page []Member
	Next int64
}

// Finding is an analysis with the evidence that its analyst saw.
type Finding struct {
	incident.Analysis
	Seen incident.Evidence `json:"seen"`
}

// Ruling is a row of the decisions table.
type Ruling struct {
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
}

// Wait says when a digest goes out at the latest.
type Wait struct {
	Digest incident.Digest `json:"digest"`
	Due    time.Time       `json:"due_at"`
}

// Member is an episode as its incident's page shows it.
type Member struct {
	Position int64       `json:"position"`
	Alert    alert.Alert `json:"alert"`
	Subject  string      `json:"subject"`
	Decision Decision    `json:"decision"`
	Received time.Time   `json:"received_at"`
	Resolved time.Time   `json:"resolved_at,omitzero"`
	// NamedIn is the ID of the first notification that named it, or 0.
	NamedIn int64 `json:"named_in,omitempty"`

	resolvedPosition int64
}

// MemberFilter selects a page of an incident's members.
type MemberFilter struct {
	Search string // as in Filter
	After  int64  // the Next of the page before, or 0 for the first page
	Limit  int
}

// A dossier holds this many of each.
const (
	maxFindings      = 5
	maxRulings       = 100
	maxNotifications = 30
)

// Dossier returns nil if there is no such incident.
func (s *Store) Dossier(ctx context.Context, id int64, f MemberFilter) (*Dossier, error) {
	q := s.read(ctx)
	found, err := summaries(q, []int64{id})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	d := &Dossier{Summary: found[0]}
	positions, err := s.searchMembers(ctx, &d.Incident, searchWords(f.Search), f.After, f.Limit+1)
	if err != nil {
		return nil, err
	}
	if len(positions) > f.Limit {
		positions, d.Next = positions[:f.Limit], positions[f.Limit-1]
	}
	if err := d.readMembers(q, positions); err != nil {
		return nil, err
	}
	for _, read := range []func(querier) error{d.readNotifications, d.readReasoning, d.readWaits} {
		if err := read(q); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *Dossier) readMembers(q querier, positions []int64) (err error) {
	d.Page, err = allFor(q, bulk[int64]{
		text: `SELECT e.position, e.payload, e.subject, e.decision, e.received_at, e.resolved_at, COALESCE(e.resolved_position, 0)
			FROM (VALUES {{rows}}) AS v CROSS JOIN episodes e
			WHERE e.incident_id = v.column1 AND e.position = v.column2 ORDER BY e.position`,
		row:    `(CAST(? AS BIGINT), CAST(? AS BIGINT))`,
		values: func(args []any, position int64) []any { return append(args, d.ID, position) },
	}, positions, func(m *Member) []any {
		return []any{&m.Position, fromJSON(&m.Alert), &m.Subject, &m.Decision, when(&m.Received), when(&m.Resolved), &m.resolvedPosition}
	})
	return err
}

func (d *Dossier) readNotifications(q querier) error {
	ids, err := all(q, only[int64], `SELECT notification_id FROM mentions WHERE incident_id = ? ORDER BY notification_id DESC LIMIT ?`,
		d.ID, maxNotifications+1)
	if err != nil {
		return err
	}
	ids = abridge(d, ids, maxNotifications)
	// A member that resolved before it was announced is first named with the resolves.
	for _, resolves := range []bool{false, true} {
		if err := d.readNamings(q, resolves); err != nil {
			return err
		}
	}
	for _, member := range d.Page {
		ids = append(ids, member.NamedIn)
	}
	slices.Sort(ids)
	d.Notifications, err = notifications(q, slices.Compact(ids), 0)
	return err
}

// readNamings sets NamedIn, where it is 0, from one kind of mention.
func (d *Dossier) readNamings(q querier, resolves bool) error {
	unnamed := map[int64]*Member{}
	for n := range d.Page {
		if m := &d.Page[n]; m.NamedIn == 0 && resolves {
			unnamed[m.resolvedPosition] = m
		} else if m.NamedIn == 0 {
			unnamed[m.Position] = m
		}
	}
	positions := slices.Sorted(maps.Keys(unnamed))
	if len(positions) == 0 {
		return nil
	}
	type mention struct{ id, first, last int64 }
	mentions, err := all(q, func(m *mention) []any { return []any{&m.id, &m.first, &m.last} },
		`SELECT notification_id, first_position, last_position FROM mentions
		WHERE incident_id = ? AND last_position >= ? AND first_position <= ?
			AND (SELECT kind = 'resolved' FROM notifications WHERE id = notification_id) = ? ORDER BY notification_id`,
		d.ID, positions[0], positions[len(positions)-1], resolves)
	for position, member := range unnamed {
		if at := slices.IndexFunc(mentions, func(m mention) bool { return m.first <= position && position <= m.last }); at >= 0 {
			member.NamedIn = mentions[at].id
		}
	}
	return err
}

func (d *Dossier) readReasoning(q querier) error {
	findings, err := all(q, func(f *Finding) []any { return []any{fromJSON(&f.Analysis), fromJSON(&f.Seen)} },
		`SELECT body, evidence FROM analyses WHERE incident_id = ? ORDER BY id DESC LIMIT ?`, d.ID, maxFindings+1)
	if err != nil {
		return err
	}
	rulings, err := all(q, func(r *Ruling) []any { return []any{when(&r.At), &r.Reason} },
		`SELECT made_at, reason FROM decisions WHERE incident_id = ? ORDER BY id DESC LIMIT ?`, d.ID, maxRulings+1)
	d.Analyses, d.Decisions = abridge(d, findings, maxFindings), abridge(d, rulings, maxRulings)
	return err
}

func (d *Dossier) readWaits(q querier) error {
	err := one(q, `SELECT MIN(run_at) FROM jobs WHERE incident_id = ?`, []any{d.ID}, when(&d.JobDue))
	if err != nil {
		return err
	}
	d.Digests, err = all(q, func(w *Wait) []any { return []any{&w.Digest, when(&w.Due)} },
		`SELECT digest, due_at FROM digest_entries WHERE incident_id = ? ORDER BY due_at`, d.ID)
	return err
}

func abridge[T any](d *Dossier, list []T, limit int) []T {
	d.Abridged = d.Abridged || len(list) > limit
	return list[:min(len(list), limit)]
}
