// Package service wires the analyzer's parts together, for each of its commands.
package service

import (
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/config"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
	"github.com/breakwater/breakwater/examples/analyzer/internal/evidence"
	"github.com/breakwater/breakwater/examples/analyzer/internal/llm"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notify"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
)

// parts are what every command needs. Making one contacts nothing.
type parts struct {
	cfg      *config.Config
	redactor *secret.Redactor
	log      *slog.Logger
	registry *prometheus.Registry
	tracker  *degrade.Tracker
	evidence *evidence.Gatherer
	models   *llm.Pool // nil with no provider
	notifier *notify.Notifier

	// closers run last first, as deferred calls do.
	closers []func(context.Context) error
}

func newParts(cfg *config.Config, stderr io.Writer) (p *parts, err error) {
	p = &parts{cfg: cfg, redactor: cfg.Redactor(), registry: prometheus.NewRegistry()}
	p.log = slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{ReplaceAttr: p.redactor.ReplaceAttr}))

	// A provider that degraded sooner would keep the breaker from ever opening.
	models := degrade.Policy{FailureThreshold: cfg.CircuitBreakerThreshold}
	p.tracker, err = degrade.New(degrade.Config{
		Policies: map[string]degrade.Policy{
			llm.Subsystem: models, llm.Subsystem + ":*": models,
			triage.Database: {ProbeInterval: time.Second, MaxInterval: 5 * time.Second},
		},
		OnChange: func(t degrade.Transition) {
			p.log.Warn("health changed", "subsystem", t.Subsystem, "from", t.From, "to", t.To, "reason", t.Reason)
		},
	})
	if err != nil {
		return nil, err
	}
	p.onClose(p.tracker.Stop)

	p.evidence, err = evidence.New(evidence.Config{
		PrometheusURL: cfg.PrometheusURL, Kubeconfig: cfg.Kubeconfig, InCluster: inCluster(), Cluster: cfg.EvidenceCluster,
		Tracker: p.tracker, Redactor: p.redactor, ProbeInterval: cfg.ProbeInterval, Concurrency: cfg.Workers,
	})
	return p, err
}

// inCluster reports whether this is a pod with a service account.
func inCluster() bool {
	_, err := os.Stat("/var/run/secrets/kubernetes.io/serviceaccount/token")
	return err == nil && os.Getenv("KUBERNETES_SERVICE_HOST") != ""
}

func (p *parts) addNotifier(stdout io.Writer, link string) (err error) {
	cfg := p.cfg
	p.notifier, err = notify.New(notify.Config{
		NtfyURL: cfg.NtfyPublishURL, NtfyTopic: cfg.NtfyPublishTopic, NtfyToken: cfg.NtfyPublishToken,
		DiscordURL: cfg.DiscordWebhookURL, SlackURL: cfg.SlackWebhookURL, WebhookURL: cfg.NotifyWebhookURL,
		Stdout: stdout, Link: link, ProbeInterval: cfg.ProbeInterval,
		Tracker: p.tracker, Redactor: p.redactor, Logger: p.log, Registerer: p.registry,
	})
	if err == nil {
		p.onClose(func(context.Context) error { p.notifier.Close(); return nil })
	}
	return err
}

func (p *parts) dependencies() []dependency.Dependency {
	return slices.Concat(p.models.Dependencies(), p.evidence.Dependencies(), p.notifier.Dependencies())
}

func (p *parts) onClose(closer func(context.Context) error) { p.closers = append(p.closers, closer) }

// closeTime is how long each part may take to stop.
const closeTime = 10 * time.Second

// close stops every part. One that fails to is only logged: the database holds
// whatever it left undone.
func (p *parts) close() {
	for _, closer := range slices.Backward(p.closers) {
		ctx, cancel := context.WithTimeout(context.Background(), closeTime)
		if err := closer(ctx); err != nil {
			p.log.Warn("a part did not stop cleanly", "error", err)
		}
		cancel()
	}
	p.closers = nil
}
