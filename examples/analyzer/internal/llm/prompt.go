package llm

import (
	"context"
	_ "embed" // For the prompt.
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
)

var (
	//go:embed guidance.txt
	guidance string
	// The contract follows a fetched prompt too, since safety and parsing rest on it.
	//
	//go:embed contract.txt
	contract string
)

const (
	promptSubsystem = "prompt"
	promptFresh     = 5 * time.Minute
	promptTimeout   = 5 * time.Second
	maxPrompt       = 64 << 10
)

// prompt is the system prompt: the last good one from PROMPT_URL, or else ours.
type prompt struct {
	cfg    *Config
	client checked
	slot   *bulkhead.Bulkhead // One worker fetches, and the rest wait a second at most.
	last   atomic.Pointer[fetched]
}

type fetched struct {
	text string
	at   time.Time
}

func newPrompt(cfg *Config, client checked) (p *prompt, err error) {
	p = &prompt{cfg: cfg, client: client}
	p.last.Store(&fetched{text: guidance})
	p.slot, err = bulkhead.New(bulkhead.Config{Limit: 1, MaxWait: time.Second})
	return p, err
}

func (p *prompt) dependencies() []dependency.Dependency {
	if !p.cfg.PromptURL.IsSet() {
		return nil
	}
	return []dependency.Dependency{{Name: promptSubsystem, Probe: p.fetch, Interval: p.cfg.ProbeInterval, Bulkhead: p.slot}}
}

func (p *prompt) text(ctx context.Context) string {
	stale := func() bool { return time.Since(p.last.Load().at) > promptFresh }
	if p.cfg.PromptURL.IsSet() && stale() {
		// The tracker hears of a failure, and the last good prompt stands.
		_, _, _ = degrade.WithFallback(ctx, p.cfg.Tracker, promptSubsystem, degrade.Step[bool]{Name: "fetch", Run: func(ctx context.Context) (bool, error) {
			return bulkhead.Do(ctx, p.slot, func(ctx context.Context) (bool, error) {
				if !stale() {
					return false, nil
				}
				return true, p.fetch(ctx)
			})
		}})
	}
	return p.last.Load().text + "\n" + contract
}

func (p *prompt) fetch(ctx context.Context) error {
	text, err := p.download(ctx)
	if err != nil {
		// Whatever the status, it is not this request's fault, so the chain is cut.
		return p.cfg.Redactor.Error(errors.New("PROMPT_URL: " + err.Error()))
	}
	p.last.Store(&fetched{text: p.cfg.Redactor.Text(text), at: time.Now()})
	return nil
}

func (p *prompt) download(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, promptTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.cfg.PromptURL.Get(), nil)
	if err != nil {
		return "", errors.New("it is not a URL")
	}
	response, err := p.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPrompt+1))
	text := strings.TrimSpace(string(body))
	// A page is likely to be a login form.
	if page := strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"); err == nil && (page || text == "" || len(body) > maxPrompt) {
		err = fmt.Errorf("the prompt must be 1 to %d bytes of text, and not a web page", maxPrompt)
	}
	return text + "\n", err
}
