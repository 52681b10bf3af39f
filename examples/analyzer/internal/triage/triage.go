// Package triage decides what becomes of each alert: whether it is new, which
// incident it belongs to, who analyses that, and when people are told.
//
// Each step is one transaction that also records the next step, so whatever has
// been received is named in a notification, wherever the process is killed.
package triage

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/pipeline"
	"github.com/breakwater/breakwater/storm"
)

// Config holds the parts that triage drives, and its limits. A zero cooldown,
// interval or limit, or a nil guard, turns that protection off.
type Config struct {
	Store *store.Store
	// Gather collects the evidence on an incident's members.
	Gather func(context.Context, []alert.Alert) incident.Evidence
	// Models analyses a case, with no tools if cheap. Nil leaves it to the rules.
	Models func(ctx context.Context, c incident.Case, cheap bool) (incident.Analysis, error)
	// OnNotify is called when there may be something new in the outbox.
	OnNotify func()

	Cooldowns               pipeline.Cooldown
	Cooldown, GroupCooldown time.Duration
	Storm                   *storm.Detector
	Breaker                 *breaker.Breaker
	// StormInterval paces every digest but the breaker's.
	StormInterval, BreakerInterval time.Duration

	Workers    int
	MaxPending int
	// StallAfter is how long a job may run before its worker is given up on.
	StallAfter time.Duration
	// RetryDelay is the wait after a job's first failure. It then doubles.
	RetryDelay time.Duration
	Retention  time.Duration
	// PublicURL is where people reach the dashboard, with no slash at the end.
	PublicURL string

	Tracker    *degrade.Tracker
	Redactor   *secret.Redactor
	Registerer prometheus.Registerer
	Logger     *slog.Logger
}

// The subsystems that triage reports on.
const (
	Database = "database"
	Workers  = "workers"
)

// Triage is safe for concurrent use.
type Triage struct {
	cfg     Config
	runner  *pipeline.Runner[task, incident.Analysis]
	metrics *metrics
	// patience carries a worker over a short outage of the database, so that an
	// analysis which has been paid for is not thrown away.
	patience *retry.Retrier

	backlog atomic.Int64 // jobs, replays aside, as of the last poll or admission
	mu      sync.Mutex
	open    *batch

	jobsDue, digestsDue bell
	beat                atomic.Int64 // when the dispatcher last went round, in Unix milliseconds
}

// New returns a Triage that is ready to receive. It analyses and notifies once
// Run is called.
func New(cfg Config) (t *Triage, err error) {
	t = &Triage{cfg: cfg, jobsDue: newBell(), digestsDue: newBell()}
	if t.patience, err = retry.New(retry.Config{MaxAttempts: 30, MaxDelay: 2 * time.Second}); err != nil {
		return nil, err
	}
	if t.runner, err = t.newRunner(); err != nil {
		return nil, err
	}
	if t.metrics, err = t.newMetrics(); err != nil {
		return nil, err
	}
	return t, nil
}

// pollInterval is how soon work is noticed that no bell announces: what has
// fallen due, and what other replicas have left.
const pollInterval = 500 * time.Millisecond

// Run works until stop is closed. It then finishes the jobs that are due, for as
// long as ctx allows, and puts the rest back. Flush sends what they left waiting.
func (t *Triage) Run(ctx context.Context, stop <-chan struct{}) {
	chores, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		t.every(chores, pollInterval, t.digestsDue, "send digests", func() error { return t.sendDigests(chores, 0) })
	})
	running.Go(func() {
		t.every(chores, 10*time.Second, nil, "index alerts for search", func() error { return t.cfg.Store.Index(chores) })
	})
	if t.cfg.Retention > 0 {
		running.Go(func() {
			t.every(chores, min(t.cfg.Retention, time.Hour), nil, "prune", func() error {
				return t.cfg.Store.Prune(chores, time.Now().Add(-t.cfg.Retention))
			})
		})
	}
	t.dispatch(ctx, stop)
	cancel()
	running.Wait()
}

// Flush sends every digest now.
func (t *Triage) Flush(ctx context.Context) error {
	return t.sendDigests(ctx, max(t.cfg.StormInterval, t.cfg.BreakerInterval)+time.Minute)
}

// every does a chore now, and again at each interval or ring, until ctx ends.
func (t *Triage) every(ctx context.Context, interval time.Duration, b bell, name string, chore func() error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if t.usable(Database) {
			t.complain(ctx, name, chore())
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-b:
		}
	}
}

func (t *Triage) usable(subsystem string) bool {
	return dependency.InUse(t.cfg.Tracker.Health(subsystem).Level)
}

// complain logs a failure that a later round will make good.
func (t *Triage) complain(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		t.cfg.Logger.Error("could not "+what, "error", err)
	}
}
