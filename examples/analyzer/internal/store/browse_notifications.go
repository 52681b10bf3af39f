package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

// DeliveryState says how far a notification has got in one channel.
type DeliveryState string

// The delivery states.
const (
	DeliveryPending DeliveryState = "pending"
	DeliveryDone    DeliveryState = "delivered"
	DeliveryDead    DeliveryState = "dead"
)

// Delivery is a row of the deliveries table.
type Delivery struct {
	Channel   string        `json:"channel"`
	State     DeliveryState `json:"state"`
	Attempts  int           `json:"attempts"`
	Merged    int           `json:"merged"`
	Updated   time.Time     `json:"updated_at"`
	LastError string        `json:"last_error,omitempty"`
}

// Notification is a stored notification with its fate in each channel.
type Notification struct {
	ID      int64       `json:"id"`
	Kind    notice.Kind `json:"kind"`
	Title   string      `json:"title"`
	Alerts  int         `json:"alerts"`
	Created time.Time   `json:"created_at"`
	// Incidents is what a dead letter says, unless that is over maxLetterBytes.
	Incidents  []notice.Incident `json:"incidents,omitempty"`
	Deliveries []Delivery        `json:"deliveries"`
}

const maxLetterBytes = 32 << 10

// notifications returns those of the notifications that exist, the newest
// first. It reads the bodies of up to maxBytes.
func notifications(q querier, ids []int64, maxBytes int) ([]Notification, error) {
	type body struct {
		Incidents []notice.Incident `json:"incidents"`
	}
	type message struct {
		Notification
		body body
	}
	messages, err := allFor(q, bulk[int64]{
		text: `SELECT n.id, n.kind, n.title, n.alerts, n.created_at, CASE WHEN octet_length(n.body) <= v.column2 THEN n.body END
			FROM (VALUES {{rows}}) AS v CROSS JOIN notifications n WHERE n.id = v.column1`,
		row:    `(CAST(? AS BIGINT), CAST(? AS BIGINT))`,
		values: func(args []any, id int64) []any { return append(args, id, maxBytes) },
	}, ids, func(m *message) []any {
		return []any{&m.ID, &m.Kind, &m.Title, &m.Alerts, when(&m.Created), fromJSON(&m.body)}
	})
	if err != nil {
		return nil, err
	}
	type delivery struct {
		of int64
		Delivery
	}
	deliveries, err := allFor(q, bulk[int64]{
		text: `SELECT notification_id, channel, state, attempts, merged, updated_at, last_error FROM deliveries
			WHERE notification_id IN ({{rows}}) ORDER BY notification_id, channel`,
		row: `?`, values: itself[int64],
	}, ids, func(d *delivery) []any {
		return []any{&d.of, &d.Channel, &d.State, &d.Attempts, &d.Merged, when(&d.Updated), &d.LastError}
	})
	fates := map[int64][]Delivery{}
	for _, d := range deliveries {
		fates[d.of] = append(fates[d.of], d.Delivery)
	}
	found := make([]Notification, len(messages))
	for n, m := range messages {
		m.Incidents, m.Deliveries = m.body.Incidents, fates[m.ID]
		found[n] = m.Notification
	}
	slices.SortFunc(found, func(a, b Notification) int { return cmp.Compare(b.ID, a.ID) })
	return found, err
}

// DeadLetters returns up to limit of the notifications that are dead in some
// channel, the newest first. before is 0, or the next of the page before; next
// is 0 on the last page.
func (s *Store) DeadLetters(ctx context.Context, before int64, limit int) (letters []Notification, next int64, err error) {
	ids, err := all(s.read(ctx), only[int64], `SELECT DISTINCT notification_id FROM deliveries
		WHERE state = 'dead' AND notification_id < ? ORDER BY notification_id DESC LIMIT ?`, cmp.Or(before, math.MaxInt64), limit+1)
	if err != nil {
		return nil, 0, err
	}
	if len(ids) > limit {
		ids, next = ids[:limit], ids[limit-1]
	}
	letters, err = notifications(s.read(ctx), ids, maxLetterBytes)
	return letters, next, err
}

// ResendAll calls Resend for each dead letter, the oldest first, and counts them.
func (s *Store) ResendAll(ctx context.Context) (resent int, err error) {
	type letter struct {
		id      int64
		channel string
	}
	letters, err := all(s.read(ctx), func(l *letter) []any { return []any{&l.id, &l.channel} },
		`SELECT notification_id, channel FROM deliveries WHERE state = 'dead' ORDER BY notification_id`)
	for _, l := range letters {
		found, err := s.Resend(ctx, l.id, l.channel)
		if err != nil {
			return resent, err
		}
		if found {
			resent++
		}
	}
	return resent, err
}
