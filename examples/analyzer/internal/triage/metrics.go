package triage

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	library "github.com/breakwater/breakwater/adapter/metrics"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

type metrics struct {
	alerts, analyses *prometheus.CounterVec
}

func (t *Triage) newMetrics() (*metrics, error) {
	m := &metrics{
		alerts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "analyzer_alerts_total", Help: "Alerts accepted, by what they were: new, repeat, resolved or ignored.",
		}, []string{"result"}),
		analyses: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "analyzer_analyses_total", Help: "Analyses stored, by who wrote them.",
		}, []string{"analyst"}),
	}
	m.received(Receipt{})
	for _, analyst := range []incident.Analyst{incident.Anthropic, incident.OpenAI, incident.Cache, incident.Rules} {
		m.analyses.WithLabelValues(string(analyst))
	}
	pending := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "analyzer_jobs_pending", Help: "Incidents that wait for their first analysis, in all replicas.",
	}, func() float64 { return float64(t.backlog.Load()) })

	r := t.cfg.Registerer
	return m, errors.Join(r.Register(m.alerts), r.Register(m.analyses), r.Register(pending), r.Register(library.Runner("analysis", t.runner)))
}

func (m *metrics) received(r Receipt) {
	m.alerts.WithLabelValues("new").Add(float64(r.New))
	m.alerts.WithLabelValues("repeat").Add(float64(r.Repeats))
	m.alerts.WithLabelValues("resolved").Add(float64(r.Resolved))
	m.alerts.WithLabelValues("ignored").Add(float64(r.Ignored))
}
