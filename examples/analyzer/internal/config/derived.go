package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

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
		c.WebhookSecret, c.AdminToken, c.NtfyPublishURL, c.NtfyPublishToken, c.DiscordWebhookURL, c.SlackWebhookURL,
		c.NotifyWebhookURL, c.AnthropicAPIKey, c.AnthropicAuthToken, c.OpenAIAPIKey, c.PromptURL, c.DatabaseURL, c.RedisURL,
	}
	// With no credential in it, this address is in every alert's link, and no secret.
	if strings.ContainsAny(c.PrometheusURL.Get(), "@?") {
		own = append(own, c.PrometheusURL)
	}
	return secret.NewRedactor(own...)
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
