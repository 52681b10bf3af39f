package transport_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/adapter/transport"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade/retry"
)

func TestOnlyIdempotentRequestsWhoseBodyCanBeReplayedAreRetried(t *testing.T) {
	for name, c := range map[string]struct {
		method  string
		header  http.Header
		oneShot bool
		sent    int
	}{
		"GET":                   {method: "GET", sent: 3},
		"PUT":                   {method: "PUT", sent: 3},
		"delete":                {method: "delete", sent: 3},
		"POST":                  {method: "POST", sent: 1},
		"PATCH":                 {method: "PATCH", sent: 1},
		"POST with a key":       {method: "POST", header: http.Header{"Idempotency-Key": {"a"}}, sent: 3},
		"POST with an X- key":   {method: "POST", header: http.Header{"x-idempotency-key": {"a"}}, sent: 3},
		"POST with a mark":      {method: "POST", header: http.Header{"Idempotency-Key": nil}, sent: 3},
		"POST with a blank key": {method: "POST", header: http.Header{"Idempotency-Key": {""}}, sent: 1},
		"PUT of a stream":       {method: "PUT", oneShot: true, sent: 1},
	} {
		base, req := answering(503, 0, 200), must(http.NewRequest(c.method, fakeURL, strings.NewReader("text")))
		if req.Header = c.header; c.oneShot {
			req.GetBody = nil
		}
		original := req.Body
		got := fetch(transport.Config{Base: base, Retry: retrier()}, req)
		assert.Equal(t, []string{"text", "text", "text"}[:c.sent], base.received, name)
		assert.Equal(t, map[int]int{1: 503, 3: 200}[c.sent], got.status, name)
		assert.True(t, original == req.Body, "the request is not modified") //nolint:testifylint // Identity, not likeness.
	}
}

func TestTheLastAttemptsResultIsReturnedAndEarlierResponsesAreClosed(t *testing.T) {
	base := answering(500, 502, 503)
	cfg := transport.Config{Base: base, Retry: retrier(), Bulkhead: oneSlot()}
	assert.Equal(t, answer{503, "Service Unavailable", nil}, fetch(cfg, get(t, fakeURL)))
	require.Len(t, base.bodies, 3)
	for _, body := range base.bodies {
		assert.EqualValues(t, 1, body.closed.Load())
	}

	cfg.Base = answering(500, 0)
	assert.Equal(t, answer{err: errReset}, fetch(cfg, get(t, fakeURL)))
	cfg.Base = answering(500, 404, 200)
	assert.Equal(t, 404, fetch(cfg, get(t, fakeURL)).status)
	assert.EqualValues(t, 1, cfg.Retry.Stats().Recovered)
	assert.Zero(t, cfg.Bulkhead.Stats().InFlight)
}

func TestWhenARetryCannotBeSentTheCallerGetsTheResponseBeforeItWhole(t *testing.T) {
	for _, size := range []int{0, 10, 256 << 10, 1 << 20} {
		text, replayed := strings.Repeat("x", size), newBody("text")
		base := baseFunc(func(*http.Request) (*http.Response, error) {
			download, server := io.Pipe() // Like a connection, it cannot be read once closed.
			go func() {
				_, err := io.WriteString(server, text)
				server.CloseWithError(err)
			}()
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: download}, nil
		})
		req := must(http.NewRequest(http.MethodPut, fakeURL, strings.NewReader("text")))
		req.GetBody = func() (io.ReadCloser, error) { return replayed, nil }
		synctest.Test(t, func(t *testing.T) {
			assert.Equal(t, answer{503, text, nil}, fetch(transport.Config{Base: base, Breakers: breakers(1), Retry: retrier()}, req))
		})
		assert.EqualValues(t, 1, replayed.closed.Load())
	}

	req := must(http.NewRequest(http.MethodPut, fakeURL, strings.NewReader("text")))
	req.GetBody = func() (io.ReadCloser, error) { return nil, errReset }
	assert.Equal(t, answer{502, "Bad Gateway", nil}, fetch(transport.Config{Base: answering(502), Retry: retrier()}, req))
}

