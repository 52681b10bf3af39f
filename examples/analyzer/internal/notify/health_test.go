package notify

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/pipeline"
)

const interval, quiet = 10 * time.Second, 5 * time.Minute

// watch starts the health notices of n replicas that see the same transitions.
func (r *rig) watch(t *testing.T, n int, shared pipeline.Cooldown) (replicas []*Health) {
	if shared == nil {
		manager, err := cooldown.New(cooldown.Config{})
		require.NoError(t, err)
		shared = pipeline.Local(manager)
	}
	for i := range n {
		time.Sleep(time.Duration(i) * interval / 4) // Replicas do not flush in step.
		h, err := r.notifier.Health(HealthConfig{Cooldown: shared})
		require.NoError(t, err)
		r.tracker.Watch(h.Observe)
		t.Cleanup(func() { assert.NoError(t, h.Stop(context.Background())) })
		replicas = append(replicas, h)
	}
	return replicas
}

func (r *rig) headlines() (titles []string) {
	for _, m := range r.messages("webhook") {
		titles = append(titles, strings.TrimPrefix(m.Title, "Analyzer health: "))
	}
	return titles
}

func (r *rig) report(levels ...degrade.Level) {
	for _, level := range levels {
		r.tracker.Report("llm", level, "HTTP 529")
		pass(interval + time.Second)
	}
}

func TestChangesAreBatchedAndNeedNoQueue(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.watch(t, 1, nil)
		r.queue.with(func() { r.queue.err = errors.New("no database") })
		r.tracker.Report("llm", degrade.Degraded, "HTTP 529")
		r.tracker.Report("database", degrade.Down, "postgres://app:hunter2secret@db failed")
		pass(time.Hour)
		require.Equal(t, []string{"database is down, and 1 other change"}, r.headlines())
		assert.NotContains(t, r.messages("webhook")[0].Body, "hunter2")
	})
}

func TestAFleetTellsEachChangeOnceEvenInsideTheCooldown(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.watch(t, 3, nil)
		r.report(degrade.Degraded, degrade.Recovering, degrade.Degraded, degrade.Down)
		pass(time.Hour)
		r.report(degrade.Recovering, degrade.Healthy)
		pass(time.Hour)
		assert.Equal(t, []string{"llm is degraded", "llm is down", "llm is healthy again"}, r.headlines())
	})
}

func TestARecoverySoonAfterAnotherIsTold(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.watch(t, 2, nil)
		r.report(degrade.Degraded, degrade.Healthy, degrade.Down, degrade.Healthy)
		assert.Equal(t, []string{"llm is degraded", "llm is healthy again", "llm is down", "llm is healthy again"}, r.headlines())
	})
}

func TestFlappingIsDampedAndItsLastStateIsTold(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.watch(t, 2, nil)
		for range 10 {
			r.report(degrade.Degraded, degrade.Healthy)
		}
		r.report(degrade.Degraded)
		assert.Len(t, r.headlines(), 2)
		pass(quiet)
		assert.Equal(t, []string{"llm is degraded", "llm is healthy again", "llm is degraded"}, r.headlines())
	})
}

func TestBadNewsIsToldAgainAfterARecoveryThatOnlyAPeerTold(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		replicas := r.watch(t, 2, nil)
		see := func(replica int, levels ...degrade.Level) {
			for _, level := range levels {
				replicas[replica].Observe(degrade.Transition{Subsystem: "llm", To: level})
			}
			pass(interval)
		}
		see(0, degrade.Degraded)
		see(1, degrade.Degraded)
		see(1, degrade.Healthy)
		see(0, degrade.Healthy, degrade.Degraded)
		see(1, degrade.Degraded)
		pass(time.Hour)
		assert.Equal(t, []string{"llm is degraded", "llm is healthy again", "llm is degraded"}, r.headlines())
	})
}

