package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/breakwater/breakwater/adapter/metrics"
	"github.com/breakwater/breakwater/breaker"
)

func Example() {
	hosts, err := breaker.NewGroup(breaker.Config{Threshold: 1})
	if err != nil {
		log.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.BreakerGroup("hosts", hosts))

	_, _ = breaker.Do(context.Background(), hosts.Get("api.example.com"), func(context.Context) (string, error) {
		return "", errors.New("connection refused")
	})

	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(response.Body.String()) {
		if strings.HasPrefix(line, "breakwater_breaker_state") {
			fmt.Print(line)
		}
	}
	// Output: breakwater_breaker_state{key="api.example.com",name="hosts"} 1
}