func TestRetriesReuseOneConnection(t *testing.T) {
	var clients sync.Map
	address, base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		clients.Store(r.RemoteAddr, true)
		http.Error(w, strings.Repeat("x", 10_000), http.StatusServiceUnavailable)
	})
	base.(*http.Transport).MaxConnsPerHost = 1
	cfg := transport.Config{Base: base, Retry: retrier()}
	assert.Equal(t, 503, fetch(cfg, get(t, address)).status)
	assert.EqualValues(t, 2, cfg.Retry.Stats().Retries)
	connections := 0
	for range clients.Range {
		connections++
	}
	assert.Equal(t, 1, connections)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAFailedResponseThatStallsOrNeverEndsDoesNotHoldUpTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled, _ := io.Pipe()
		bodies := []io.ReadCloser{stalled, io.NopCloser(endless{}), http.NoBody}
		base := baseFunc(func(*http.Request) (*http.Response, error) {
			response := &http.Response{StatusCode: http.StatusBadGateway, Body: bodies[0]}
			bodies = bodies[1:]
			return response, nil
		})
		open(t, transport.Config{Base: base, Retry: retrier(), Bulkhead: oneSlot()}, get(t, fakeURL))
		assert.Empty(t, bodies)
	})
}

func TestRetryAfterIsHonouredAsSecondsAndAsADate(t *testing.T) {
	const bubbleDay = "Sat, 01 Jan 2000 " // A bubble's clock starts at its midnight.
	for name, c := range map[string]struct {
		header http.Header
		want   time.Duration
	}{
		"seconds":           {http.Header{"Retry-After": {"7"}}, 7 * time.Second},
		"a padded fraction": {http.Header{"Retry-After": {" 1.5 "}}, 1500 * time.Millisecond},
		"a date":            {http.Header{"Retry-After": {bubbleDay + "00:00:09 GMT"}}, 9 * time.Second},
		"a skewed clock":    {http.Header{"Retry-After": {bubbleDay + "05:00:09 GMT"}, "Date": {bubbleDay + "05:00:00 GMT"}}, 9 * time.Second},
		"a date gone by":    {http.Header{"Retry-After": {"Fri, 31 Dec 1999 23:00:00 GMT"}}, 0},
		"negative":          {http.Header{"Retry-After": {"-5"}}, 0},
		"not a number":      {http.Header{"Retry-After": {"NaN"}}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			cfg := transport.Config{Base: &script{statuses: []int{429, 200}, header: c.header}, Retry: retrier()}
			assert.Equal(t, 200, fetch(cfg, get(t, fakeURL)).status, name)
			assert.WithinRange(t, time.Now(), began.Add(c.want), began.Add(c.want+c.want/5+time.Millisecond), name)
		})
	}
}

func TestALongRetryAfterIsReturnedAtOnceAndKeepsTheBreakerOpen(t *testing.T) {
	for seconds, want := range map[string]time.Duration{"600": 10 * time.Minute, "99999999999999999999": 15 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			base := &script{statuses: []int{429}, header: http.Header{"Retry-After": {seconds}}}
			cfg := transport.Config{Base: base, Retry: retrier(), Breakers: breakers(1)}
			assert.Equal(t, 429, fetch(cfg, get(t, fakeURL)).status)
			assert.Equal(t, want, cfg.Breakers.Get(fakeHost).Stats().Left)
		})
	}
}

func TestAWaitHoldsNoSlotAndEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := &script{statuses: []int{503}, header: http.Header{"Retry-After": {"10"}}}
		cfg := transport.Config{Base: base, Retry: retrier(), Bulkhead: oneSlot()}
		ctx, cancel := context.WithCancel(t.Context())
		began := time.Now()
		time.AfterFunc(time.Second, func() {
			assert.Zero(t, cfg.Bulkhead.Stats().InFlight)
			cancel()
		})
		assert.Equal(t, context.Canceled, fetch(cfg, get(t, fakeURL).WithContext(ctx)).err)
		assert.Equal(t, time.Second, time.Since(began))
		assert.EqualValues(t, 1, base.bodies[0].closed.Load())
	})
}

func TestEachHostEarnsAndSpendsItsOwnBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budgeted := must(retry.New(retry.Config{Delay: time.Millisecond, Budget: retry.Budget{Ratio: 0.25, Retries: 1}}))
		for _, address := range []string{fakeURL, "http://other.test"} {
			base := answering(500)
			for range 20 {
				fetch(transport.Config{Base: base, Retry: budgeted}, get(t, address))
			}
			assert.Len(t, base.received, 20+5+1)
		}
	})
}

func TestEveryAttemptCountsForTheBreaker(t *testing.T) {
	base := answering(0)
	cfg := transport.Config{Base: base, Retry: retrier(), Breakers: must(breaker.NewGroup(breaker.Config{Threshold: 2, OpenFor: time.Hour}))}
	assert.Equal(t, errReset, fetch(cfg, get(t, fakeURL)).err)
	assert.Len(t, base.received, 2)
}
