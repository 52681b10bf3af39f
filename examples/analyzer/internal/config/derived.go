package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Servable reports what the service needs beyond the other commands.
func (c *Config) Servable() error {
	if !c.WebhookSecret.IsSet() {
		return errors.New("WEBHOOK_SECRET is required: set it to a long random string, and give that to the senders")
	}
	return nil
}

// Redactor returns a redactor that knows every secret in c.
func (c *Config) Redactor() *secret.Redactor {
	own := []secret.Value{
		c.WebhookSecret, c.AdminToken, c.NtfyPublishToken, c.DiscordWebhookURL, c.SlackWebhookURL, c.NotifyWebhookURL,
		c.AnthropicAPIKey, c.AnthropicAuthToken, c.OpenAIAPIKey, c.PromptURL, c.DatabaseURL,
	}
	// A server's bare address is no secret, and alerts about that server hold it.
	for _, address := range []secret.Value{c.PrometheusURL, c.RedisURL, c.NtfyPublishURL} {
		u, err := url.Parse(address.Get())
		if err != nil || u.User != nil || u.RawQuery != "" || address == c.NtfyPublishURL && strings.Trim(u.Path, "/") != "" {
			own = append(own, address)
		}
	}
	return secret.NewRedactor(own...)
}

// MaxProbe returns how long the breaker's probe may take. It is a whole analysis,
// and if a healthy one did not fit, the breaker would never close.
func (c *Config) MaxProbe() time.Duration {
	if c.CircuitBreakerMaxProbeSeconds != nil {
		return time.Duration(*c.CircuitBreakerMaxProbeSeconds) * time.Second
	}
	calls := c.LLMTimeout
	if c.OpenAIModel != "" && (c.AnthropicAPIKey.IsSet() || c.AnthropicAuthToken.IsSet() || c.AnthropicBaseURL != "") {
		calls *= 2
	}
	return max(time.Minute, calls)
}

// Dir returns the directory of the SQLite database.
func (s *Storage) Dir() (string, error) {
	if s.DataDir != "" || s.DatabaseURL.IsSet() {
		return s.DataDir, nil
	}
	state := os.Getenv("XDG_STATE_HOME")
	if state == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("set DATA_DIR: %w", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "breakwater-analyzer"), nil
}

// ClaudeModels returns the Anthropic model for each severity.
func (m *Models) ClaudeModels() map[alert.Severity]string {
	return map[alert.Severity]string{
		alert.Critical: cmp.Or(m.ClaudeModelCritical, m.ClaudeModel),
		alert.Warning:  cmp.Or(m.ClaudeModelWarning, m.ClaudeModel),
		alert.Info:     cmp.Or(m.ClaudeModelInfo, m.ClaudeModel),
	}
}

// Rounds returns the rounds of tool calls for each severity.
func (m *Models) Rounds() map[alert.Severity]int {
	return map[alert.Severity]int{
		alert.Critical: *cmp.Or(m.MaxAgentRoundsCritical, &m.MaxAgentRounds),
		alert.Warning:  *cmp.Or(m.MaxAgentRoundsWarning, &m.MaxAgentRounds),
		alert.Info:     *cmp.Or(m.MaxAgentRoundsInfo, &m.MaxAgentRounds),
	}
}
