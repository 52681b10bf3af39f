package store

import "context"

// Reserve adds tokens to a day's spending, unless that would pass limit.
func (s *Store) Reserve(ctx context.Context, day string, tokens, limit int64) (reserved bool, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		spent, err := spentOn(tx, day)
		if reserved = err == nil && spent+tokens <= limit; !reserved {
			return err
		}
		return tx.spend(day, tokens)
	})
	return reserved && err == nil, err
}

// Adjust corrects a day's spending, once the true cost of a call is known.
func (s *Store) Adjust(ctx context.Context, day string, delta int64) error {
	return s.Write(ctx, func(tx *Tx) error { return tx.spend(day, delta) })
}

// Spent returns the tokens spent or reserved on a day.
func (s *Store) Spent(ctx context.Context, day string) (int64, error) {
	return spentOn(s.read(ctx), day)
}

func spentOn(q querier, day string) (tokens int64, err error) {
	err = one(q, `SELECT COALESCE(MAX(tokens), 0) FROM budget WHERE day = ?`, []any{day}, &tokens)
	return tokens, err
}

func (tx *Tx) spend(day string, tokens int64) error {
	return tx.exec(`INSERT INTO budget (day, tokens) VALUES (?, ?)
		ON CONFLICT (day) DO UPDATE SET tokens = budget.tokens + excluded.tokens`, day, tokens)
}
