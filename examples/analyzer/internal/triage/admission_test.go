package triage_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
	"github.com/breakwater/breakwater/pipeline"
)

func TestGroupIsAnalysedOnceWithAllItsMembersAndRepeatsCostNothing(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		group := pods("Crash", alert.Warning, 0, 50)
		assert.Equal(t, triage.Receipt{New: 50}, r.post(group...))
		assert.Equal(t, []string{"analysis anthropic 50"}, outline(r.after(0)))

		assert.Equal(t, triage.Receipt{Repeats: 50}, r.post(group...))
		r.restart()
		assert.Empty(t, r.after(20*time.Minute))
		assert.Equal(t, triage.Receipt{Repeats: 50}, r.post(group...))
		assert.Empty(t, r.after(2*time.Minute))

		require.Len(t, r.modelCalls(), 1)
		assert.Len(t, r.modelCalls()[0].Alerts, 50)
		assert.False(t, r.modelCalls()[0].cheap)
	})
}

func TestConcurrentCopiesOfARequestAreOneEpisodeEach(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		group := pods("Crash", alert.Warning, 0, 10)
		var senders sync.WaitGroup
		for range 20 {
			senders.Go(func() { r.post(slices.Concat(group, group)...) })
		}
		senders.Wait()
		assert.Equal(t, []string{"analysis anthropic 10"}, outline(r.after(2*time.Minute)))
	})
}

func TestLatecomerIsNamedInTheNextDigestAndALaterOneIsANewIncident(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.post(pods("Crash", alert.Warning, 0, 2)...)
		r.after(10 * time.Second)
		r.post(pods("Crash", alert.Warning, 2, 3)...)
		assert.Empty(t, r.after(59*time.Second))
		assert.Equal(t, []string{"digest anthropic 3"}, outline(r.after(2*time.Second)))

		r.post(pods("Crash", alert.Warning, 5, 1)...)
		assert.Equal(t, []string{"analysis anthropic 1"}, outline(r.after(0)))
		assert.Equal(t, 1, r.modelCalls()[1].History.LastDay)
		assert.Len(t, r.modelCalls()[1].History.Analyses, 1)
	})
}

func TestWarningNeverMasksACritical(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.post(pods("Disk", alert.Warning, 0, 1)...)
		r.post(pods("Disk", alert.Critical, 0, 1)...)
		assert.Equal(t, []string{"analysis anthropic 1", "analysis anthropic 1"}, outline(r.after(0)))
	})
}

func TestFlappingCostsOneAnalysisInEachCooldown(t *testing.T) {
	for name, members := range map[string]int{"alone": 1, "as a group": 5} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, nil, func(t *testing.T, r *rig) {
				for range 4 {
					flap := pods("Flap", alert.Warning, 0, members)
					r.post(flap...)
					r.after(40 * time.Second)
					r.post(resolved(flap...)...)
					r.after(40 * time.Second)
				}
				assert.Len(t, r.modelCalls(), 1)
				r.after(time.Minute)
				r.post(pods("Flap", alert.Warning, 0, members)...)
				r.after(0)
				assert.Len(t, r.modelCalls(), 2)
			})
		})
	}
}

func TestSuppressedAlertThatNoIncidentCoversIsAnalysedItself(t *testing.T) {
	orphan := pods("Orphan", alert.Warning, 0, 1)[0]
	inBubble(t, func(cfg *triage.Config) {
		cooldowns := must(cooldown.New(cooldown.Config{}))
		cooldowns.CheckAndSetGroup(orphan.Group(), time.Hour)
		cfg.Cooldowns = pipeline.Local(cooldowns)
	}, func(t *testing.T, r *rig) {
		r.post(orphan)
		assert.Equal(t, []string{"analysis anthropic 1"}, outline(r.after(0)))
	})
}

func TestGroupStaysOneIncidentWhenItsCooldownIsForgotten(t *testing.T) {
	inBubble(t, func(cfg *triage.Config) { cfg.Cooldowns = pipeline.Local(nil) }, func(t *testing.T, r *rig) {
		for _, a := range pods("Crash", alert.Warning, 0, 5) {
			r.post(a)
			r.after(time.Second)
		}
		assert.Len(t, r.modelCalls(), 1)
	})
}

