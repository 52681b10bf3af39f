package service

import (
	"context"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/llm"
)

// addModels takes a nil ledger for a command that keeps no budget.
func (p *parts) addModels(ledger llm.Ledger) (err error) {
	cfg := p.cfg
	p.models, err = llm.New(llm.Config{
		AnthropicKey: cfg.AnthropicAPIKey, AnthropicToken: cfg.AnthropicAuthToken, AnthropicURL: cfg.AnthropicBaseURL, ClaudeModels: cfg.ClaudeModels(),
		OpenAIKey: cfg.OpenAIAPIKey, OpenAIURL: cfg.OpenAIBaseURL, OpenAIModel: cfg.OpenAIModel,
		PromptURL: cfg.PromptURL, Tools: p.evidence.Tools(), Rounds: cfg.Rounds(),
		AnalysisLimit: int64(cfg.AnalysisTokenLimit), DailyBudget: int64(cfg.DailyTokenBudget), Ledger: ledger,
		Timeout: cfg.LLMTimeout, ProbeInterval: cfg.LLMProbeInterval, Concurrency: cfg.Workers,
		Tracker: p.tracker, Redactor: p.redactor, Registerer: p.registry,
	})
	p.onClose(func(context.Context) error { p.models.Close(); return nil })
	return err
}

// analysisTimeout is how long all the calls of one analysis may take.
func (p *parts) analysisTimeout() time.Duration { return max(5*time.Minute, 4*p.cfg.LLMTimeout) }
