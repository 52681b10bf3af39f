package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/config"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

func settings() (fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[config.Config]()) {
		if field.Tag.Get("env") != "" {
			fields = append(fields, field)
		}
	}
	return fields
}

// parse reads an environment that has nothing but env, given as NAME=value.
func parse(t *testing.T, env ...string) (*config.Config, error) {
	t.Helper()
	for _, field := range settings() {
		t.Setenv(field.Tag.Get("env"), "")
		t.Setenv(field.Tag.Get("env")+"_FILE", "")
	}
	for _, setting := range env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	var cfg config.Config
	_, err := config.Parse(&cfg, nil)
	return &cfg, err
}

func TestBlankVariablesLeaveEveryProtectionOn(t *testing.T) {
	cfg, err := parse(t)
	require.NoError(t, err)
	assert.Equal(t, config.Protection{
		CooldownSeconds: 300, GroupCooldownSeconds: 60, StormModeThreshold: 50, StormModeNotifyInterval: time.Minute,
		CircuitBreakerThreshold: 5, CircuitBreakerOpenSeconds: 60,
		CircuitBreakerNotifyInterval: 5 * time.Minute, DailyTokenBudget: 5_000_000, AnalysisTokenLimit: 200_000,
		MaxPending: 100_000, ProbeInterval: 15 * time.Second,
	}, cfg.Protection)
	assert.Equal(t, "127.0.0.1", cfg.ListenHost)
	assert.Equal(t, 30*24*time.Hour, cfg.Retention)
	assert.Equal(t, 10, cfg.Rounds()[alert.Info])
	assert.ErrorContains(t, cfg.Servable(), "WEBHOOK_SECRET")
}

func TestValuesAreReadAsPeopleTypeThem(t *testing.T) {
	cfg, err := parse(t, "PORT= 9000 ", "RETENTION=2 W", "STORM_MODE_NOTIFY_INTERVAL=1.5M", "CIRCUIT_BREAKER_NOTIFY_INTERVAL=0",
		"MAX_AGENT_ROUNDS_INFO=0", "CLAUDE_MODEL=small", "CLAUDE_MODEL_CRITICAL=large\n", "PROMETHEUS_URL=HTTP://prometheus:9090")
	require.NoError(t, err)
	assert.Equal(t, 9000, cfg.Port)
	assert.Equal(t, 14*24*time.Hour, cfg.Retention)
	assert.Equal(t, 90*time.Second, cfg.StormModeNotifyInterval)
	assert.Zero(t, cfg.CircuitBreakerNotifyInterval)
	assert.Equal(t, map[alert.Severity]int{alert.Critical: 10, alert.Warning: 10, alert.Info: 0}, cfg.Rounds())
	assert.Equal(t, map[alert.Severity]string{alert.Critical: "large", alert.Warning: "small", alert.Info: "small"}, cfg.ClaudeModels())
}

func TestEachRangeTakesItsBoundsAndIsNamedInTheError(t *testing.T) {
	for _, field := range settings() {
		name := field.Tag.Get("env")
		low, high, bounded := strings.Cut(field.Tag.Get("range"), ",")
		if !bounded {
			assert.NotContains(t, []reflect.Kind{reflect.Int, reflect.Int64, reflect.Pointer}, field.Type.Kind(), "%s has no range", name)
			continue
		}
		for _, value := range []string{low, high} {
			_, err := parse(t, name+"="+value)
			assert.NoError(t, err)
		}
		for _, value := range []string{"-" + high, "1" + high, "many"} {
			_, err := parse(t, name+"="+value)
			assert.ErrorContains(t, err, name+" must be")
			assert.ErrorContains(t, err, "from "+low+" to "+high)
		}
	}
}

func TestDurationWithNoUnitIsAnError(t *testing.T) {
	_, err := parse(t, "RETENTION=30")
	assert.ErrorContains(t, err, "RETENTION must be a duration with its unit")
}

func TestEachSecretHasAFileFormAndIsKnownToTheRedactor(t *testing.T) {
	for _, field := range settings() {
		if field.Type != reflect.TypeFor[secret.Value]() {
			continue
		}
		name, value := field.Tag.Get("env"), "plainwordsofours"
		if scheme, _, _ := strings.Cut(field.Tag.Get("url"), ","); scheme != "" {
			value = scheme + "://user:" + value + "@localhost/"
		}
		path := filepath.Join(t.TempDir(), "secret")
		require.NoError(t, os.WriteFile(path, []byte(value+"\n"), 0o600))

		cfg, err := parse(t, name+"_FILE="+path)
		require.NoError(t, err)
		assert.Equal(t, value, reflect.ValueOf(cfg).Elem().FieldByIndex(field.Index).Interface().(secret.Value).Get())
		assert.Equal(t, "saw [redacted]", cfg.Redactor().Text("saw plainwordsofours"), name)

		_, err = parse(t, name+"_FILE="+path, name+"="+value)
		assert.ErrorContains(t, err, "both set")
		_, err = parse(t, name+"_FILE="+path+".missing")
		assert.ErrorContains(t, err, name+"_FILE")
	}
}

func TestBareAddressOfAServerIsNoSecret(t *testing.T) {
	cfg, err := parse(t, "REDIS_URL=redis://cache:6379/0", "NTFY_PUBLISH_URL=https://ntfy.example.com", "PROMETHEUS_URL=http://metrics/prometheus")
	require.NoError(t, err)
	const text = "down: redis://cache:6379/0 https://ntfy.example.com http://metrics/prometheus"
	assert.Equal(t, text, cfg.Redactor().Text(text))
}

func TestProbeHasTimeForEachProviderUnlessItsLimitIsSet(t *testing.T) {
	for want, env := range map[time.Duration][]string{
		time.Minute:      nil,
		5 * time.Minute:  {"LLM_TIMEOUT=5m", "OPENAI_MODEL=local"},
		10 * time.Minute: {"LLM_TIMEOUT=5m", "OPENAI_MODEL=local", "ANTHROPIC_API_KEY=key"},
		time.Second:      {"LLM_TIMEOUT=5m", "CIRCUIT_BREAKER_MAX_PROBE_SECONDS=1"},
	} {
		cfg, err := parse(t, env...)
		require.NoError(t, err)
		assert.Equal(t, want, cfg.MaxProbe())
	}
}

func TestBadURLIsNamedButNotQuoted(t *testing.T) {
	_, err := parse(t, "SLACK_WEBHOOK_URL=hooks.example.com/services/hunter2")
	require.ErrorContains(t, err, "SLACK_WEBHOOK_URL must be a URL that starts with http:// or https://")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestFromFlagsIgnoresTheEnvironment(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "ambient")
	t.Setenv("ADMIN_TOKEN_FILE", "missing")
	cfg, err := config.FromFlags("--port=1")
	require.NoError(t, err)
	assert.Equal(t, 1, cfg.Port)
	assert.False(t, cfg.AnthropicAPIKey.IsSet())
}

func TestReferenceListsEverySettingWithItsDefaultAndRange(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/analyzer/configuration.md")
	if os.IsNotExist(err) {
		t.Skip("the docs are not part of this module's zip")
	}
	require.NoError(t, err)
	for _, field := range settings() {
		name := field.Tag.Get("env")
		_, row, found := strings.Cut(string(page), "\n| `"+name+"`")
		require.True(t, found, name)
		row, _, _ = strings.Cut(row, "\n")
		if value := field.Tag.Get("default"); !strings.HasPrefix(value, "$") {
			assert.Contains(t, row, value, name)
		}
		assert.Contains(t, row, strings.Replace(field.Tag.Get("range"), ",", " to ", 1), name)
	}
}
