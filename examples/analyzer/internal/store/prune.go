package store

import (
	"context"
	"time"
)

// pruneRows bounds the episodes or notifications that one transaction deletes,
// so that intake never waits long behind it.
const pruneRows = 2000

// Prune deletes the finished records that nothing has touched since before.
// Whatever people have yet to be told stays, and so do dead letters.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	for _, step := range []func(*Tx, time.Time) (bool, error){(*Tx).pruneIncidents, (*Tx).pruneNotifications} {
		for more := true; more; {
			err := s.Write(ctx, func(tx *Tx) (err error) {
				more, err = step(tx, before)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return s.Write(ctx, func(tx *Tx) error {
		if err := tx.exec(`DELETE FROM activity WHERE minute < ?`, before.Unix()/60); err != nil {
			return err
		}
		return tx.exec(`DELETE FROM budget WHERE day < ?`, before.UTC().Format(time.DateOnly))
	})
}

func (tx *Tx) pruneIncidents(before time.Time) (more bool, err error) {
	old, err := all(tx, incidentFields, `SELECT `+incidentColumns+` FROM incidents i
		WHERE i.opened_at < ? AND i.seen_at < ? AND (i.resolved = i.members OR i.seen_at < ?)
			AND i.state IN ('analysed', 'skipped') AND i.told = i.members AND i.resolved_told = i.resolved
			AND i.id NOT IN (SELECT incident_id FROM digest_entries)
		ORDER BY i.opened_at LIMIT ?`, before.UnixMilli(), before.UnixMilli(), tx.Now.Add(-Expiry).UnixMilli(), pruneRows)
	if err != nil {
		return false, err
	}
	var ids []int64
	for n, episodes := 0, 0; n < len(old) && episodes < pruneRows; n++ {
		ids, episodes = append(ids, old[n].ID), episodes+old[n].Members
	}
	err = tx.deleteRows(ids, `episodes WHERE incident_id`, `analyses WHERE incident_id`,
		`decisions WHERE incident_id`, `mentions WHERE incident_id`, `incidents WHERE id`)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	return true, tx.pruneSearch()
}

// pruneNotifications keeps the newest one, whose ID SQLite would use again.
func (tx *Tx) pruneNotifications(before time.Time) (more bool, err error) {
	ids, err := all(tx, only[int64], `SELECT id FROM notifications WHERE created_at < ?
		AND id < (SELECT MAX(id) FROM notifications)
		AND NOT EXISTS (SELECT 1 FROM deliveries WHERE notification_id = id AND state <> 'delivered')
		LIMIT ?`, before.UnixMilli(), pruneRows)
	if err != nil {
		return false, err
	}
	return len(ids) > 0, tx.deleteRows(ids, `deliveries WHERE notification_id`, `notifications WHERE id`)
}

func (tx *Tx) deleteRows(ids []int64, targets ...string) error {
	for _, target := range targets {
		err := bulk[int64]{text: `DELETE FROM ` + target + ` IN ({{rows}})`, row: `?`, values: itself[int64]}.exec(tx, ids)
		if err != nil {
			return err
		}
	}
	return nil
}
