package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	library "github.com/breakwater/breakwater/adapter/metrics"
	"github.com/breakwater/breakwater/aggregator"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/pipeline"
)

// HealthConfig describes the health notices. Every field may be left zero.
type HealthConfig struct {
	// Interval is how long changes are gathered for one notice. The default is 10s.
	Interval time.Duration
	// Quiet is how long after a subsystem has left a level its return to that
	// level is held back. The default is 5m, and the least is four Intervals.
	Quiet time.Duration
	// Cooldown lets one replica speak for all. The default is a local one.
	Cooldown pipeline.Cooldown
}

// Health tells people when the analyzer's subsystems fail and recover. It sends
// straight to the channels, so it works while the database does not.
type Health struct {
	notifier *Notifier
	batches  *aggregator.Aggregator[degrade.Transition]

	// Only flush uses these.
	desk   desk
	unsent []map[string]notice.Change // for each channel, by subsystem
}

// Health starts the health notices, which run until Stop.
func (n *Notifier) Health(cfg HealthConfig) (*Health, error) {
	if min(cfg.Interval, cfg.Quiet) < 0 {
		return nil, errors.New("notify: Interval and Quiet must not be negative")
	}
	cfg.Interval = cmp.Or(cfg.Interval, 10*time.Second)
	cfg.Quiet = max(cmp.Or(cfg.Quiet, 5*time.Minute), 4*cfg.Interval)
	if cfg.Cooldown == nil {
		local, _ := cooldown.New(cooldown.Config{}) // The zero Config is valid.
		cfg.Cooldown = pipeline.Local(local)
	}
	h := &Health{notifier: n, desk: desk{cooldown: cfg.Cooldown, interval: cfg.Interval, quiet: cfg.Quiet, stories: map[string]*story{}}}
	for range n.channels {
		h.unsent = append(h.unsent, map[string]notice.Change{})
	}
	var err error
	if h.batches, err = aggregator.New(aggregator.Config[degrade.Transition]{Interval: cfg.Interval, Flush: h.flush}); err != nil {
		return nil, fmt.Errorf("notify: %w", err)
	}
	return h, nil
}

// Observe takes a transition, and never blocks. Give it to [degrade.Tracker.Watch].
func (h *Health) Observe(t degrade.Transition) { h.batches.Add(t) }

// Collector returns the metrics of the batching.
func (h *Health) Collector() prometheus.Collector { return library.Aggregator("health", h.batches) }

// Stop sends what is due, with ctx.
func (h *Health) Stop(ctx context.Context) error { return h.batches.Stop(ctx) }

// flush never fails, since a retry of the batch would repeat it on the channels
// that took it. Each channel keeps what it has missed instead.
func (h *Health) flush(ctx context.Context, batch aggregator.Batch[degrade.Transition]) error {
	for _, t := range batch.Items {
		if t.Subsystem != "" {
			t.Reason = h.notifier.cfg.Redactor.Text(t.Reason)
			h.desk.hear(t)
		}
	}
	news, open := h.desk.review(ctx)
	h.notifier.each(func(i int, c *channel) {
		for _, change := range news {
			if missed, ok := h.unsent[i][change.Subsystem]; ok && change.Level == degrade.Healthy && !missed.Paused {
				change.Reason = missed.Reason
			}
			h.unsent[i][change.Subsystem] = change
		}
		h.send(ctx, c, h.unsent[i])
	})
	if open || slices.ContainsFunc(h.unsent, func(changes map[string]notice.Change) bool { return len(changes) > 0 }) {
		h.batches.Add(degrade.Transition{}) // It brings on the next flush.
	}
	return nil
}

// send empties changes if the channel takes them. A channel that is out is left
// to the outbox's probes.
func (h *Health) send(ctx context.Context, c *channel, changes map[string]notice.Change) {
	cfg := &h.notifier.cfg
	if len(changes) == 0 || !dependency.InUse(cfg.Tracker.Health(c.subsystem).Level) {
		return
	}
	err := c.send(ctx, notice.Health(slices.Collect(maps.Values(changes)), cfg.Link))
	if err == nil || errors.Is(err, errMessageRefused) {
		clear(changes)
	}
	cfg.Tracker.Observe(c.subsystem, err)
	if err != nil {
		cfg.Logger.Warn("A health notice was not delivered", "channel", c.name, "error", err)
	}
}