func TestAPeerTellsTheRecoveryWhenTheTellerIsGone(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		replicas := r.watch(t, 2, nil)
		replicas[0].Observe(degrade.Transition{Subsystem: "llm", To: degrade.Degraded})
		pass(interval)
		r.report(degrade.Degraded)
		require.NoError(t, replicas[0].Stop(t.Context()))
		r.report(degrade.Healthy)
		assert.Equal(t, []string{"llm is degraded", "llm is healthy again"}, r.headlines())
	})
}

type brokenCooldown struct{ pipeline.Cooldown }

func (brokenCooldown) Claim(context.Context, []pipeline.Request) ([]pipeline.Decision, error) {
	return nil, errors.New("no Redis")
}

func TestNewsIsToldWhenTheCooldownsFail(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.watch(t, 1, brokenCooldown{pipeline.Local(nil)})
		r.report(degrade.Degraded, degrade.Degraded, degrade.Healthy)
		assert.Equal(t, []string{"llm is degraded", "llm is healthy again"}, r.headlines())
	})
}

func TestAFailureShorterThanTheIntervalIsToldAtStop(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		h := r.watch(t, 1, nil)[0]
		r.tracker.Report("llm", degrade.Degraded, "HTTP 529")
		r.tracker.Report("llm", degrade.Healthy, "")
		require.NoError(t, h.Stop(t.Context()))
		require.Len(t, r.messages("webhook"), 1)
		assert.Equal(t, "llm is healthy again. It had failed: HTTP 529", r.messages("webhook")[0].Body)
	})
}

func TestAChannelGetsTheNewsThatItMissed(t *testing.T) {
	inBubble(t, Config{SlackURL: at("slack")}, func(t *testing.T, r *rig) {
		r.watch(t, 1, nil)
		r.answer("webhook", http.StatusBadGateway)
		r.report(degrade.Degraded)
		r.answer("webhook", http.StatusOK)
		pass(time.Minute)
		assert.Equal(t, []string{"llm is degraded"}, r.headlines())
		assert.Len(t, r.messages("slack"), 1)
	})
}

func TestAPausedChannelGetsNoHealthNotice(t *testing.T) {
	inBubble(t, Config{SlackURL: at("slack")}, func(t *testing.T, r *rig) {
		r.watch(t, 1, nil)
		require.NoError(t, r.tracker.Pause("channel:slack", "too noisy"))
		pass(time.Minute)
		assert.Equal(t, []string{"channel:slack is paused"}, r.headlines())
		assert.Empty(t, r.tried("slack"))
	})
}

func TestTheLastWordIsNeverStale(t *testing.T) {
	words := map[degrade.Level]string{
		degrade.Healthy: "healthy again", degrade.Degraded: "degraded", degrade.Critical: "critical", degrade.Down: "down",
	}
	levels := rapid.SampledFrom([]degrade.Level{degrade.Healthy, degrade.Degraded, degrade.Critical, degrade.Down})
	waits := rapid.SampledFrom([]time.Duration{time.Second, 4 * time.Second, interval, 3 * interval, quiet / 2, quiet - interval, quiet + interval})
	rapid.Check(t, func(rt *rapid.T) {
		history := append([]degrade.Level{degrade.Degraded}, rapid.SliceOfN(levels, 0, 10).Draw(rt, "levels")...)
		gaps := rapid.SliceOfN(waits, len(history), len(history)).Draw(rt, "waits")
		replicas := rapid.IntRange(1, 3).Draw(rt, "replicas")
		var told []string
		inBubble(t, Config{}, func(t *testing.T, r *rig) {
			r.stop()
			r.watch(t, replicas, nil)
			for i, level := range history {
				r.tracker.Report("llm", level, "why")
				pass(gaps[i])
			}
			pass(2 * quiet)
			told = r.headlines()
		})
		require.NotEmpty(rt, told)
		assert.Equal(rt, "llm is "+words[history[len(history)-1]], told[len(told)-1], told)
	})
}
