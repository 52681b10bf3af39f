package transport_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/adapter/transport"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
)

func TestASlotIsHeldUntilTheBodyIsReadOrClosedOrTheContextEnds(t *testing.T) {
	for name, finish := range map[string]func(io.ReadCloser, context.CancelFunc){
		"read":      func(body io.ReadCloser, _ context.CancelFunc) { must(io.ReadAll(body)) },
		"closed":    func(body io.ReadCloser, _ context.CancelFunc) { body.Close() },
		"cancelled": func(_ io.ReadCloser, cancel context.CancelFunc) { cancel() },
	} {
		synctest.Test(t, func(t *testing.T) {
			cfg := transport.Config{Base: answering(200), Bulkhead: oneSlot()}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			body := open(t, cfg, get(t, fakeURL).WithContext(ctx))
			assert.ErrorIs(t, fetch(cfg, get(t, fakeURL)).err, bulkhead.ErrFull, name)

			finish(body, cancel)
			synctest.Wait()
			open(t, cfg, get(t, fakeURL))
			body.Close()
			assert.Equal(t, 1, cfg.Bulkhead.Stats().InFlight, "%s: the slot is freed only once", name)
		})
	}
}

func TestAResponseWithNoBodyHoldsNoSlot(t *testing.T) {
	address, base := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	cfg := transport.Config{Base: base, Bulkhead: oneSlot()}
	open(t, cfg, get(t, address))
	assert.Zero(t, cfg.Bulkhead.Stats().InFlight)
}

func TestAHostThatHangsStarvesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := transport.Config{
			Base:      answering(200),
			Bulkhead:  must(bulkhead.New(bulkhead.Config{Limit: 2})),
			Bulkheads: must(bulkhead.NewGroup(bulkhead.Config{Limit: 1, MaxWait: time.Minute})),
		}
		open(t, cfg, get(t, fakeURL))
		queued := make(chan answer)
		go func() { queued <- fetch(cfg, get(t, fakeURL)) }()
		synctest.Wait()

		open(t, cfg, get(t, "http://other.test"))
		assert.ErrorIs(t, fetch(cfg, get(t, "http://third.test")).err, bulkhead.ErrFull)
		assert.Zero(t, cfg.Bulkheads.Get("third.test:80").Stats().InFlight)
		assert.ErrorIs(t, (<-queued).err, bulkhead.ErrFull)
	})
}

func TestAProbesStreamOutlivesTheProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := transport.Config{Base: answering(500), Breakers: breakers(1), Retry: retrier(), Bulkhead: oneSlot()}
		fetch(cfg, get(t, fakeURL))
		time.Sleep(time.Minute)

		cfg.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
			stream, server := io.Pipe()
			go func() {
				time.Sleep(time.Hour)
				_, _ = io.WriteString(server, "the last token")
				server.CloseWithError(req.Context().Err())
			}()
			return &http.Response{StatusCode: http.StatusOK, Body: stream}, nil
		})
		stream := open(t, cfg, get(t, fakeURL))
		assert.Equal(t, breaker.Closed, cfg.Breakers.Get(fakeHost).State(), "the header settles the probe")
		text, err := io.ReadAll(stream)
		assert.NoError(t, err)
		assert.Equal(t, "the last token", string(text))
	})
}

func TestAnUpgradedConnectionStaysWritableAndHoldsNoSlot(t *testing.T) {
	address, base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.CopyN(conn, conn, 4)
		}
	})
	cfg := transport.Config{Base: base, Breakers: breakers(1), Retry: retrier(), Bulkhead: oneSlot()}
	req := get(t, address)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}

	conn, ok := open(t, cfg, req).(io.ReadWriter)
	require.True(t, ok)
	assert.Zero(t, cfg.Bulkhead.Stats().InFlight)
	must(io.WriteString(conn, "ping"))
	assert.Equal(t, "ping", string(must(io.ReadAll(conn))))
}

func TestAPanicInACallbackClosesTheResponseAndFreesTheSlot(t *testing.T) {
	for name, cfg := range map[string]transport.Config{
		"Classify":  {Breakers: must(breaker.NewGroup(breaker.Config{Threshold: 5, Classify: func(error) breaker.Outcome { panic("bug") }}))},
		"Retryable": {Retry: must(retry.New(retry.Config{Retryable: func(error) bool { panic("bug") }}))},
	} {
		base := answering(503)
		cfg.Base, cfg.Bulkhead = base, oneSlot()
		assert.PanicsWithValue(t, "bug", func() { fetch(cfg, get(t, fakeURL)) }, name)
		assert.EqualValues(t, 1, base.bodies[0].closed.Load(), name)
		assert.Zero(t, cfg.Bulkhead.Stats().InFlight, name)
	}
}
