// Package llm has a language model analyse an incident: Anthropic first, then an
// OpenAI-compatible server, behind one tool loop and within a budget.
package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Subsystem is the health of the pool: Healthy while its first provider serves,
// Degraded while that does not, and Critical while a second fails too.
const Subsystem = "llm"

// Config describes the providers. Each is on if its key or its URL is set.
type Config struct {
	AnthropicKey, AnthropicToken secret.Value
	AnthropicURL                 string
	ClaudeModels                 map[alert.Severity]string

	OpenAIKey              secret.Value
	OpenAIURL, OpenAIModel string

	PromptURL secret.Value
	Tools     []incident.Tool
	Rounds    map[alert.Severity]int

	// AnalysisLimit and DailyBudget are in tokens. Zero, or a nil Ledger, is no limit.
	AnalysisLimit, DailyBudget int64
	Ledger                     Ledger

	Timeout       time.Duration // of one call
	ProbeInterval time.Duration
	Concurrency   int // analyses at once

	Tracker    *degrade.Tracker
	Redactor   *secret.Redactor
	Registerer prometheus.Registerer
}

// Pool is the configured providers. It is safe for concurrent use.
type Pool struct {
	cfg       Config
	client    *http.Client
	providers []*provider
	prompt    *prompt
	metrics   *metrics
}

// New returns nil if no provider is configured. It contacts nothing.
func New(cfg Config) (*Pool, error) {
	p := &Pool{cfg: cfg, client: newClient(cfg.Concurrency)}
	if cfg.AnthropicKey.IsSet() || cfg.AnthropicToken.IsSet() || cfg.AnthropicURL != "" {
		p.providers = append(p.providers, &provider{analyst: incident.Anthropic, api: newAnthropic(&cfg, checked{p.client}), models: cfg.ClaudeModels})
	}
	switch reachable := cfg.OpenAIKey.IsSet() || cfg.OpenAIURL != ""; {
	case reachable && cfg.OpenAIModel != "":
		models := map[alert.Severity]string{}
		for _, severity := range alert.Severities() {
			models[severity] = cfg.OpenAIModel
		}
		p.providers = append(p.providers, &provider{analyst: incident.OpenAI, api: newOpenAI(&cfg, checked{p.client}), models: models})
	case reachable:
		return nil, errors.New("llm: OPENAI_API_KEY or OPENAI_BASE_URL is set, so OPENAI_MODEL must name a model")
	case cfg.OpenAIModel != "":
		return nil, errors.New("llm: OPENAI_MODEL is set, so OPENAI_BASE_URL or OPENAI_API_KEY must say where it runs")
	}
	if len(p.providers) == 0 {
		return nil, nil
	}
	if err := p.track(); err != nil {
		return nil, fmt.Errorf("llm: %w", err)
	}
	return p, nil
}

// track gives each part its bulkhead, its policy and its metrics.
func (p *Pool) track() (err error) {
	for _, provider := range p.providers {
		// Beside the workers' calls, there is room for some that have hung.
		if provider.slots, err = bulkhead.New(bulkhead.Config{Limit: 2 * p.cfg.Concurrency}); err != nil {
			return err
		}
		err = p.cfg.Tracker.SetPolicy(provider.subsystem(), degrade.Policy{
			ProbeInterval: p.cfg.ProbeInterval, MaxInterval: 5 * p.cfg.ProbeInterval, ProbeTimeout: p.cfg.Timeout,
		})
		if err != nil {
			return err
		}
	}
	if err := p.followFirst(); err != nil {
		return err
	}
	if p.prompt, err = newPrompt(&p.cfg, checked{&http.Client{Transport: p.client.Transport}}); err != nil {
		return err
	}
	p.metrics, err = newMetrics(p.cfg.Registerer, p.providers)
	return err
}

// Dependencies describes the providers and the prompt's server. A nil Pool has none.
func (p *Pool) Dependencies() (all []dependency.Dependency) {
	if p == nil {
		return nil
	}
	for _, provider := range p.providers {
		all = append(all, dependency.Dependency{Name: provider.subsystem(), Probe: provider.probe(p), Interval: p.cfg.ProbeInterval, Bulkhead: provider.slots})
	}
	return append(all, p.prompt.dependencies()...)
}

// Close closes idle connections.
func (p *Pool) Close() {
	if p != nil {
		p.client.CloseIdleConnections()
	}
}

// Analyze asks each provider in turn, once, and uses no tools if cheap is set.
//
// Its error is rejected if no provider was asked, and permanent if asking again
// would not help: the budget is spent, or the request was refused. The analysis
// holds the tokens that were spent even then.
func (p *Pool) Analyze(ctx context.Context, c incident.Case, cheap bool) (incident.Analysis, error) {
	severity := c.Alerts[0].Severity
	job := &inquiry{pool: p, severity: severity, system: p.prompt.text(ctx), question: question(&c, time.Now())}
	if !cheap && len(p.cfg.Tools) > 0 {
		job.rounds = p.cfg.Rounds[severity]
	}
	var failures []string
	steps := make([]degrade.Step[string], len(p.providers))
	for n, provider := range p.providers {
		steps[n] = degrade.Step[string]{Name: string(provider.analyst), Subsystem: provider.subsystem(), Run: func(ctx context.Context) (string, error) {
			answer, err := bulkhead.Do(ctx, provider.slots, func(ctx context.Context) (string, error) { return job.ask(ctx, provider) })
			err = p.cfg.Redactor.Error(err)
			p.park(provider, err)
			if err != nil {
				failures = append(failures, fmt.Sprintf("%s: %v", provider.analyst, err))
			}
			return answer, err
		}}
	}
	// A provider that hangs must leave time for the next.
	if deadline, ok := ctx.Deadline(); ok && len(steps) > 1 && p.usable(p.providers[1]) {
		steps[0].Timeout = time.Until(deadline) / 2
	}
	answer, servedBy, err := degrade.WithFallback(ctx, p.cfg.Tracker, Subsystem, steps...)
	if err != nil {
		err = &poolError{cmp.Or(strings.Join(failures, "; "), "every provider is out of use"), err}
		return incident.Analysis{Usage: job.usage}, cmp.Or(p.cfg.Redactor.Error(job.final), err)
	}

	analysis := parseAnswer(p.cfg.Redactor.Text(answer))
	analysis.Analyst, analysis.Model, analysis.At = incident.Analyst(servedBy), job.model, time.Now()
	analysis.Usage, analysis.ToolCalls = job.usage, job.toolCalls
	analysis.Runbook = c.Alerts[0].Runbook()
	analysis.Caveats = slices.Concat(job.caveats, c.Evidence.Gaps)
	return analysis, nil
}

// poolError is the chain's error, in words fit for a notification.
type poolError struct {
	words string
	chain error
}

func (e *poolError) Error() string { return e.words }
func (e *poolError) Unwrap() error { return e.chain }
