package service

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/breakwater/breakwater/adapter/metrics"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/config"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notify"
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

func (s *Service) startHealthNotices() error {
	if s.cfg.HealthNotifyInterval == 0 {
		return nil
	}
	notices, err := s.notifier.Health(notify.HealthConfig{Interval: s.cfg.HealthNotifyInterval, Cooldown: s.fleet.Cooldown("health", nil)})
	if err != nil {
		return err
	}
	s.onClose(notices.Stop)
	s.tracker.Watch(notices.Observe)
	s.registry.MustRegister(notices.Collector())
	// What failed during the start is news too.
	for name, health := range s.tracker.All() {
		if health.Level != degrade.Healthy {
			notices.Observe(degrade.Transition{Subsystem: name, To: health.Level, Reason: health.Reason, Paused: health.Paused, At: health.Since})
		}
	}
	return nil
}

func (s *Service) startOutbox() *notify.Outbox {
	outbox := s.notifier.Outbox(s.db)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { outbox.Run(ctx) })
	s.onClose(func(ctx context.Context) error {
		outbox.Drain(ctx)
		cancel()
		running.Wait()
		return nil
	})
	s.registry.MustRegister(newOutboxCollector(s.db, s.notifier.Channels()))
	return outbox
}

func (s *Service) startTriage(ctx context.Context, outbox *notify.Outbox) (err error) {
	cfg := triage.Config{
		Store: s.db, Gather: s.evidence.Gather, OnNotify: outbox.Wake,
		Cooldowns: s.fleet.Cooldown("alerts", s.cooldowns),
		Cooldown:  seconds(s.cfg.CooldownSeconds), GroupCooldown: seconds(s.cfg.GroupCooldownSeconds),
		Storm: s.storm, Breaker: s.breaker,
		StormInterval: s.cfg.StormModeNotifyInterval, BreakerInterval: s.cfg.CircuitBreakerNotifyInterval,
		Workers: s.cfg.Workers, MaxPending: s.cfg.MaxPending,
		StallAfter: 2 * s.analysisTimeout(), RetryDelay: min(s.cfg.LLMProbeInterval, 5*time.Second),
		Retention: s.cfg.Retention, PublicURL: s.publicURL,
		Tracker: s.tracker, Redactor: s.redactor, Registerer: s.registry, Logger: s.log,
	}
	if s.models != nil {
		cfg.Models = s.models.Analyze
	}
	if s.triage, err = triage.New(cfg); err != nil {
		return err
	}
	// A fleet finds these in Redis.
	if s.fleet == nil {
		if err := s.triage.Restore(ctx, s.cooldowns, stormWindow); err != nil {
			return err
		}
	}

	work, cancel := context.WithCancel(context.Background())
	stop := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { s.triage.Run(work, stop) })
	s.onClose(s.triage.Flush)
	s.onClose(func(ctx context.Context) error {
		defer cancel()
		context.AfterFunc(ctx, cancel)
		close(stop)
		running.Wait()
		return nil
	})
	return nil
}

// watchDependencies has each subsystem probed while it is failing, and measured.
func (s *Service) watchDependencies() {
	s.tracker.ScheduleProbe(triage.Database, func(ctx context.Context) error { return s.redactor.Error(s.db.Ping(ctx)) }, 0)
	s.tracker.ScheduleProbe(triage.Workers, s.triage.Heartbeat, 2*time.Second)
	for _, d := range s.dependencies() {
		if d.Probe != nil {
			s.tracker.ScheduleProbe(d.Name, d.Probe, d.Interval)
		}
		if d.Bulkhead != nil {
			s.registry.MustRegister(metrics.Bulkhead(d.Name, d.Bulkhead))
		}
	}
	s.registry.MustRegister(metrics.Tracker(s.tracker), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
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
