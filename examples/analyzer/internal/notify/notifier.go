package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

// Notifier holds the configured channels. It is safe for concurrent use.
type Notifier struct {
	cfg      Config
	client   *http.Client
	channels []*channel
	retrier  *retry.Retrier
	metrics  *metrics
}

// New returns a Notifier, or an error that names the variable that is wrong.
// It contacts nothing.
func New(cfg Config) (*Notifier, error) {
	return newNotifier(cfg, http.DefaultTransport.(*http.Transport).Clone())
}

func newNotifier(cfg Config, transport http.RoundTripper) (*Notifier, error) {
	if min(cfg.ProbeInterval, cfg.Timeout, cfg.RetryFor) < 0 {
		return nil, errors.New("notify: ProbeInterval, Timeout and RetryFor must not be negative")
	}
	cfg.ProbeInterval = cmp.Or(cfg.ProbeInterval, 15*time.Second)
	cfg.Timeout = cmp.Or(cfg.Timeout, 10*time.Second)
	cfg.RetryFor = cmp.Or(cfg.RetryFor, 72*time.Hour)
	cfg.Stdout = cmp.Or[io.Writer](cfg.Stdout, os.Stdout)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))

	n := &Notifier{cfg: cfg, metrics: newMetrics(cfg.Registerer), client: &http.Client{
		Transport: transport,
		// A redirect would hand the message, and perhaps the credential, to a
		// server that nobody configured, or turn the POST into an empty GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	var err error
	if n.retrier, err = retry.New(retry.Config{Delay: min(time.Second, cfg.ProbeInterval), MaxDelay: cfg.ProbeInterval}); err != nil {
		return nil, fmt.Errorf("notify: %w", err)
	}
	if err := n.addChannels(); err != nil {
		return nil, err
	}
	return n, nil
}

func (n *Notifier) addChannels() error {
	ntfy, err := newNtfy(n.cfg)
	if err != nil {
		return err
	}
	for _, s := range []*service{ntfy, newDiscord(n.cfg.DiscordURL), newSlack(n.cfg.SlackURL), newWebhook(n.cfg.WebhookURL)} {
		if !s.url.IsSet() {
			continue
		}
		if _, err := s.parseURL(); err != nil {
			return fmt.Errorf("notify: %w", err)
		}
		if err := n.add(s.name, s.pace, s.sender(n.client, n.cfg.Redactor)); err != nil {
			return err
		}
	}
	if len(n.channels) == 0 {
		return n.add("stdout", pace{}, printer(n.cfg.Stdout))
	}
	return nil
}

// Channels returns the names of the channels, of which there is at least one.
func (n *Notifier) Channels() []string {
	names := make([]string, len(n.channels))
	for i, c := range n.channels {
		names[i] = c.name
	}
	return names
}

// Dependencies describes the channels. None has a Probe, since only a message
// shows that a channel works: the Outbox probes with its oldest.
func (n *Notifier) Dependencies() []dependency.Dependency {
	dependencies := make([]dependency.Dependency, len(n.channels))
	for i, c := range n.channels {
		dependencies[i] = dependency.Dependency{Name: c.subsystem, Interval: n.cfg.ProbeInterval, Bulkhead: c.bulkhead}
	}
	return dependencies
}

// Result is what came of sending to one channel.
type Result struct {
	Channel string
	Err     error
}

// Send makes one attempt on every channel, whatever its health, and returns the
// results in the order of Channels.
func (n *Notifier) Send(ctx context.Context, notification notice.Notification) []Result {
	results := make([]Result, len(n.channels))
	n.each(func(i int, c *channel) { results[i] = Result{c.name, c.send(ctx, notification)} })
	return results
}

// each runs fn for all channels at once, so that one that hangs delays no other.
func (n *Notifier) each(fn func(i int, c *channel)) {
	var running sync.WaitGroup
	for i, c := range n.channels {
		running.Go(func() { fn(i, c) })
	}
	running.Wait()
}

// Close closes idle connections.
func (n *Notifier) Close() { n.client.CloseIdleConnections() }
