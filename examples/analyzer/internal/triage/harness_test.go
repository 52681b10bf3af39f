package triage_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
	"github.com/breakwater/breakwater/pipeline"
	"github.com/breakwater/breakwater/storm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a Triage on a real database, with the service's default protections and
// a model that the test controls.
type rig struct {
	t      require.TestingT
	db     store.Config
	adjust func(*triage.Config)

	*triage.Triage
	cfg  triage.Config
	stop func()

	down  atomic.Bool
	model atomic.Pointer[func(context.Context) error] // runs before each answer
	mu    sync.Mutex
	calls []call
	sent  []notice.Notification
}

type call struct {
	incident.Case
	cheap bool
}

// inBubble runs test with a rig on SQLite, in fake time.
func inBubble(t *testing.T, adjust func(*triage.Config), test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, db: store.Config{Dir: t.TempDir()}, adjust: adjust}
		r.start()
		defer func() { r.stop() }()
		test(t, r)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) start() {
	r.db.Channels = []string{"test"}
	cooldowns := must(cooldown.New(cooldown.Config{}))
	r.cfg = triage.Config{
		Store:     must(store.Open(context.Background(), r.db)),
		Gather:    func(context.Context, []alert.Alert) incident.Evidence { return incident.Evidence{} },
		Models:    r.analyse,
		OnNotify:  func() {},
		Cooldowns: pipeline.Local(cooldowns), Cooldown: 5 * time.Minute, GroupCooldown: time.Minute,
		Storm:         must(storm.New(storm.Config{Threshold: 50})),
		Breaker:       must(breaker.New(breaker.Config{Threshold: 5})),
		StormInterval: time.Minute, BreakerInterval: 5 * time.Minute,
		Workers: 5, StallAfter: 10 * time.Minute, RetryDelay: 5 * time.Second,
		Tracker:    must(degrade.New(degrade.Config{})),
		Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
	}
	if r.adjust != nil {
		r.adjust(&r.cfg)
	}
	r.Triage = must(triage.New(r.cfg))
	require.NoError(r.t, r.Restore(context.Background(), cooldowns, 5*time.Minute))

	ctx, cancel := context.WithCancel(context.Background())
	stop := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx, stop) })
	r.stop = sync.OnceFunc(func() {
		cancel()
		close(stop)
		running.Wait()
		require.NoError(r.t, errors.Join(r.cfg.Tracker.Stop(context.Background()), r.cfg.Store.Close()))
	})
}

// restart drops all that is not in the database, and flushes nothing.
func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) analyse(ctx context.Context, c incident.Case, cheap bool) (incident.Analysis, error) {
	r.mu.Lock()
	r.calls = append(r.calls, call{c, cheap})
	r.mu.Unlock()
	if before := r.model.Load(); before != nil {
		if err := (*before)(ctx); err != nil {
			return incident.Analysis{}, err
		}
	}
	if r.down.Load() {
		return incident.Analysis{}, errors.New("overloaded")
	}
	return incident.Analysis{Analyst: incident.Anthropic, Cause: "The cause of " + c.Alerts[0].Name, At: time.Now()}, nil
}

func (r *rig) setModel(before func(context.Context) error) { r.model.Store(&before) }

func (r *rig) modelCalls() []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

// post sends alerts, and returns the receipt.
func (r *rig) post(alerts ...alert.Alert) triage.Receipt {
	receipt, err := r.Receive(context.Background(), slices.Clone(alerts))
	require.NoError(r.t, err)
	return receipt
}

// after lets fake time pass, and returns what has reached the outbox since the
// last call.
func (r *rig) after(d time.Duration) []notice.Notification {
	time.Sleep(d)
	synctest.Wait()
	return r.collect()
}

func (r *rig) collect() (news []notice.Notification) {
	for {
		claim := must(r.cfg.Store.Claim(context.Background(), "test", 100))
		if claim == nil {
			r.sent = append(r.sent, news...)
			return news
		}
		news = append(news, claim.Notifications...)
		require.NoError(r.t, r.cfg.Store.Settle(context.Background(), claim, notice.Outcome{Count: len(claim.Notifications), Delivered: true}))
	}
}

// pods returns alerts of one group that start now, numbered from first.
func pods(name string, severity alert.Severity, first, count int) []alert.Alert {
	alerts := make([]alert.Alert, count)
	for n := range alerts {
		pod := fmt.Sprintf("%s-%d", name, first+n)
		alerts[n] = alert.Alert{
			Source: alert.Alertmanager, Fingerprint: pod, Name: name, Severity: severity, StartsAt: time.Now().UTC(),
			Labels: map[string]string{"namespace": "shop", "pod": pod},
		}
	}
	return alerts
}

// distinct returns alerts that each have a group of their own.
func distinct(prefix string, severity alert.Severity, count int) (alerts []alert.Alert) {
	for n := range count {
		alerts = append(alerts, pods(fmt.Sprint(prefix, n), severity, 0, 1)...)
	}
	return alerts
}

func resolved(alerts ...alert.Alert) []alert.Alert {
	alerts = slices.Clone(alerts)
	for n := range alerts {
		alerts[n].Resolved = true
	}
	return alerts
}

// outline describes notifications as "kind analyst alerts", such as "digest rules 3".
func outline(notifications []notice.Notification) (lines []string) {
	for _, n := range notifications {
		lines = append(lines, fmt.Sprint(n.Kind, " ", n.Alerts[0].Analyst, " ", len(n.Alerts)))
	}
	return lines
}
