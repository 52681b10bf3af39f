package analyst

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/wire"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// The default models. A server other than OpenAI's own has none.
const (
	DefaultClaudeModel = wire.DefaultClaudeModel
	DefaultOpenAIModel = wire.DefaultOpenAIModel
)

// Config describes a Pool.
type Config struct {
	Anthropic Provider // on if it has an APIKey or an AuthToken
	OpenAI    Provider // on if it has an APIKey or a BaseURL

	// Rounds is how often a model may call tools before it must answer. A severity
	// that is missing gets none.
	Rounds map[alert.Severity]int
	Tools  []incident.Tool
	// PromptURL holds guidance to use in place of the embedded one.
	PromptURL secret.Value

	CallTimeout   time.Duration // of one call to a model; default 90s
	ProbeInterval time.Duration // default 60s
	Concurrency   int           // analyses at once for each provider; default 5

	TokenCap    int64 // for one analysis; 0 is off
	DailyBudget int64 // tokens in a UTC day; 0 is off, and so is a nil Ledger
	Ledger      Ledger

	// Each of these may be nil.
	Tracker    *degrade.Tracker
	Redactor   *secret.Redactor
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Provider says how to reach one model API.
type Provider struct {
	APIKey    secret.Value
	AuthToken secret.Value // Anthropic's Bearer token
	BaseURL   string       // empty for the vendor's own
	Model     string
	// Models overrides Model for a severity, unless the entry is empty.
	Models map[alert.Severity]string
}

func (c *Config) hasAnthropic() bool {
	return c.Anthropic.APIKey.IsSet() || c.Anthropic.AuthToken.IsSet()
}

func (c *Config) hasOpenAI() bool { return c.OpenAI.APIKey.IsSet() || c.OpenAI.BaseURL != "" }

// complete fills in the defaults, and names what is wrong.
func (c *Config) complete() error {
	c.CallTimeout = cmp.Or(c.CallTimeout, 90*time.Second)
	c.ProbeInterval = cmp.Or(c.ProbeInterval, time.Minute)
	c.Concurrency = cmp.Or(c.Concurrency, 5)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Anthropic.Model = cmp.Or(c.Anthropic.Model, DefaultClaudeModel)
	if c.OpenAI.BaseURL == "" {
		c.OpenAI.Model = cmp.Or(c.OpenAI.Model, DefaultOpenAIModel)
	}
	switch {
	case c.OpenAI.Model == "":
		return errors.New("analyst: OPENAI_BASE_URL needs OPENAI_MODEL, the name of a model on that server")
	case c.CallTimeout < 0 || c.ProbeInterval < 0 || c.Concurrency < 0 || c.TokenCap < 0 || c.DailyBudget < 0:
		return errors.New("analyst: CallTimeout, ProbeInterval, Concurrency, TokenCap and DailyBudget must be 0 or more")
	}
	return nil
}

func (p *Provider) model(severity alert.Severity) string { return cmp.Or(p.Models[severity], p.Model) }
