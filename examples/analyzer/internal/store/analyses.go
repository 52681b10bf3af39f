package store

import (
	"context"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// AddAnalysis stores an analysis as the latest of i, which the caller then saves.
func (tx *Tx) AddAnalysis(i *Incident, analysis *incident.Analysis, evidence *incident.Evidence) error {
	body, err := Encode(analysis)
	if err != nil {
		return err
	}
	seen, err := Encode(evidence)
	if err != nil {
		return err
	}
	tx.activity.analyses++
	return one(tx, `INSERT INTO analyses (incident_id, analyst, body, evidence) VALUES (?, ?, ?, ?) RETURNING id`,
		[]any{i.ID, string(analysis.Analyst), body, seen}, &i.AnalysisID)
}

// History describes the incidents of i's group that came before it.
func (s *Store) History(ctx context.Context, i *Incident) (h incident.History, err error) {
	const earlier = `FROM incidents WHERE group_key = ? AND id < ?`
	day, week := i.Opened.AddDate(0, 0, -1).UnixMilli(), i.Opened.AddDate(0, 0, -7).UnixMilli()
	err = one(s.read(ctx), `SELECT COUNT(CASE WHEN opened_at > ? THEN 1 END), COUNT(CASE WHEN opened_at > ? THEN 1 END), MAX(opened_at) `+earlier,
		[]any{day, week, i.Group, i.ID}, &h.LastDay, &h.LastWeek, when(&h.Previous))
	if err != nil || h.Previous.IsZero() {
		return h, err
	}
	h.Analyses, err = all(s.read(ctx), func(a *incident.Analysis) []any { return []any{fromJSON(a)} },
		`SELECT body FROM analyses WHERE analyst IN (?, ?)
			AND incident_id IN (SELECT id `+earlier+` ORDER BY opened_at DESC LIMIT 100) ORDER BY id DESC LIMIT 3`,
		string(incident.Anthropic), string(incident.OpenAI), i.Group, i.ID)
	return h, err
}
