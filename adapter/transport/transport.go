// Package transport guards an HTTP client with a breaker for each host, retries
// and a bulkhead, in the order retry(bulkhead(breaker(request))).
package transport

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/internal/backoff"
)

// Config describes a transport. Every field is optional. What is kept for each
// host is kept under the name that [Host] gives it.
type Config struct {
	// Base sends the requests. The default is http.DefaultTransport.
	Base http.RoundTripper
	// Breakers has a breaker for each host. It judges an attempt when the
	// response's header arrives.
	Breakers *breaker.Group
	// Retry repeats requests that are idempotent and whose body can be replayed.
	// Each host has its own budget.
	Retry *retry.Retrier
	// Bulkhead caps the requests in flight to all hosts together. A request keeps
	// its slot until its response has been read or closed, or its context ends.
	Bulkhead *bulkhead.Bulkhead
	// Bulkheads does the same for each host, so one that hangs starves no other.
	Bulkheads *bulkhead.Group
}

// New returns a guarded transport, which is safe for concurrent use.
//
// An error from Base is a failure, and so is a status of 429 or from 500 up. The
// caller gets the result of the last attempt that was made, so a 503 arrives as
// a response. If none was made, the error matches [breaker.ErrOpen] or
// [bulkhead.ErrFull], or is that of the request's context.
func New(config Config) (http.RoundTripper, error) {
	if config.Base == nil {
		config.Base = http.DefaultTransport
	}
	if base := reflect.ValueOf(config.Base); base.Kind() == reflect.Pointer && base.IsNil() {
		return nil, errors.New("transport: Base holds a nil pointer; leave it unset for http.DefaultTransport")
	}
	return &guard{config}, nil
}

type guard struct{ Config }

// An attempt is one try at a request.
type attempt struct {
	sent     bool           // or else err says why not
	response *http.Response // as Base returned it, but for the body
	err      error
	failure  error // what the breaker and the retrier are told
	slots    slots
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, host := req.Context(), Host(req.URL)
	retrier := g.Retry.For(host)
	retrier.Earn()

	last := g.try(req, host, nil)
	if last.failure == nil || !repeatable(req) {
		return last.response, last.err
	}
	delivered := false
	defer func() {
		if !delivered { // The context ended, or user code panicked.
			last.discard()
		}
	}()
	for number := 1; ; number++ {
		wait, ok := retrier.Next(ctx, number, last.failure)
		if !ok {
			break
		}
		due := time.Now().Add(wait)
		last.shelve()
		if err := backoff.Sleep(ctx, time.Until(due)); err != nil {
			return nil, err
		}
		again, err := replay(req)
		if err != nil {
			break
		}
		next := g.try(again, host, &last)
		if !next.sent {
			break
		}
		last = next
	}
	delivered = true
	return last.response, last.err
}

// try sends req if the guards let it, and only then discards the attempt before.
func (g *guard) try(req *http.Request, host string, previous *attempt) (a attempt) {
	defer func() {
		if !a.sent && req.Body != nil {
			_ = req.Body.Close() // Base would have. The refusal is the error to report.
		}
		a.slots.holdFor(req, a.response)
	}()

	ctx, circuit := req.Context(), g.Breakers.Get(host)
	if a.err = refusal(ctx, circuit); a.err != nil {
		return a
	}
	if a.err = a.slots.acquire(ctx, g.Bulkheads.Get(host), g.Bulkhead); a.err != nil {
		return a
	}
	// The request keeps its own context. A probe's ends when the function
	// returns, and would take the body with it.
	judged := false
	defer func() {
		if !judged { // The classifier panicked, so nobody else will close the response.
			a.discard()
			a.response = nil
		}
	}()
	_, err := breaker.Do(ctx, circuit, func(context.Context) (struct{}, error) {
		previous.discard()
		a.sent = true
		a.send(g.Base, req)
		return struct{}{}, a.failure
	})
	judged = true
	if !a.sent {
		a.err = err
	}
	return a
}

// refusal spares a request that the breaker would refuse its wait for a slot.
func refusal(ctx context.Context, circuit *breaker.Breaker) error {
	if err := ctx.Err(); err != nil || circuit.Check() == nil {
		return err
	}
	permit, err := circuit.Acquire() // Unlike Check, it counts the refusal.
	permit.Ignore()
	return err
}

func (a *attempt) send(base http.RoundTripper, req *http.Request) {
	watched, upload := watchUpload(req)
	a.response, a.err = base.RoundTrip(watched) //nolint:bodyclose // The caller does, or discard.
	switch {
	case a.err != nil && (upload.failed() || malformed(req.Header)):
		a.response, a.failure = nil, retry.Permanent(a.err)
	case a.err != nil:
		a.response, a.failure = nil, a.err
	case a.response != nil: // http.Client reports a Base that returns neither.
		a.failure = statusFailure(a.response)
	}
}

// CloseIdleConnections lets the http.Client method of that name reach Base.
func (g *guard) CloseIdleConnections() {
	if base, ok := g.Base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}
