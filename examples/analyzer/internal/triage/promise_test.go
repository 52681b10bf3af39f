package triage_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
	"github.com/breakwater/breakwater/internal/testserver"
	"github.com/breakwater/breakwater/storm"
)

// ledger is the plain model: the episodes that were accepted, and which of them
// have resolved. Each has a subject of its own, by which notifications name it.
type ledger struct {
	episodes []alert.Alert
	resolved map[string]bool
}

func (l *ledger) fire(name string, severity alert.Severity, pod int) alert.Alert {
	a := pods(name, severity, pod, 1)[0]
	a.StartsAt = time.Unix(int64(len(l.episodes)+1), 0)
	a.Labels["pod"] = fmt.Sprint("episode-", len(l.episodes))
	l.episodes = append(l.episodes, a)
	return a
}

// resolve ends a, and the earlier episodes of the same alert.
func (l *ledger) resolve(a alert.Alert) {
	for _, e := range l.episodes {
		if e.Key() == a.Key() && (a.StartsAt.IsZero() || !e.StartsAt.After(a.StartsAt)) {
			l.resolved[e.Subject()] = true
		}
	}
}

// unmet lists what the notifications owe to the ledger, or say beyond it.
func (l *ledger) unmet(sent []notice.Notification) (problems []string) {
	named, followed := map[string]bool{}, map[string]int{}
	for _, n := range sent {
		for _, a := range n.Alerts {
			named[a.Subject] = true
			if n.Kind == notice.KindResolved {
				followed[a.Subject]++
			}
		}
	}
	for _, a := range l.episodes {
		subject, want := a.Subject(), 0
		if l.resolved[subject] {
			want = 1
		}
		if !named[subject] || followed[subject] != want {
			problems = append(problems, fmt.Sprintf("%s: named %t, with %d of %d follow-ups", subject, named[subject], followed[subject], want))
		}
	}
	return problems
}

func TestEveryAcceptedAlertIsNamedAndEveryResolveFollowedUpOnce(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := &rig{t: t, db: store.Config{Dir: must(os.MkdirTemp(root, ""))}, adjust: func(cfg *triage.Config) {
				cfg.Cooldown, cfg.GroupCooldown = 6*time.Second, 2*time.Second
				cfg.StormInterval, cfg.BreakerInterval = 2*time.Second, 4*time.Second
				cfg.Storm = must(storm.New(storm.Config{Threshold: 6, Window: 10 * time.Second}))
			}}
			r.start()
			defer func() { r.stop() }()
			model := ledger{resolved: map[string]bool{}}
			known := func(t *rapid.T) alert.Alert {
				if len(model.episodes) == 0 {
					t.Skip("nothing has fired")
				}
				return rapid.SampledFrom(model.episodes).Draw(t, "episode")
			}
			t.Repeat(map[string]func(*rapid.T){
				"fire": func(t *rapid.T) {
					batch := make([]alert.Alert, rapid.IntRange(1, 4).Draw(t, "alerts"))
					for n := range batch {
						batch[n] = model.fire(rapid.SampledFrom([]string{"A", "B"}).Draw(t, "name"),
							rapid.SampledFrom(alert.Severities()[1:]).Draw(t, "severity"), rapid.IntRange(0, 3).Draw(t, "pod"))
					}
					require.Equal(t, triage.Receipt{New: len(batch)}, r.post(batch...))
				},
				"repeat": func(t *rapid.T) {
					if a := known(t); !model.resolved[a.Subject()] {
						require.Equal(t, triage.Receipt{Repeats: 1}, r.post(a))
					}
				},
				"resolve": func(t *rapid.T) {
					a := known(t)
					model.resolve(a)
					r.post(resolved(a)...)
				},
				"wait":    func(t *rapid.T) { r.after(time.Duration(rapid.IntRange(0, 5).Draw(t, "seconds")) * time.Second) },
				"outage":  func(t *rapid.T) { r.down.Store(rapid.Bool().Draw(t, "down")) },
				"restart": func(*rapid.T) { r.restart() },
			})
			r.after(10 * time.Second)
			require.Empty(t, model.unmet(r.sent))
		})
	})
}

// This runs every statement of triage on each database, in real time.
func TestThePromiseHoldsOnBothDatabases(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db store.Config) {
		r := &rig{t: t, db: db, adjust: func(cfg *triage.Config) {
			cfg.StormInterval, cfg.BreakerInterval, cfg.RetryDelay = 50*time.Millisecond, 50*time.Millisecond, 10*time.Millisecond
			cfg.GroupCooldown = time.Millisecond
		}}
		r.start()
		defer func() { r.stop() }()
		model := ledger{resolved: map[string]bool{}}
		for round := range 6 {
			r.down.Store(round == 4)
			var batch []alert.Alert
			for n := range 77 {
				batch = append(batch, model.fire(fmt.Sprint("Rule", n%7), alert.Severities()[n%3], n+round%2*100))
			}
			undated := model.fire(fmt.Sprint("Undated", round), alert.Warning, 0)
			undated.StartsAt = time.Time{}
			batch = append(batch, undated)
			r.post(batch...)
			r.restart()
			assert.Equal(t, triage.Receipt{Repeats: len(batch)}, r.post(batch...))
			r.post(resolved(batch[40:]...)...)
			for _, a := range batch[40:] {
				model.resolve(a)
			}
		}
		testserver.Await(t, "every alert to be named", func() bool {
			r.collect()
			return len(model.unmet(r.sent)) == 0
		})
	})
}
