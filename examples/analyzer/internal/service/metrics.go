package service

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// outboxCollector reads the outboxes at each scrape. While the database is down
// it has nothing to say, rather than something false.
type outboxCollector struct {
	db            *store.Store
	channels      []string
	pending, dead *prometheus.Desc
}

func newOutboxCollector(db *store.Store, channels []string) *outboxCollector {
	return &outboxCollector{
		db: db, channels: channels,
		pending: prometheus.NewDesc("analyzer_outbox_pending", "Notifications that wait for a channel.", []string{"channel"}, nil),
		dead:    prometheus.NewDesc("analyzer_outbox_dead", "Dead letters, which can be sent again from the dashboard.", []string{"channel"}, nil),
	}
}

func (c *outboxCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.pending
	out <- c.dead
}

func (c *outboxCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, channel := range c.channels {
		if outbox, err := c.db.Outbox(ctx, channel); err == nil {
			out <- prometheus.MustNewConstMetric(c.pending, prometheus.GaugeValue, float64(outbox.Pending), channel)
			out <- prometheus.MustNewConstMetric(c.dead, prometheus.GaugeValue, float64(outbox.Dead), channel)
		}
	}
}
