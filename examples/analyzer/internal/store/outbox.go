package store

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

// MaxAlerts is the most alerts that one digest, or one claim on an outbox, names.
const MaxAlerts = 20_000

func (tx *Tx) addDeliveries(notificationID int64) error {
	now := tx.Now.UnixMilli()
	return bulk[string]{
		text: `INSERT INTO deliveries (notification_id, channel, state, attempts, merged, queued_at, updated_at, last_error)
			VALUES {{rows}} ON CONFLICT DO NOTHING`,
		row:    `(?, ?, 'pending', 0, 0, ?, ?, '')`,
		values: func(args []any, channel string) []any { return append(args, notificationID, channel, now, now) },
	}.exec(tx, tx.writer.cfg.Channels)
}

// adoptChannels registers the configured channels, and hands them what was
// waiting for one that is no longer configured.
func (tx *Tx) adoptChannels() error {
	configured := tx.writer.cfg.Channels
	err := bulk[string]{
		text: `INSERT INTO channels (name, token, free_at) VALUES {{rows}} ON CONFLICT DO NOTHING`,
		row:  `(?, '', 0)`, values: itself[string],
	}.exec(tx, configured)
	if err != nil || len(configured) == 0 {
		return err
	}
	known, err := all(tx, only[string], `SELECT name FROM channels`)
	if err != nil {
		return err
	}
	for _, gone := range slices.DeleteFunc(known, func(name string) bool { return slices.Contains(configured, name) }) {
		stranded, err := all(tx, only[int64], `DELETE FROM deliveries WHERE channel = ? AND state = 'pending' RETURNING notification_id`, gone)
		if err != nil {
			return err
		}
		for _, id := range stranded {
			if err := tx.addDeliveries(id); err != nil {
				return err
			}
		}
	}
	return nil
}

// held is what the store remembers of a claim until it is settled.
type held struct {
	notificationIDs []int64
	release         context.CancelFunc
}

// Claim leases a channel until Settle, and returns up to limit of its oldest
// pending notifications. It returns nil if none is due or the channel is leased.
func (s *Store) Claim(ctx context.Context, channel string, limit int) (*notice.Claim, error) {
	const free = `name = ? AND free_at <= ? AND EXISTS (SELECT 1 FROM deliveries WHERE channel = name AND state = 'pending')`
	// An idle poll takes no turn at writing.
	if due, err := all(s.read(ctx), only[int], `SELECT 1 FROM channels WHERE `+free, channel, time.Now().UnixMilli()); len(due) == 0 {
		return nil, err
	}
	claim := &notice.Claim{Channel: channel, Token: rand.Text()}
	var ids []int64
	err := s.Write(ctx, func(tx *Tx) error {
		leased, err := tx.count(`UPDATE channels SET token = ?, free_at = ? WHERE `+free,
			claim.Token, tx.Now.Add(LeaseTime).UnixMilli(), channel, tx.Now.UnixMilli())
		if leased > 0 {
			ids, err = tx.fill(claim, limit)
		}
		return err
	})
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	_, release := keepAlive(context.WithoutCancel(ctx), s, `UPDATE channels SET free_at = ? WHERE name = ? AND token = ?`, channel, claim.Token)
	s.claims.Store(claim, held{ids, release})
	return claim, nil
}

func (tx *Tx) fill(claim *notice.Claim, limit int) (ids []int64, err error) {
	type delivery struct {
		id               int64
		alerts, attempts int
		queued           time.Time
	}
	pending, err := all(tx, func(d *delivery) []any { return []any{&d.id, &d.alerts, &d.attempts, when(&d.queued)} },
		`SELECT n.id, n.alerts, d.attempts, d.queued_at FROM deliveries d CROSS JOIN notifications n
		WHERE d.channel = ? AND d.state = 'pending' AND n.id = d.notification_id ORDER BY d.notification_id LIMIT ?`, claim.Channel, limit)
	if err != nil || len(pending) == 0 {
		return nil, err
	}
	claim.Attempts, claim.Since = pending[0].attempts, pending[0].queued
	alerts := 0
	for _, d := range pending {
		if alerts += d.alerts; alerts > MaxAlerts && len(ids) > 0 {
			break
		}
		ids = append(ids, d.id)
	}
	claim.Notifications, err = allFor(tx, bulk[int64]{
		text: `SELECT body FROM notifications WHERE id IN ({{rows}}) ORDER BY id`,
		row:  `?`, values: itself[int64],
	}, ids, func(n *notice.Notification) []any { return []any{fromJSON(n)} })
	return ids, err
}

// Settle records what became of a claim, and frees its channel. If that fails,
// the lease runs out and the notifications are sent again.
func (s *Store) Settle(ctx context.Context, claim *notice.Claim, outcome notice.Outcome) error {
	found, ok := s.claims.LoadAndDelete(claim)
	if !ok {
		return nil
	}
	h := found.(held)
	defer h.release()
	state := "pending"
	switch {
	case outcome.Delivered:
		state = "delivered"
	case outcome.Dead:
		state = "dead"
	}
	return s.Write(ctx, func(tx *Tx) error {
		for _, id := range h.notificationIDs[:outcome.Count] {
			err := tx.exec(`UPDATE deliveries SET state = ?, attempts = attempts + 1, merged = ?, updated_at = ?, last_error = ?
				WHERE notification_id = ? AND channel = ? AND state = 'pending'`,
				state, outcome.Count, tx.Now.UnixMilli(), storable(outcome.Error), id, claim.Channel)
			if err != nil {
				return err
			}
		}
		return tx.exec(`UPDATE channels SET token = '', free_at = ? WHERE name = ? AND token = ?`,
			tx.Now.Add(outcome.RetryIn).UnixMilli(), claim.Channel, claim.Token)
	})
}

// Resend puts a dead letter back in its channel's outbox, or in every outbox
// if that channel is no longer configured. It reports whether there was one.
func (s *Store) Resend(ctx context.Context, notificationID int64, channel string) (found bool, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		const letter = ` WHERE notification_id = ? AND channel = ? AND state = 'dead'`
		if slices.Contains(s.channels, channel) {
			n, err := tx.count(`UPDATE deliveries SET state = 'pending', attempts = 0, queued_at = ?, updated_at = ?`+letter,
				tx.Now.UnixMilli(), tx.Now.UnixMilli(), notificationID, channel)
			found = n > 0
			return err
		}
		n, err := tx.count(`DELETE FROM deliveries`+letter, notificationID, channel)
		if found = n > 0; !found {
			return err
		}
		return tx.addDeliveries(notificationID)
	})
	return found && err == nil, err
}

// Outbox counts one channel's notifications that have not been delivered.
type Outbox struct{ Pending, Dead int }

// Outbox returns the state of a channel's outbox.
func (s *Store) Outbox(ctx context.Context, channel string) (o Outbox, err error) {
	err = one(s.read(ctx), `SELECT (SELECT COUNT(*) FROM deliveries WHERE state = 'pending' AND channel = ?),
		(SELECT COUNT(*) FROM deliveries WHERE state = 'dead' AND channel = ?)`, []any{channel, channel}, &o.Pending, &o.Dead)
	return o, err
}
