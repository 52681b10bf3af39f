package notify

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

type metrics struct {
	delivered, failures, dead, merged *prometheus.CounterVec
	duration                          *prometheus.HistogramVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append(labels, "channel"))
	}
	return &metrics{
		delivered: counter("analyzer_notifications_sent_total", "Messages that a channel accepted.", "kind"),
		failures:  counter("analyzer_notification_failures_total", "Attempts to send a message that failed."),
		dead:      counter("analyzer_notifications_dead_total", "Notifications that became dead letters."),
		merged:    counter("analyzer_notifications_merged_total", "Notifications that were delivered in the digest of a backlog."),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "analyzer_notification_duration_seconds", Help: "How long an attempt to send a message took.",
		}, []string{"channel"}),
	}
}

// add starts a channel's counters at 0, so that a rate sees their first step.
func (m *metrics) add(channel string) {
	for _, kind := range []notice.Kind{notice.KindAnalysis, notice.KindDigest, notice.KindResolved, notice.KindHealth} {
		m.delivered.WithLabelValues(string(kind), channel)
	}
	for _, counters := range []*prometheus.CounterVec{m.failures, m.dead, m.merged} {
		counters.WithLabelValues(channel)
	}
}

func (m *metrics) sent(channel string, kind notice.Kind, took time.Duration, err error) {
	m.duration.WithLabelValues(channel).Observe(took.Seconds())
	if err != nil {
		m.failures.WithLabelValues(channel).Inc()
		return
	}
	m.delivered.WithLabelValues(string(kind), channel).Inc()
}
