package notify

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

// The ways in which a send fails, other than those that time may mend.
var (
	errMessageRefused    = errors.New("the message was refused")
	errCredentialRefused = errors.New("the credential was refused")
)

type sendFunc func(context.Context, notice.Notification) error

// pace is a service's rate limit. The zero value is none.
type pace struct {
	every time.Duration
	burst int
}

// channel is one place that notifications go to, with the guards around it.
type channel struct {
	name, subsystem string

	deliver  sendFunc
	timeout  time.Duration
	bulkhead *bulkhead.Bulkhead
	limiter  *rate.Limiter
	resumeAt atomic.Pointer[time.Time] // the end of the last wait that the service asked for
	metrics  *metrics
}

func (n *Notifier) add(name string, p pace, deliver sendFunc) error {
	// One slot is the outbox's, and one the health notices'.
	slots, err := bulkhead.New(bulkhead.Config{Limit: 2, MaxWait: n.cfg.Timeout})
	if err != nil {
		return fmt.Errorf("notify: %w", err)
	}
	subsystem := "channel:" + name
	// People wait for a channel, so it is probed more often than most subsystems.
	policy := degrade.Policy{ProbeInterval: n.cfg.ProbeInterval, MaxInterval: 4 * n.cfg.ProbeInterval}
	if err := n.cfg.Tracker.SetPolicy(subsystem, policy); err != nil {
		return fmt.Errorf("notify: %w", err)
	}
	c := &channel{
		name: name, subsystem: subsystem,
		deliver: deliver, timeout: n.cfg.Timeout, bulkhead: slots, metrics: n.metrics,
		limiter: rate.NewLimiter(rate.Every(p.every), p.burst),
	}
	c.resumeAt.Store(&time.Time{})
	n.metrics.add(name)
	n.channels = append(n.channels, c)
	return nil
}

// send makes one attempt, when the service's rate allows it.
func (c *channel) send(ctx context.Context, n notice.Notification) error {
	if wait := time.Until(*c.resumeAt.Load()); wait > 0 {
		return retry.After(heldBackError{errors.New("the service asked for a wait")}, wait)
	}
	if err := c.limiter.Wait(ctx); err != nil {
		return heldBackError{err}
	}
	_, err := bulkhead.Do(ctx, c.bulkhead, func(ctx context.Context) (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		start := time.Now()
		err := c.deliver(ctx, n)
		c.metrics.sent(c.name, n.Kind, time.Since(start), err)
		return struct{}{}, err
	})
	if wait := retryAfter(err); wait > 0 {
		c.resumeAt.Store(new(time.Now().Add(wait)))
	}
	return err
}

// heldBackError says that nothing was sent, to keep to the service's rate.
type heldBackError struct{ error }

func (heldBackError) Rejected() bool { return true }

func rejected(err error) bool {
	var e interface{ Rejected() bool }
	return errors.As(err, &e) && e.Rejected()
}

func retryAfter(err error) time.Duration {
	var e interface{ RetryAfter() time.Duration }
	if errors.As(err, &e) {
		return e.RetryAfter()
	}
	return 0
}
