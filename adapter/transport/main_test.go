package transport_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/adapter/transport"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The host of requests that go to a fake Base, and never to a network.
const (
	fakeURL  = "http://api.test/"
	fakeHost = "api.test:80"
)

var errReset = errors.New("connection reset")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func breakers(threshold int) *breaker.Group {
	return must(breaker.NewGroup(breaker.Config{Threshold: threshold}))
}

func retrier() *retry.Retrier { return must(retry.New(retry.Config{Delay: time.Millisecond})) }

func oneSlot() *bulkhead.Bulkhead { return must(bulkhead.New(bulkhead.Config{Limit: 1})) }

// body counts how often it is closed.
type body struct {
	io.Reader
	closed atomic.Int32
}

func newBody(text string) *body { return &body{Reader: strings.NewReader(text)} }

func (b *body) Close() error {
	b.closed.Add(1)
	return nil
}

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// script is a Base that answers with each status in turn, and then repeats the
// last. Status 0 is errReset.
type script struct {
	statuses []int
	header   http.Header
	received []string
	bodies   []*body
}

func answering(statuses ...int) *script { return &script{statuses: statuses} }

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	var sent []byte
	if req.Body != nil {
		sent = must(io.ReadAll(req.Body))
		req.Body.Close()
	}
	status := s.statuses[min(len(s.received), len(s.statuses)-1)]
	s.received = append(s.received, string(sent))
	if status == 0 {
		return nil, errReset
	}
	s.bodies = append(s.bodies, newBody(http.StatusText(status)))
	return &http.Response{StatusCode: status, Header: s.header, Body: s.bodies[len(s.bodies)-1]}, nil
}

func get(t *testing.T, url string) *http.Request {
	return must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
}

// An answer is what the caller got, with the body read and closed.
type answer struct {
	status int
	text   string
	err    error
}

func fetch(cfg transport.Config, req *http.Request) answer {
	response, err := must(transport.New(cfg)).RoundTrip(req)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, string(text), err}
}

// open sends a request and leaves its response unread.
func open(t *testing.T, cfg transport.Config, req *http.Request) io.ReadCloser {
	t.Helper()
	response, err := must(transport.New(cfg)).RoundTrip(req)
	require.NoError(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response.Body
}

func serve(t *testing.T, handler http.HandlerFunc) (url string, base http.RoundTripper) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL, server.Client().Transport
}
