package notify

import (
	"context"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

const (
	// pollInterval paces the search for what another replica queued, and for
	// retries that have come due.
	pollInterval = time.Second
	// stopGrace lets a send finish when Run ends. One that is cut short may have
	// arrived, and would be sent again.
	stopGrace = 2 * time.Second
)

// Queue holds each channel's pending deliveries durably.
type Queue interface {
	// Claim leases the channel fleet-wide, and keeps the lease alive until Settle.
	// It returns nil, nil if nothing is due or another replica has the channel. It
	// returns at most limit notifications, and fewer once they name 20,000 alerts.
	Claim(ctx context.Context, channel string, limit int) (*notice.Claim, error)
	Settle(ctx context.Context, c *notice.Claim, o notice.Outcome) error
}

// Outbox delivers what a Queue holds, at least once and in order. Each channel
// goes at its own pace. It is safe for concurrent use.
type Outbox struct {
	notifier *Notifier
	lanes    []*lane // one for each of the notifier's channels
}

// Outbox returns an Outbox over queue. It does nothing until Run or Drain.
func (n *Notifier) Outbox(queue Queue) *Outbox {
	o := &Outbox{notifier: n}
	for _, c := range n.channels {
		o.lanes = append(o.lanes, &lane{
			channel: c, cfg: &n.cfg, queue: queue, retrier: n.retrier, log: n.cfg.Logger.With("channel", c.name),
			wake: make(chan struct{}, 1), turn: make(chan struct{}, 1), batch: largestMerge,
		})
	}
	return o
}

// Wake says that something was queued. It never blocks.
func (o *Outbox) Wake() {
	for _, l := range o.lanes {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

// Run delivers until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	sending, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(stopGrace):
			abort()
		case <-sending.Done():
		}
	})()
	o.notifier.each(func(i int, _ *channel) {
		l := o.lanes[i]
		poll := time.NewTicker(min(pollInterval, l.cfg.ProbeInterval))
		defer poll.Stop()
		for ctx.Err() == nil {
			if l.step(sending, false) {
				continue
			}
			select {
			case <-l.wake:
			case <-poll.C:
			case <-ctx.Done():
			}
		}
	})
}

// Drain sends what is due, and returns when nothing is or ctx ends. What is
// left stays in the queue. It may be called during Run or after it.
func (o *Outbox) Drain(ctx context.Context) {
	o.notifier.each(func(i int, _ *channel) {
		for more := true; more && ctx.Err() == nil; {
			more = o.lanes[i].step(ctx, true)
		}
	})
}