func TestWithProtectionsOffEachEpisodeIsAnalysedAndSentAtOnce(t *testing.T) {
	inBubble(t, func(cfg *triage.Config) {
		cfg.Cooldown, cfg.GroupCooldown, cfg.Storm, cfg.Breaker, cfg.StormInterval = 0, 0, nil, nil, 0
	}, func(t *testing.T, r *rig) {
		r.post(pods("Crash", alert.Warning, 0, 60)...)
		r.after(time.Second)
		r.post(pods("Crash", alert.Warning, 0, 1)...)
		r.after(0)
		assert.Equal(t, slices.Repeat([]string{"analysis anthropic 1"}, 61), outline(r.sent))
	})
}

func TestEachPressOfATestButtonArrivesEvenInAStorm(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.post(pods("Crash", alert.Warning, 0, 60)...)
		press := pods("TestAlert", alert.Warning, 0, 1)[0]
		press.Test = true
		for range 3 {
			r.post(press)
			assert.Equal(t, []string{"analysis anthropic 1"}, outline(r.after(time.Second)))
		}
	})
}

func TestIgnoredAlertIsCountedAndNeverSent(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		watchdog := pods("Watchdog", alert.Info, 0, 1)[0]
		watchdog.Ignored = true
		assert.Equal(t, triage.Receipt{Ignored: 1}, r.post(watchdog))
		assert.Empty(t, r.after(2*time.Minute))
	})
}

func TestFullBacklogRefusesNewAlertsButTakesRepeatsAndResolves(t *testing.T) {
	inBubble(t, func(cfg *triage.Config) { cfg.MaxPending = 3 }, func(t *testing.T, r *rig) {
		release := make(chan struct{})
		r.setModel(func(context.Context) error { <-release; return nil })
		waiting, extra := distinct("Waiting", alert.Warning, 3), pods("Extra", alert.Warning, 0, 1)
		r.post(waiting...)
		r.after(time.Second)

		_, err := r.Receive(t.Context(), slices.Clone(extra))
		require.ErrorIs(t, err, triage.ErrBacklog)
		assert.Equal(t, triage.Receipt{Repeats: 1, Resolved: 1}, r.post(waiting[0], resolved(waiting[1])[0]))

		close(release)
		r.after(time.Second)
		assert.Equal(t, triage.Receipt{New: 1}, r.post(extra...))
		assert.Equal(t, []string{"analysis anthropic 1"}, outline(r.after(0)))
	})
}

func TestFailedCommitReleasesItsClaims(t *testing.T) {
	var cooldowns *cooldown.Manager
	inBubble(t, func(cfg *triage.Config) {
		cooldowns = must(cooldown.New(cooldown.Config{}))
		cfg.Cooldowns = pipeline.Local(cooldowns)
	}, func(t *testing.T, r *rig) {
		// A change that fails in the same transaction takes the admission with it.
		proceed := make(chan struct{})
		var writers sync.WaitGroup
		write := func(change func(*store.Tx) error) {
			writers.Go(func() { _ = r.cfg.Store.Write(t.Context(), change) })
			time.Sleep(time.Millisecond)
		}
		write(func(*store.Tx) error { <-proceed; return nil })
		alerts := pods("Crash", alert.Warning, 0, 2)
		writers.Go(func() {
			_, err := r.Receive(t.Context(), slices.Clone(alerts))
			assert.ErrorIs(t, err, assert.AnError)
		})
		time.Sleep(time.Millisecond)
		write(func(*store.Tx) error { return assert.AnError })
		close(proceed)
		writers.Wait()

		assert.Zero(t, cooldowns.Remaining(alerts[0].Key()))
		assert.Equal(t, triage.Receipt{New: 2}, r.post(alerts...))
		assert.Equal(t, []string{"analysis anthropic 2"}, outline(r.after(0)))
	})
}

func TestRestartRebuildsCooldownsTheStormAndUnsentDigests(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.post(pods("Crash", alert.Warning, 0, 60)...)
		assert.Empty(t, r.after(10*time.Second))
		r.restart()
		assert.Equal(t, 60, r.cfg.Storm.Count())
		assert.True(t, r.cfg.Storm.Active())

		opener := pods("Crash", alert.Warning, 0, 1)[0]
		decisions := must(r.cfg.Cooldowns.Claim(t.Context(), []pipeline.Request{
			{Fingerprint: opener.Key(), TTL: time.Second}, {Group: opener.Group(), GroupTTL: time.Second},
		}))
		assert.Equal(t, cooldown.FingerprintCooling, decisions[0].Verdict)
		assert.Equal(t, cooldown.GroupCooling, decisions[1].Verdict)

		assert.Equal(t, []string{"digest anthropic 60"}, outline(r.after(51*time.Second)))
		r.after(4 * time.Minute)
		assert.False(t, r.cfg.Storm.Active(), "the events must keep their age")
	})
}
