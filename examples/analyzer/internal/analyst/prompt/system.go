package prompt

import (
	"context"
	_ "embed" // for the prompt
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Subsystem is the name under which the prompt's URL is tracked.
const Subsystem = "prompt"

const (
	fetchTimeout = 5 * time.Second
	maxGuidance  = 64 << 10
)

var (
	//go:embed guidance.md
	embedded string
	// contract follows any guidance, since the marking of data and the reading of
	// the answer depend on it.
	//go:embed contract.md
	contract string
)

// System supplies the system prompt. Nothing in that varies from one analysis to
// the next, so providers can cache it. A nil System supplies the embedded one.
type System struct {
	URL      secret.Value
	FreshFor time.Duration // how long a fetched prompt is used without asking again
	Client   *http.Client
	Tracker  *degrade.Tracker
	Bulkhead *bulkhead.Bulkhead
	Redactor *secret.Redactor

	lastGood atomic.Pointer[fetched]
}

type fetched struct {
	text string
	at   time.Time
}

// Get returns the prompt at URL, or else the last good one, or else the embedded
// one. standIn is set in that last case.
func (s *System) Get(ctx context.Context) (text string, standIn bool) {
	if s == nil {
		return withContract(embedded), false
	}
	if last := s.lastGood.Load(); last == nil || time.Since(last.at) >= s.FreshFor {
		timeout := fetchTimeout
		if deadline, ok := ctx.Deadline(); ok {
			timeout = min(timeout, time.Until(deadline)/4)
		}
		// The tracker keeps the error, and there is always something to fall back on.
		_, _, _ = degrade.WithFallback(ctx, s.Tracker, Subsystem, degrade.Step[struct{}]{
			Timeout: timeout,
			Run: func(ctx context.Context) (struct{}, error) {
				return bulkhead.Do(ctx, s.Bulkhead, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.Fetch(ctx) })
			},
		})
	}
	if last := s.lastGood.Load(); last != nil {
		return last.text, false
	}
	return withContract(embedded), true
}

// Fetch reads the prompt, and keeps it if it is good.
func (s *System) Fetch(ctx context.Context) error {
	guidance, err := s.download(ctx)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return s.Redactor.Error(fmt.Errorf("PROMPT_URL: %w", err))
	}
	s.lastGood.Store(&fetched{withContract(guidance), time.Now()})
	return nil
}

func (s *System) download(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL.Get(), nil)
	if err != nil {
		return "", err
	}
	response, err := s.Client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("HTTP %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxGuidance+1))
	if err != nil {
		return "", err
	}
	text := Clean(s.Redactor, string(body), maxGuidance)
	switch {
	case len(body) > maxGuidance:
		return "", fmt.Errorf("the prompt is over %d KiB", maxGuidance>>10)
	case text == "":
		return "", errors.New("the prompt is empty")
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return "", errors.New("it is a web page, perhaps a login; use the address of the raw text")
	}
	return text, nil
}

func withContract(guidance string) string { return strings.TrimSpace(guidance) + "\n\n" + contract }
