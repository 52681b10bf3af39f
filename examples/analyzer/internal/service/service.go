package service

import (
	"context"
	"io"
	"net"
	"strings"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/config"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
)

// Service is a running analyzer.
type Service struct {
	*parts
	guards
	db        *store.Store
	triage    *triage.Triage
	publicURL string

	web, metrics net.Listener
	failed       chan error
}

// Start starts the service. Notifications go to stdout if no channel is
// configured, and the log goes to stderr. ctx bounds only the start.
func Start(ctx context.Context, cfg *config.Config, stdout, stderr io.Writer) (*Service, error) {
	if err := cfg.Servable(); err != nil {
		return nil, err
	}
	p, err := newParts(cfg, stderr)
	if err != nil {
		return nil, err
	}
	s := &Service{parts: p, failed: make(chan error, 2)}
	if err := s.start(ctx, stdout); err != nil {
		s.close()
		return nil, err
	}
	s.logSettings()
	return s, nil
}

// start goes from the last stage to the first, and so Stop stops intake first.
func (s *Service) start(ctx context.Context, stdout io.Writer) (err error) {
	if err := s.listen(); err != nil {
		return err
	}
	if s.publicURL = strings.TrimRight(s.cfg.PublicURL, "/"); s.publicURL == "" && s.cfg.AdminToken.IsSet() {
		s.publicURL = s.URL()
	}
	if err := s.addNotifier(stdout, s.publicURL); err != nil {
		return err
	}
	if s.db, err = s.openStore(ctx, s.notifier.Channels()); err != nil {
		return err
	}
	if err := s.addModels(s.db); err != nil {
		return err
	}
	if s.guards, err = s.newGuards(); err != nil {
		return err
	}
	if err := s.startHealthNotices(); err != nil {
		return err
	}
	if err := s.startTriage(ctx, s.startOutbox()); err != nil {
		return err
	}
	s.watchDependencies()
	return s.serve()
}

// Failed gets the error of a listener that has stopped by itself.
func (s *Service) Failed() <-chan error { return s.failed }

// Storming reports whether there is a storm.
func (s *Service) Storming() bool { return s.storm.Active() }

// BreakerOpen reports whether calls to the models are being held back.
func (s *Service) BreakerOpen() bool { return s.breaker.State() != breaker.Closed }

// Healthy reports whether every subsystem is.
func (s *Service) Healthy() bool { return s.tracker.Level() == degrade.Healthy }

// Stop stops intake, finishes the jobs that are due, sends every digest and
// empties the outbox, each within ten seconds. The next start does what is left.
func (s *Service) Stop() {
	s.log.Info("stopping")
	s.close()
	s.log.Info("stopped")
}

func (s *Service) logSettings() {
	var dependencies []string
	for _, d := range s.dependencies() {
		dependencies = append(dependencies, d.Name)
	}
	cfg := s.cfg
	s.log.Info("protections (0 is off)", "cooldown", seconds(cfg.CooldownSeconds), "group_cooldown", seconds(cfg.GroupCooldownSeconds),
		"storm_threshold", cfg.StormModeThreshold, "breaker_threshold", cfg.CircuitBreakerThreshold, "daily_budget", cfg.DailyTokenBudget)
	s.log.Info("in use", "dependencies", strings.Join(dependencies, ","), "rules_only", s.models == nil,
		"postgresql", cfg.DatabaseURL.IsSet(), "redis", s.fleet != nil, "dashboard", cfg.AdminToken.IsSet())
	s.log.Info("listening", "address", s.web.Addr().String(), "metrics", s.metrics.Addr().String())
}
