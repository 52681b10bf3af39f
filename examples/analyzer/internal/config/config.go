// Package config reads the analyzer's settings from flags and the environment.
package config

import (
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Config is every setting. A number's "range" tag gives its bounds, and a URL's
// "url" tag the schemes that it may have.
type Config struct {
	Server     `embed:"" group:"Server"`
	Channels   `embed:"" group:"Channels (with none, notifications go to standard output)"`
	Models     `embed:"" group:"Models (with none, the rules analyst answers)"`
	Evidence   `embed:"" group:"Evidence"`
	Protection `embed:"" group:"Protection (0 turns one off)"`
	Storage    `embed:"" group:"Storage"`
}

// Server is the settings of the HTTP listeners and the workers.
type Server struct {
	WebhookSecret secret.Value `env:"WEBHOOK_SECRET" help:"Required to serve. Senders give it as a Bearer token or Basic password, or sign with it (Grafana)."`
	AdminToken    secret.Value `env:"ADMIN_TOKEN" help:"Opens the dashboard and the API, as a Bearer token or Basic password. They are closed without it."`
	ListenHost    string       `env:"LISTEN_HOST" default:"127.0.0.1" help:"Address to listen on; 0.0.0.0 for all."`
	Port          int          `env:"PORT" default:"8080" range:"0,65535" help:"Port of the webhooks and the dashboard; 0 picks a free one."`
	MetricsPort   int          `env:"METRICS_PORT" default:"9101" range:"0,65535" help:"Port of /metrics; 0 picks a free one."`
	PublicURL     string       `env:"PUBLIC_URL" url:"http,https" help:"Where people reach the dashboard, for the links in notifications. By default, the address listened on, if ADMIN_TOKEN is set."`
	Workers       int          `env:"WORKERS" default:"5" range:"1,1000" help:"Analyses that run at once."`
}

// Channels is the settings of where notifications go.
type Channels struct {
	NtfyPublishURL       secret.Value  `env:"NTFY_PUBLISH_URL" url:"http,https" help:"An ntfy server, such as https://ntfy.sh."`
	NtfyPublishTopic     string        `env:"NTFY_PUBLISH_TOPIC" help:"The topic on that server."`
	NtfyPublishToken     secret.Value  `env:"NTFY_PUBLISH_TOKEN" help:"An access token for that topic."`
	DiscordWebhookURL    secret.Value  `env:"DISCORD_WEBHOOK_URL" url:"http,https" help:"A Discord webhook."`
	SlackWebhookURL      secret.Value  `env:"SLACK_WEBHOOK_URL" url:"http,https" help:"A Slack incoming webhook."`
	NotifyWebhookURL     secret.Value  `env:"NOTIFY_WEBHOOK_URL" url:"http,https" help:"Any URL that takes a POST of JSON."`
	HealthNotifyInterval time.Duration `env:"HEALTH_NOTIFY_INTERVAL" default:"30s" range:"0s,24h" help:"How long changes in the analyzer's own health are gathered into one notice; 0 sends none."`
}

// Models is the settings of the model providers.
type Models struct {
	AnthropicAPIKey     secret.Value `env:"ANTHROPIC_API_KEY" help:"Turns Anthropic on, as the first provider."`
	AnthropicAuthToken  secret.Value `env:"ANTHROPIC_AUTH_TOKEN" help:"A Bearer token to use instead, as some gateways need."`
	AnthropicBaseURL    string       `env:"ANTHROPIC_BASE_URL" url:"http,https" help:"A gateway to use instead of Anthropic's own address."`
	ClaudeModel         string       `env:"CLAUDE_MODEL" default:"${claude_model}" help:"The Anthropic model."`
	ClaudeModelCritical string       `env:"CLAUDE_MODEL_CRITICAL" help:"Another model for critical alerts."`
	ClaudeModelWarning  string       `env:"CLAUDE_MODEL_WARNING" help:"Another model for warnings."`
	ClaudeModelInfo     string       `env:"CLAUDE_MODEL_INFO" help:"Another model for info alerts."`

	OpenAIAPIKey  secret.Value `name:"openai-api-key" env:"OPENAI_API_KEY" help:"The key for an OpenAI-compatible server, the second provider."`
	OpenAIBaseURL string       `name:"openai-base-url" env:"OPENAI_BASE_URL" url:"http,https" help:"That server, such as http://localhost:11434/v1 for Ollama."`
	OpenAIModel   string       `name:"openai-model" env:"OPENAI_MODEL" help:"The model on that server."`

	MaxAgentRounds         int  `env:"MAX_AGENT_ROUNDS" default:"10" range:"0,50" help:"Rounds of tool calls in one analysis."`
	MaxAgentRoundsCritical *int `env:"MAX_AGENT_ROUNDS_CRITICAL" range:"0,50" help:"Another number for critical alerts."`
	MaxAgentRoundsWarning  *int `env:"MAX_AGENT_ROUNDS_WARNING" range:"0,50" help:"Another number for warnings."`
	MaxAgentRoundsInfo     *int `env:"MAX_AGENT_ROUNDS_INFO" range:"0,50" help:"Another number for info alerts."`

	PromptURL        secret.Value  `env:"PROMPT_URL" url:"http,https" help:"A system prompt to fetch and use instead of the embedded one."`
	LLMTimeout       time.Duration `name:"llm-timeout" env:"LLM_TIMEOUT" default:"60s" range:"100ms,1h" help:"How long one call to a model may take."`
	LLMProbeInterval time.Duration `name:"llm-probe-interval" env:"LLM_PROBE_INTERVAL" default:"60s" range:"10ms,15m" help:"How soon a failing provider is first probed."`
}

// Evidence is the settings of what is read to explain an alert.
type Evidence struct {
	PrometheusURL   secret.Value `env:"PROMETHEUS_URL" url:"http,https" help:"The Prometheus to query. It may hold a user and password."`
	Kubeconfig      string       `env:"KUBECONFIG" help:"A kubeconfig for reading pods, events and logs. In a pod, its service account is used by default."`
	EvidenceCluster string       `env:"EVIDENCE_CLUSTER" help:"The value of the cluster label that these two cover. Alerts from other clusters get no evidence."`
}

// Protection is the settings that keep floods and bills down.
type Protection struct {
	CooldownSeconds               int           `env:"COOLDOWN_SECONDS" default:"300" range:"0,86400" help:"An alert that fires again this soon is not analysed again."`
	GroupCooldownSeconds          int           `env:"GROUP_COOLDOWN_SECONDS" default:"60" range:"0,86400" help:"Alerts of one name, namespace, cluster and severity this close together are one incident."`
	StormModeThreshold            int           `env:"STORM_MODE_THRESHOLD" default:"50" range:"0,100000" help:"More new alerts than this in 5 minutes are a storm: no tools, and digests."`
	StormModeNotifyInterval       time.Duration `env:"STORM_MODE_NOTIFY_INTERVAL" default:"60s" range:"0s,24h" help:"How long the digests of a storm, of suppressed alerts and of resolves gather."`
	CircuitBreakerThreshold       int           `env:"CIRCUIT_BREAKER_THRESHOLD" default:"5" range:"0,100" help:"Failed analyses in a row that stop calls to the models."`
	CircuitBreakerOpenSeconds     int           `env:"CIRCUIT_BREAKER_OPEN_SECONDS" default:"60" range:"1,3600" help:"How long they stay stopped before one is tried."`
	CircuitBreakerMaxProbeSeconds *int          `env:"CIRCUIT_BREAKER_MAX_PROBE_SECONDS" range:"1,3600" help:"How long that one may take. By default 60, or LLM_TIMEOUT for each provider if that is more."`
	CircuitBreakerNotifyInterval  time.Duration `env:"CIRCUIT_BREAKER_NOTIFY_INTERVAL" default:"300s" range:"0s,24h" help:"How long the digest of alerts that got no model gathers."`
	DailyTokenBudget              int           `env:"DAILY_TOKEN_BUDGET" default:"5000000" range:"0,2000000000" help:"Tokens for each UTC day, a fifth of them kept for critical alerts."`
	AnalysisTokenLimit            int           `env:"ANALYSIS_TOKEN_LIMIT" default:"200000" range:"0,100000000" help:"Tokens for one analysis."`
	MaxPending                    int           `env:"MAX_PENDING" default:"100000" range:"0,100000000" help:"Incidents that may wait for an analysis before new alerts get 503."`
	ProbeInterval                 time.Duration `env:"PROBE_INTERVAL" default:"15s" range:"10ms,15m" help:"How soon a failing evidence source or channel is first probed."`
}

// Storage is the settings of where state is kept.
type Storage struct {
	DataDir     string        `env:"DATA_DIR" help:"Holds the SQLite database. By default, breakwater-analyzer in the user's state directory."`
	DatabaseURL secret.Value  `env:"DATABASE_URL" url:"postgres,postgresql" help:"A PostgreSQL database to use instead, as replicas must."`
	RedisURL    secret.Value  `env:"REDIS_URL" url:"redis,rediss" help:"A Redis through which replicas share cooldowns, the storm, the breaker and health."`
	Retention   time.Duration `env:"RETENTION" default:"30d" range:"0s,3650d" help:"How long finished incidents are kept; 0 for ever."`
}
