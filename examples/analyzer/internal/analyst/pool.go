// Package analyst asks a pool of language models what caused an incident:
// Anthropic first, then an OpenAI-compatible server.
package analyst

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/prompt"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/wire"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// Subsystem is the name under which the pool as a whole is tracked.
const Subsystem = "llm"

// Pool is the configured providers, in the order in which they are asked. It
// never repeats a failed call. It is safe for concurrent use.
type Pool struct {
	cfg       Config
	providers []*provider
	system    *prompt.System // nil without a PromptURL
	budget    budget
	metrics   *metrics
	transport *http.Transport
	unfollow  func()
}

type provider struct {
	Provider
	name      incident.Analyst
	subsystem string
	api       wire.API
	bulkhead  *bulkhead.Bulkhead
}

// New returns a pool, or nil if no provider is configured. It contacts nothing.
func New(cfg Config) (*Pool, error) {
	if !cfg.hasAnthropic() && !cfg.hasOpenAI() {
		return nil, nil
	}
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	p := &Pool{
		cfg: cfg, budget: budget{cfg.Ledger, cfg.DailyBudget},
		transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
			MaxIdleConnsPerHost: cfg.Concurrency, IdleConnTimeout: time.Minute,
			// Without pings, a dead HTTP/2 connection would take the probes too.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		},
	}
	newBulkhead := func() *bulkhead.Bulkhead {
		b, _ := bulkhead.New(bulkhead.Config{Limit: cfg.Concurrency}) // complete has checked it.
		return b
	}
	add := func(name incident.Analyst, settings Provider, api wire.API) {
		p.providers = append(p.providers, &provider{settings, name, Subsystem + ":" + string(name), api, newBulkhead()})
	}
	if a := cfg.Anthropic; cfg.hasAnthropic() {
		add(incident.Anthropic, a, wire.NewAnthropic(p.transport, a.BaseURL, a.APIKey, a.AuthToken))
	}
	if o := cfg.OpenAI; cfg.hasOpenAI() {
		add(incident.OpenAI, o, wire.NewOpenAI(p.transport, o.BaseURL, o.APIKey))
	}
	if cfg.PromptURL.IsSet() {
		p.system = &prompt.System{
			URL: cfg.PromptURL, FreshFor: cfg.ProbeInterval, Client: &http.Client{Transport: p.transport},
			Tracker: cfg.Tracker, Bulkhead: newBulkhead(), Redactor: cfg.Redactor,
		}
	}
	var err error
	if p.metrics, err = newMetrics(&cfg, p.providers); err != nil {
		return nil, err
	}
	p.unfollow = p.followFirst()
	return p, nil
}

// Close stops tracking the pool's health, and closes its idle connections.
func (p *Pool) Close() {
	if p != nil {
		p.unfollow()
		p.transport.CloseIdleConnections()
	}
}

// Dependencies lists each provider, and the prompt's URL if there is one. The
// caller schedules their probes. A nil Pool has none.
func (p *Pool) Dependencies() (all []dependency.Dependency) {
	if p == nil {
		return nil
	}
	for _, pr := range p.providers {
		all = append(all, dependency.Dependency{
			Name: pr.subsystem, Interval: p.cfg.ProbeInterval, Bulkhead: pr.bulkhead,
			Probe: func(ctx context.Context) error { return p.probe(ctx, pr) },
		})
	}
	if p.system != nil {
		all = append(all, dependency.Dependency{
			Name: prompt.Subsystem, Interval: p.cfg.ProbeInterval, Bulkhead: p.system.Bulkhead, Probe: p.system.Fetch,
		})
	}
	return all
}

// Analyze returns the analysis of the first provider that gives one. If cheap
// is set, it is one call without tools.
//
// The error is permanent for [ErrBudget], a refusal or a fault of the request;
// rejected, with a RetryAfter, if no provider could be asked; and otherwise
// ordinary. With an error, the analysis holds only the Usage so far.
func (p *Pool) Analyze(ctx context.Context, c incident.Case, cheap bool) (incident.Analysis, error) {
	if p == nil || len(c.Alerts) == 0 {
		return incident.Analysis{}, retry.Permanent(errors.New("analyst: an analysis needs a provider and an alert"))
	}
	q := &inquiry{Pool: p, severity: c.Alerts[0].Severity, question: prompt.Case(p.cfg.Redactor, c, time.Now())}
	if !cheap && len(p.cfg.Tools) > 0 {
		q.rounds = p.cfg.Rounds[q.severity]
	}
	var standIn bool
	q.instructions, standIn = p.system.Get(ctx)

	steps := make([]degrade.Step[incident.Analysis], len(p.providers))
	for i, pr := range p.providers {
		steps[i] = degrade.Step[incident.Analysis]{
			Name: string(pr.name), Subsystem: pr.subsystem, Timeout: p.share(ctx, i),
			Run: func(ctx context.Context) (incident.Analysis, error) {
				a, err := bulkhead.Do(ctx, pr.bulkhead, func(ctx context.Context) (incident.Analysis, error) { return q.ask(ctx, pr) })
				if errors.Is(err, bulkhead.ErrFull) {
					err = retry.After(err, shortWait)
				}
				return a, err
			},
		}
	}
	a, _, err := degrade.WithFallback(ctx, p.cfg.Tracker, Subsystem, steps...)
	if err != nil {
		return incident.Analysis{Usage: q.usage}, err
	}
	a.Usage, a.At = q.usage, time.Now().UTC()
	if cheap && len(p.cfg.Tools) > 0 && p.cfg.Rounds[q.severity] > 0 {
		a.Caveats = append(a.Caveats, "The model ran no queries of its own, as in a storm or just after an outage.")
	}
	if standIn {
		a.Caveats = append(a.Caveats, "The configured prompt could not be fetched, so the embedded one was used.")
	}
	return a, nil
}

// share returns how long provider i may take: half of the caller's time if a
// later one could use the rest, and otherwise all of it, which is 0.
func (p *Pool) share(ctx context.Context, i int) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok || !slices.ContainsFunc(p.providers[i+1:], p.serves) {
		return 0
	}
	return max(time.Until(deadline)/2, 0)
}
