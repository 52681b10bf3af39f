package service

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/breakwater/breakwater/adapter/metrics"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notify"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
)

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
