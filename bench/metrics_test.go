package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/breakwater/breakwater/adapter/metrics"
	"github.com/breakwater/breakwater/breaker"
)

// BenchmarkScrape10000Breakers times a whole uncompressed scrape. The bare row
// has as many series, of the same shape, in client_golang's own vectors.
func BenchmarkScrape10000Breakers(b *testing.B) {
	const keys = 10_000
	host := func(n int) string { return fmt.Sprintf("host-%d.example.com", n) }
	b.Run("serial/breakwater", func(b *testing.B) {
		group, err := breaker.NewGroup(breaker.Config{Threshold: 5, MaxKeys: keys})
		if err != nil {
			b.Fatal(err)
		}
		for n := range keys {
			group.Get(host(n))
		}
		timeScrapes(b, metrics.BreakerGroup("hosts", group))
	})
	b.Run("serial/bare", func(b *testing.B) {
		var vectors []prometheus.Collector
		for name, results := range map[string][]string{
			"state": {""}, "opens_total": {""}, "probes_total": {"success", "failure"},
			"calls_total": {"success", "failure", "refused", "ignored", "stale"},
		} {
			for _, result := range results {
				labels := prometheus.Labels{"name": "hosts"}
				if result != "" {
					labels["result"] = result
				}
				vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "breakwater_breaker_" + name, ConstLabels: labels}, []string{"key"})
				for n := range keys {
					vector.WithLabelValues(host(n))
				}
				vectors = append(vectors, vector)
			}
		}
		timeScrapes(b, vectors...)
	})
}

func timeScrapes(b *testing.B, collectors ...prometheus.Collector) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors...)
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	for b.Loop() {
		response := &httptest.ResponseRecorder{} // With no Body, it discards what it is given.
		if handler.ServeHTTP(response, request); response.Code != http.StatusOK {
			b.Fatal(response.Code)
		}
	}
}
