package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/breakwater/breakwater/adapter/transport"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
)

// BenchmarkTransport gets a short body over loopback, through a breaker, a retry
// budget and a bulkhead, and through the http.Transport alone.
func BenchmarkTransport(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	defer server.Close()
	base := &http.Transport{MaxIdleConnsPerHost: 1024}
	defer base.CloseIdleConnections()
	transportRows(b, base, server.URL)
}

// BenchmarkTransportInMemory leaves the network out, so the difference between
// its rows is what the guards cost.
func BenchmarkTransportInMemory(b *testing.B) {
	transportRows(b, transportInMemory{}, "https://api.test/")
}

type transportInMemory struct{}

func (transportInMemory) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("ok"))}, nil
}

func transportRows(b *testing.B, base http.RoundTripper, url string) {
	breakers, err1 := breaker.NewGroup(breaker.Config{Threshold: 5})
	retrier, err2 := retry.New(retry.Config{Budget: retry.Budget{Ratio: 0.2}})
	slots, err3 := bulkhead.New(bulkhead.Config{Limit: 1024})
	guarded, err4 := transport.New(transport.Config{Base: base, Breakers: breakers, Retry: retrier, Bulkhead: slots})
	req, err5 := http.NewRequest(http.MethodGet, url, nil)
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		b.Fatal(err)
	}
	for name, sender := range map[string]http.RoundTripper{"breakwater": guarded, "bare": base} {
		b.Run("serial/"+name, func(b *testing.B) {
			for range b.N {
				transportGet(b, sender, req)
			}
		})
		b.Run("parallel/"+name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					transportGet(b, sender, req)
				}
			})
		})
	}
}

func transportGet(b *testing.B, sender http.RoundTripper, req *http.Request) {
	response, err := sender.RoundTrip(req)
	if err == nil {
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
	}
	if err != nil {
		b.Error(err)
	}
}
