package evidence

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
)

// maxResponse caps what is read of one response, after decompression.
const maxResponse = 4 << 20

var (
	errTooLarge = retry.Permanent(fmt.Errorf("the answer is larger than %d MiB", maxResponse>>20))
	errDown     = errors.New("it is down, and is skipped until a probe finds it back")
	errBusy     = errors.New("too many reads of it are in flight")
)

// guard stands before one source: it tracks its health, caps the reads in
// flight and gives each a deadline. An error marked permanent is the request's
// own fault, and says nothing about the source's health.
type guard struct {
	name     string
	tracker  *degrade.Tracker
	bulkhead *bulkhead.Bulkhead
	interval time.Duration
	timeout  time.Duration
	probe    func(context.Context) error
	text     scrubber
}

func newGuard(name string, config Config, probe func(context.Context) error) (*guard, error) {
	// A model may call several tools at once, so a worker gets two slots.
	slots, err := bulkhead.New(bulkhead.Config{Limit: 2 * config.Concurrency, MaxWait: time.Second})
	if err != nil {
		return nil, fmt.Errorf("evidence: %w", err)
	}
	return &guard{
		name: name, tracker: config.Tracker, bulkhead: slots, interval: config.ProbeInterval,
		timeout: Timeout, probe: probe, text: scrubber{config.Redactor},
	}, nil
}

func (g *guard) dependency() dependency.Dependency {
	return dependency.Dependency{
		Name: g.name, Interval: g.interval, Bulkhead: g.bulkhead,
		Probe: func(ctx context.Context) error { return g.try(ctx, g.probe) },
	}
}

// do runs read as one call of the subsystem, however many requests it makes.
func (g *guard) do(ctx context.Context, read func(context.Context) error) error {
	var failure error // as read gave it, without the chain's wording
	_, _, err := degrade.WithFallback(ctx, g.tracker, g.name, degrade.Step[struct{}]{
		Name: g.name,
		Run: func(ctx context.Context) (struct{}, error) {
			return bulkhead.Do(ctx, g.bulkhead, func(ctx context.Context) (struct{}, error) {
				failure = g.try(ctx, read)
				return struct{}{}, failure
			})
		},
	})
	switch {
	case failure != nil:
		return failure
	case errors.Is(err, degrade.ErrUnavailable):
		return errDown
	case errors.Is(err, bulkhead.ErrFull):
		return errBusy
	}
	return err
}

// try runs read with a deadline. Its error is fit to be shown and stored.
func (g *guard) try(ctx context.Context, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	return g.text.error(read(ctx))
}

// newClient returns a client that follows no redirect, since that could lead to
// a server that was never configured, and that stops reading at maxResponse.
func newClient(base http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     capped{base},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type capped struct{ base http.RoundTripper }

func (c capped) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.base.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponse)
	}
	return response, err
}

// plainly words a failure of such a client, without the request's URL.
func plainly(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errTooLarge
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &wordedError{"no answer in time", context.DeadlineExceeded}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
