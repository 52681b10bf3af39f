package transport_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/adapter/transport"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade/bulkhead"
)

func TestAnEmptyConfigPassesRequestsToTheDefaultTransport(t *testing.T) {
	address, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "busy", http.StatusBadGateway) })
	assert.Equal(t, answer{502, "busy\n", nil}, fetch(transport.Config{}, get(t, address)))
}

func TestANilPointerAsBaseIsAnError(t *testing.T) {
	_, err := transport.New(transport.Config{Base: (*http.Transport)(nil)})
	assert.ErrorContains(t, err, "Base holds a nil pointer")
}

type idleCloser struct {
	http.RoundTripper
	calls int
}

func (c *idleCloser) CloseIdleConnections() { c.calls++ }

func TestCloseIdleConnectionsReachesBase(t *testing.T) {
	base := new(idleCloser)
	(&http.Client{Transport: must(transport.New(transport.Config{Base: base}))}).CloseIdleConnections()
	assert.Equal(t, 1, base.calls)
}

func TestTransportErrors5xxAnd429AreFailuresAndOtherStatusesAreNot(t *testing.T) {
	for status, streak := range map[int]int{0: 2, 429: 2, 500: 2, 503: 2, 599: 2, 200: 0, 304: 0, 400: 0, 404: 0, 499: 0} {
		cfg := transport.Config{Base: answering(500, status), Breakers: breakers(5)}
		fetch(cfg, get(t, fakeURL))
		assert.Equal(t, status, fetch(cfg, get(t, fakeURL)).status)
		assert.Equal(t, streak, cfg.Breakers.Get(fakeHost).Stats().ConsecutiveFailures, "status %d", status)
	}
}

func TestCallbacksSeeTheStatus(t *testing.T) {
	var why error
	group := must(breaker.NewGroup(breaker.Config{Threshold: 1, OnChange: func(c breaker.Transition) { why = c.Err }}))
	fetch(transport.Config{Base: &script{statuses: []int{503}, header: http.Header{"Retry-After": {"1"}}}, Breakers: group}, get(t, fakeURL))
	var status *transport.StatusError
	require.ErrorAs(t, why, &status)
	assert.Equal(t, 503, status.Code)
	assert.EqualError(t, why, "transport: the server answered 503 Service Unavailable")
}

func TestEachHostHasOneBreakerHoweverItIsSpelled(t *testing.T) {
	for spelling, want := range map[string]string{
		"http://api.test":                "api.test:80",
		"HTTP://API.Test:80/path":        "api.test:80",
		"http://user:secret@api.test.:/": "api.test:80",
		"https://api.test":               "api.test:443",
		"htps://api.test":                "api.test:htps",
		"https://api.test:0443":          "api.test:443",
		"https://api.test:8443":          "api.test:8443",
		"https://[2001:DB8:0::1]":        "[2001:db8::1]:443",
	} {
		assert.Equal(t, want, transport.Host(must(url.Parse(spelling))), spelling)
	}
	assert.Empty(t, transport.Host(nil))

	cfg := transport.Config{Base: answering(500, 200), Breakers: breakers(1)}
	fetch(cfg, get(t, fakeURL))
	assert.ErrorIs(t, fetch(cfg, get(t, "http://API.test:80/other")).err, breaker.ErrOpen)
	assert.Equal(t, 200, fetch(cfg, get(t, "http://other.test")).status)
}

func TestARequestThatIsNotSentHasItsBodyClosed(t *testing.T) {
	tripped, full := breakers(1), oneSlot()
	tripped.Get(fakeHost).ForceOpen()
	defer must(full.Acquire(t.Context())).Release()
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	for want, cfg := range map[error]transport.Config{
		breaker.ErrOpen:  {Breakers: tripped, Bulkhead: full},
		bulkhead.ErrFull: {Breakers: breakers(1), Bulkhead: full},
		context.Canceled: {},
	} {
		base, upload, ctx := answering(200), newBody("text"), t.Context()
		if cfg == (transport.Config{}) {
			ctx = ended
		}
		cfg.Base, cfg.Retry = base, retrier()
		assert.ErrorIs(t, fetch(cfg, must(http.NewRequestWithContext(ctx, http.MethodPut, fakeURL, upload))).err, want)
		assert.EqualValues(t, 1, upload.closed.Load(), want)
		assert.Empty(t, base.received)
		assert.Zero(t, cfg.Breakers.Get(fakeHost).Stats().Failures)
	}
	assert.EqualValues(t, 1, tripped.Get(fakeHost).Stats().Refused)
}

func TestACancelledRequestIsNoFailureButOneThatTimesOutIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := transport.Config{Breakers: breakers(1), Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, context.Cause(req.Context())
		})}
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(errReset) })
		assert.Equal(t, errReset, fetch(cfg, get(t, fakeURL).WithContext(ctx)).err)
		assert.Equal(t, breaker.Closed, cfg.Breakers.Get(fakeHost).State())

		client := http.Client{Transport: must(transport.New(cfg)), Timeout: time.Second}
		_, err := client.Get(fakeURL) //nolint:bodyclose // There is no response.
		var timeout *url.Error
		require.ErrorAs(t, err, &timeout)
		assert.True(t, timeout.Timeout())
		assert.Equal(t, breaker.Open, cfg.Breakers.Get(fakeHost).State())
	})
}

func TestTheCallersOwnMistakeDoesNotCountAgainstTheHost(t *testing.T) {
	address, base := serve(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	cfg := transport.Config{Base: base, Breakers: breakers(1), Retry: retrier()}

	badHeader := get(t, address)
	badHeader.Header.Set("Authorization", "Bearer token\n")
	assert.ErrorContains(t, fetch(cfg, badHeader).err, "invalid header")
	badHeader.Header = http.Header{"Api Key": {"token"}}
	assert.ErrorContains(t, fetch(cfg, badHeader).err, "invalid header")
	assert.Error(t, fetch(cfg, must(http.NewRequest(http.MethodPut, address, iotest.ErrReader(errReset)))).err)

	assert.EqualValues(t, 3, cfg.Breakers.Get(transport.Host(badHeader.URL)).Stats().Ignored)
	assert.Zero(t, cfg.Retry.Stats().Retries)
}

func TestAnUploadThatTheHostCutsOffIsAFailure(t *testing.T) {
	cfg := transport.Config{Breakers: breakers(1), Base: baseFunc(func(req *http.Request) (*http.Response, error) {
		req.Body.Close()
		_, err := req.Body.Read(make([]byte, 1))
		return nil, err
	})}
	upload, _ := io.Pipe()
	assert.Equal(t, io.ErrClosedPipe, fetch(cfg, must(http.NewRequest(http.MethodPost, fakeURL, upload))).err)
	assert.Equal(t, breaker.Open, cfg.Breakers.Get(fakeHost).State())
}

func TestAPanicInBaseIsAFailureAndFreesTheSlot(t *testing.T) {
	cfg := transport.Config{Breakers: breakers(1), Bulkhead: oneSlot(), Base: baseFunc(func(*http.Request) (*http.Response, error) { panic("bug") })}
	assert.PanicsWithValue(t, "bug", func() { fetch(cfg, get(t, fakeURL)) })
	assert.Equal(t, breaker.Open, cfg.Breakers.Get(fakeHost).State())
	assert.Zero(t, cfg.Bulkhead.Stats().InFlight)
}
