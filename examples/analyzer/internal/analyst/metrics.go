package analyst

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/wire"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// probeSeverity is the severity label of a probe's tokens.
const probeSeverity = "probe"

type metrics struct {
	tokens, failures, toolCalls, overBudget *prometheus.CounterVec
	duration                                *prometheus.HistogramVec
}

func newMetrics(cfg *Config, providers []*provider) (*metrics, error) {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		tokens: counter("analyzer_llm_tokens_total",
			"Tokens that providers reported, by kind: input, output, cache_write or cache_read.", "provider", "model", "severity", "kind"),
		failures:   counter("analyzer_llm_errors_total", "Calls to a model that failed.", "provider", "model", "reason"),
		toolCalls:  counter("analyzer_llm_tool_calls_total", "Tools run for a model, by result: ok or error.", "tool", "result"),
		overBudget: counter("analyzer_llm_budget_refusals_total", "Calls not made because of the daily budget.", "severity"),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "analyzer_llm_call_duration_seconds", Help: "How long calls to a model took, probes aside.",
			Buckets: prometheus.ExponentialBuckets(0.25, 2, 10),
		}, []string{"provider", "model"}),
	}
	daily := prometheus.NewGauge(prometheus.GaugeOpts{Name: "analyzer_llm_daily_budget_tokens", Help: "The daily budget; 0 if there is none."})
	daily.Set(float64(cfg.DailyBudget))

	// A series that starts at zero lets increase() see its first event.
	for _, severity := range alert.Severities() {
		m.overBudget.WithLabelValues(string(severity))
		for _, pr := range providers {
			m.count(pr, pr.model(severity), string(severity), incident.Usage{})
		}
	}
	if cfg.Registerer == nil {
		return m, nil
	}
	for _, c := range []prometheus.Collector{m.tokens, m.failures, m.toolCalls, m.overBudget, m.duration, daily} {
		if err := cfg.Registerer.Register(c); err != nil {
			return nil, fmt.Errorf("analyst: %w", err)
		}
	}
	return m, nil
}

func (m *metrics) count(pr *provider, model, severity string, u incident.Usage) {
	for kind, n := range map[string]int64{"input": u.Input, "output": u.Output, "cache_write": u.CacheWrite, "cache_read": u.CacheRead} {
		m.tokens.WithLabelValues(string(pr.name), model, severity, kind).Add(float64(n))
	}
}

func (m *metrics) observe(pr *provider, model, severity string, took time.Duration, reply wire.Reply, err error) {
	m.count(pr, model, severity, reply.Usage)
	if severity != probeSeverity {
		m.duration.WithLabelValues(string(pr.name), model).Observe(took.Seconds())
	}
	if reason := failureReason(reply, err); reason != "" {
		m.failures.WithLabelValues(string(pr.name), model, reason).Inc()
	}
}

func failureReason(reply wire.Reply, err error) string {
	switch status, ok := errors.AsType[*wire.StatusError](err); {
	case ok:
		return string(status.Kind)
	case reply.Stop == wire.Refused:
		return "refusal"
	case err == nil, errors.Is(err, context.Canceled):
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	}
	return "transport"
}

func (m *metrics) observeTool(name string, err error) {
	result := "ok"
	if err != nil {
		result = "error"
	}
	m.toolCalls.WithLabelValues(name, result).Inc()
}
