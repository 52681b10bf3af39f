// Package notify delivers notifications: the channels, the outbox that outlasts
// their outages, and the notices of the analyzer's own health.
package notify

import (
	"io"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Config describes the channels. A channel is on if its URL is set, and Stdout
// is used if none is. Every field may be left zero.
type Config struct {
	NtfyURL   secret.Value
	NtfyTopic string // the default is the last part of NtfyURL's path
	NtfyToken secret.Value

	DiscordURL, SlackURL, WebhookURL secret.Value

	Stdout io.Writer // the default is os.Stdout
	// Link leads to the dashboard, from health notices and merged backlogs.
	Link string

	// ProbeInterval is the wait before a channel that has failed is probed. It
	// doubles, up to four times as long. The default is 15s.
	ProbeInterval time.Duration
	// Timeout is the deadline of one request. The default is 10s.
	Timeout time.Duration
	// RetryFor is how long a notification is retried before it becomes a dead
	// letter. The default is 72h.
	RetryFor time.Duration

	Tracker    *degrade.Tracker
	Redactor   *secret.Redactor
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}
