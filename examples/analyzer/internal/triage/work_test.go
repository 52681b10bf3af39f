package triage_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
)

func TestInAStormAFewCriticalsGoAtOnceAndTheRestLeadOneDigest(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.post(slices.Concat(distinct("Warn", alert.Warning, 60), distinct("Crit", alert.Critical, 10))...)
		assert.Equal(t, slices.Repeat([]string{"analysis anthropic 1"}, 3), outline(r.after(time.Second)))

		digests := r.after(time.Minute)
		require.Equal(t, []string{"digest anthropic 67"}, outline(digests))
		for n, i := range digests[0].Incidents {
			assert.Equal(t, n < 7, i.Severity == alert.Critical)
			assert.Equal(t, "The cause of "+i.Name, i.Cause)
		}
		for _, c := range r.modelCalls() {
			assert.True(t, c.cheap)
		}
	})
}

func TestStormBehindASlowModelIsToldWithinMinutesAndNeverAsAFlood(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.setModel(func(context.Context) error { time.Sleep(20 * time.Second); return nil })
		r.post(distinct("Warn", alert.Warning, 200)...)
		named := map[string]bool{}
		for _, n := range r.after(4 * time.Minute) {
			for _, a := range n.Alerts {
				named[a.Fingerprint] = true
			}
		}
		assert.Len(t, named, 200)

		r.after(15 * time.Minute)
		assert.Less(t, len(r.sent), 20)
		require.Len(t, r.modelCalls(), 200)
		assert.True(t, r.modelCalls()[199].cheap, "though the storm is long over")
	})
}

func TestIncidentTooLargeForOneNotificationIsStillNamedWhole(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.post(pods("Huge", alert.Critical, 0, store.MaxAlerts+5)...)
		assert.Equal(t, []string{"analysis anthropic 20000", "digest anthropic 5"}, outline(r.after(time.Second)))
		assert.Equal(t, store.MaxAlerts+5, r.modelCalls()[0].Firing)
	})
}

func TestOutageIsToldAtOnceAndReplayedIfTheAlertStillFires(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.down.Store(true)
		first := distinct("First", alert.Warning, 5)
		r.post(first...)
		assert.Equal(t, slices.Repeat([]string{"analysis rules 1"}, 5), outline(r.after(0)))
		require.Equal(t, breaker.Open, r.cfg.Breaker.State())

		r.post(slices.Concat(distinct("Warn", alert.Warning, 4), distinct("Crit", alert.Critical, 1))...)
		assert.Equal(t, []string{"analysis rules 1"}, outline(r.after(0)), "a critical does not wait")
		assert.Len(t, r.modelCalls(), 5)
		assert.Equal(t, []string{"digest rules 4"}, outline(r.after(301*time.Second)))
		assert.LessOrEqual(t, len(r.modelCalls()), 5+5, "one probe in each open period")

		r.post(resolved(first[0])...)
		r.after(0)
		r.down.Store(false)
		replayed := map[string]int{}
		news := r.after(10 * time.Minute)
		for _, n := range news {
			for _, a := range n.Alerts {
				assert.Equal(t, incident.Anthropic, a.Analyst)
				replayed[a.Fingerprint]++
			}
		}
		assert.Len(t, replayed, 9)
		assert.NotContains(t, replayed, first[0].Fingerprint)
		assert.Equal(t, breaker.Closed, r.cfg.Breaker.State())
	})
}

func TestOutageUsesTheLastAnalysisOfThatAlert(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.post(pods("Crash", alert.Warning, 0, 1)...)
		r.after(10 * time.Minute)
		r.down.Store(true)
		r.post(pods("Crash", alert.Warning, 1, 1)...)
		news := r.after(0)
		require.Equal(t, []string{"analysis cache 1"}, outline(news))
		assert.Equal(t, "The cause of Crash", news[0].Incidents[0].Cause)
		assert.Contains(t, news[0].Body(), "2000-01-01 00:00 UTC")
	})
}

func TestPermanentErrorGoesToTheRulesAndIsNotTriedAgain(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.setModel(func(context.Context) error { return retry.Permanent(errors.New("the daily budget is spent")) })
		r.post(distinct("Late", alert.Warning, 6)...)
		news := r.after(10 * time.Minute)
		require.Equal(t, slices.Repeat([]string{"analysis rules 1"}, 6), outline(news))
		assert.Contains(t, news[0].Body(), "the daily budget is spent")
		assert.Len(t, r.modelCalls(), 6)
		assert.Equal(t, breaker.Closed, r.cfg.Breaker.State())
	})
}

func TestSlowJobKeepsItsLease(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.setModel(func(context.Context) error { time.Sleep(time.Minute); return nil })
		r.post(pods("Slow", alert.Warning, 0, 1)...)
		assert.Equal(t, []string{"analysis anthropic 1"}, outline(r.after(3*time.Minute)))
		assert.Len(t, r.modelCalls(), 1)
	})
}

func TestStalledWorkerIsReplacedAndItsLateAnswerIsDropped(t *testing.T) {
	inBubble(t, func(cfg *triage.Config) { cfg.Workers, cfg.StallAfter = 1, time.Minute }, func(t *testing.T, r *rig) {
		r.cfg.Tracker.ScheduleProbe(triage.Workers, r.Heartbeat, 10*time.Second)
		stuck := make(chan struct{})
		r.setModel(func(context.Context) error { r.model.Store(nil); <-stuck; return nil })
		r.post(pods("Stall", alert.Warning, 0, 1)...)
		assert.Empty(t, r.after(time.Minute))
		assert.Equal(t, []string{"analysis anthropic 1"}, outline(r.after(store.LeaseTime+time.Second)))
		assert.Equal(t, degrade.Degraded, r.cfg.Tracker.Health(triage.Workers).Level)

		close(stuck)
		assert.Empty(t, r.after(time.Minute))
		assert.Equal(t, degrade.Healthy, r.cfg.Tracker.Health(triage.Workers).Level)
	})
}

func TestJobThatKeepsStallingWorkersIsReportedWithoutAnalysis(t *testing.T) {
	inBubble(t, func(cfg *triage.Config) { cfg.StallAfter = time.Minute }, func(t *testing.T, r *rig) {
		stuck := make(chan struct{})
		r.setModel(func(context.Context) error { <-stuck; return nil })
		r.post(pods("Poison", alert.Warning, 0, 2)...)
		news := r.after(10 * time.Minute)
		require.Equal(t, []string{"analysis rules 2"}, outline(news))
		assert.Contains(t, news[0].Body(), "Not analysed")
		assert.Len(t, r.modelCalls(), 3)
		close(stuck)
		assert.Empty(t, r.after(time.Minute))
	})
}

func TestStopPutsAJobInProgressBack(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.setModel(func(ctx context.Context) error { r.model.Store(nil); <-ctx.Done(); return ctx.Err() })
		r.post(pods("Crash", alert.Warning, 0, 1)...)
		r.after(time.Second)
		r.restart()
		assert.Equal(t, []string{"analysis anthropic 1"}, outline(r.after(0)))
		assert.Equal(t, degrade.Healthy, r.cfg.Tracker.Health(triage.Workers).Level)
	})
}

func TestFlushSendsEveryDigestWithResolvesLast(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		group := pods("Crash", alert.Warning, 0, 60)
		r.post(group...)
		r.after(time.Second)
		r.post(resolved(group[0])...)
		require.NoError(t, r.Flush(t.Context()))
		assert.Equal(t, []string{"digest anthropic 60", "resolved anthropic 1"}, outline(r.collect()))
	})
}
