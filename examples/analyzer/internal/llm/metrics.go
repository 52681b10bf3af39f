package llm

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

type metrics struct {
	tokens, errors *prometheus.CounterVec
	duration       *prometheus.HistogramVec
	overBudget     prometheus.Counter
}

func newMetrics(r prometheus.Registerer, providers []*provider) (*metrics, error) {
	m := &metrics{
		tokens: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "analyzer_llm_tokens_total", Help: "Tokens, by kind: input, output, cache_write or cache_read.",
		}, []string{"provider", "model", "severity", "kind"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "analyzer_llm_errors_total", Help: "Failed calls, by reason: account, request, rate_limit, timeout or other.",
		}, []string{"provider", "reason"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "analyzer_llm_call_duration_seconds", Help: "Time of one call to a model.", Buckets: prometheus.ExponentialBuckets(0.25, 2, 10),
		}, []string{"provider", "model"}),
		overBudget: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "analyzer_llm_over_budget_total", Help: "Calls that the daily budget had no room for.",
		}),
	}
	// A series that starts at zero shows its first increase.
	for _, p := range providers {
		for severity, model := range p.models {
			m.count(p, severity, incident.Usage{})
			m.duration.WithLabelValues(string(p.analyst), model)
		}
		for _, reason := range []string{"account", "request", "rate_limit", "timeout", "other"} {
			m.errors.WithLabelValues(string(p.analyst), reason)
		}
	}
	return m, errors.Join(r.Register(m.tokens), r.Register(m.errors), r.Register(m.duration), r.Register(m.overBudget))
}

func (m *metrics) count(p *provider, severity alert.Severity, usage incident.Usage) {
	for kind, tokens := range map[string]int64{"input": usage.Input, "output": usage.Output, "cache_write": usage.CacheWrite, "cache_read": usage.CacheRead} {
		m.tokens.WithLabelValues(string(p.analyst), p.models[severity], string(severity), kind).Add(float64(tokens))
	}
}

func (m *metrics) observe(p *provider, severity alert.Severity, usage incident.Usage, took time.Duration, err error) {
	m.count(p, severity, usage)
	m.duration.WithLabelValues(string(p.analyst), p.models[severity]).Observe(took.Seconds())
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	reason := "other"
	switch refusal, refused := errors.AsType[*statusError](err); {
	case errors.Is(err, context.DeadlineExceeded):
		reason = "timeout"
	case refused && refusal.needsPerson():
		reason = "account"
	case refused && refusal.Permanent():
		reason = "request"
	case refused && refusal.status == 429:
		reason = "rate_limit"
	}
	m.errors.WithLabelValues(string(p.analyst), reason).Inc()
}
