package store

import (
	"context"
	"database/sql"
	"time"
)

// Tx is the transaction in progress. It is valid during one call of the
// function given to [Store.Write].
type Tx struct {
	// Now is when it began, by the database's clock.
	Now time.Time

	ctx      context.Context
	writer   *writer
	activity struct{ alerts, analyses, notifications int }
}

func (tx *Tx) query(read func(*sql.Rows) error, query string, args ...any) error {
	statement, err := tx.writer.prepare(tx.ctx, query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(tx.ctx, args...)
	if err != nil {
		return err
	}
	return each(rows, read)
}

func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.count(query, args...)
	return err
}

// count runs a statement and returns the number of rows that it changed.
func (tx *Tx) count(query string, args ...any) (int64, error) {
	statement, err := tx.writer.prepare(tx.ctx, query)
	if err != nil {
		return 0, err
	}
	result, err := statement.ExecContext(tx.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (tx *Tx) saveActivity() error {
	a := tx.activity
	if a.alerts+a.analyses+a.notifications == 0 {
		return nil
	}
	return tx.exec(`INSERT INTO activity (minute, alerts, analyses, notifications) VALUES (?, ?, ?, ?)
		ON CONFLICT (minute) DO UPDATE SET alerts = activity.alerts + excluded.alerts,
			analyses = activity.analyses + excluded.analyses,
			notifications = activity.notifications + excluded.notifications`,
		tx.Now.Unix()/60, a.alerts, a.analyses, a.notifications)
}
