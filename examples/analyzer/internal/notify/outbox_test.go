package notify

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

func TestAHealthyChannelGetsEachMessageAtOnceAndInOrder(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.enqueue(analyses(numbered(40)...)...)
		assert.Len(t, r.messages("webhook"), 40)
		assert.Equal(t, numbered(40), r.named())
		assert.Equal(t, 40.0, testutil.ToFloat64(r.notifier.metrics.delivered.WithLabelValues("analysis", "webhook")))
	})
}

func TestAnOutageOfHoursLosesNothingAndEndsInOneDigest(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.answer("webhook", http.StatusBadGateway)
		r.enqueue(append(analyses(numbered(99)...), notice.Analysis(report("urgent", alert.Critical, "")))...)
		pass(20 * time.Second)
		assert.Equal(t, degrade.Degraded, r.level("webhook"))
		pass(3 * time.Hour)
		assert.Less(t, len(r.tried("webhook")), 3*90, "a probe about once a minute")

		r.answer("webhook", http.StatusOK)
		pass(90 * time.Second)
		assert.Equal(t, append([]string{"urgent"}, numbered(99)...), r.named())
		require.Len(t, r.messages("webhook"), 1)
		assert.Len(t, r.messages("webhook")[0].Merged, 100)
		assert.Equal(t, degrade.Healthy, r.level("webhook"))
	})
}

func TestAFewMessagesAreNotMergedAfterAShortOutage(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.answer("webhook", http.StatusBadGateway)
		sent := analyses("a", "b", "c")
		r.enqueue(sent...)
		pass(30 * time.Second)
		r.answer("webhook", http.StatusOK)
		pass(2 * time.Minute)
		require.Len(t, r.messages("webhook"), 3)
		assert.Equal(t, sent[0].ID, r.messages("webhook")[0].ID)
	})
}

func TestAChannelThatHangsDelaysNoOther(t *testing.T) {
	inBubble(t, Config{SlackURL: at("slack")}, func(t *testing.T, r *rig) {
		r.hang("slack")
		r.enqueue(analyses("a", "b")...)
		assert.Equal(t, []string{"a", "b"}, r.named())
		pass(time.Minute)
		assert.Equal(t, degrade.Degraded, r.level("slack"))
		assert.Equal(t, degrade.Healthy, r.level("webhook"))
	})
}

func TestA429IsWaitedOut(t *testing.T) {
	for _, c := range []struct {
		host, header, body string
		wait               time.Duration
	}{
		{"slack", "30", "", 30 * time.Second},
		{"discord", "7", `{"retry_after":7.5}`, 7500 * time.Millisecond},
		{"ntfy", "", "", 5 * time.Second},
		{"webhook", "Sat, 01 Jan 2000 00:10:00 GMT", "", 10 * time.Minute},
		{"webhook", "1e99", "", time.Hour},
	} {
		inBubble(t, Config{SlackURL: at("slack"), DiscordURL: at("discord"), NtfyURL: at("ntfy"), NtfyTopic: "t"}, func(t *testing.T, r *rig) {
			r.handle(c.host, func(w http.ResponseWriter, _ *http.Request, _ []byte) {
				w.Header().Set("Retry-After", c.header)
				http.Error(w, c.body, http.StatusTooManyRequests)
			})
			r.enqueue(analyses("a")...)
			r.answer(c.host, http.StatusOK)
			pass(c.wait - time.Millisecond)
			r.notifier.Send(t.Context(), notice.Test())
			assert.Len(t, r.tried(c.host), 1, c)
			pass(2 * time.Second)
			assert.Len(t, r.messages(c.host), 1, c)
		})
	}
}

func TestAFloodStaysWithinEachServicesRate(t *testing.T) {
	inBubble(t, Config{SlackURL: at("slack"), NtfyURL: at("ntfy"), NtfyTopic: "t"}, func(t *testing.T, r *rig) {
		for _, n := range analyses(numbered(600)...) {
			r.enqueue(n)
			pass(100 * time.Millisecond)
		}
		pass(40 * time.Second)
		for host, limit := range map[string]*rate.Limiter{"slack": rate.NewLimiter(1, 1), "ntfy": rate.NewLimiter(0.2, 60)} {
			for _, when := range r.tried(host) {
				require.True(t, limit.AllowN(when, 1), host)
			}
			pending, dead := r.state(host)
			assert.Zero(t, pending+len(dead), host)
		}
	})
}

func TestARefusedCredentialParksTheChannelUntilItsFileChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte("tk_old"), 0o600))
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.stop()
		token, err := secret.File(path)
		require.NoError(t, err)
		n, err := newNotifier(Config{NtfyURL: at("ntfy"), NtfyTopic: "t", NtfyToken: token, Tracker: r.tracker}, r.network)
		require.NoError(t, err)
		r.queue.channels["ntfy"], r.outbox = &memoryChannel{}, n.Outbox(r.queue)
		go r.outbox.Run(t.Context())
		r.handle("ntfy", func(w http.ResponseWriter, r *http.Request, _ []byte) {
			if r.Header.Get("Authorization") != "Bearer tk_new" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		r.enqueue(analyses("a")...)
		assert.Equal(t, degrade.Down, r.level("ntfy"))
		assert.Contains(t, r.tracker.Health("channel:ntfy").Reason, "the credential was refused: HTTP 401")
		pass(10 * time.Minute)
		assert.Less(t, len(r.tried("ntfy")), 16)

		require.NoError(t, os.WriteFile(path, []byte("tk_new\n"), 0o600))
		pass(90 * time.Second)
		assert.Len(t, r.messages("ntfy"), 1)
		assert.Equal(t, degrade.Healthy, r.level("ntfy"))
	})
}

func TestAWebhookThatIsGoneKeepsItsMessages(t *testing.T) {
	inBubble(t, Config{DiscordURL: at("discord")}, func(t *testing.T, r *rig) {
		r.answer("discord", http.StatusNotFound)
		r.answer("webhook", http.StatusNotFound)
		r.enqueue(analyses("a")...)
		assert.Equal(t, degrade.Down, r.level("discord"))
		assert.Equal(t, degrade.Healthy, r.level("webhook"), "a proxy's 404 may pass")
		pending, _ := r.state("discord")
		assert.Equal(t, 1, pending)
	})
}

func failPoison(status int) func(http.ResponseWriter, *http.Request, []byte) {
	return func(w http.ResponseWriter, _ *http.Request, body []byte) {
		if bytes.Contains(body, []byte("poison")) {
			w.WriteHeader(status)
		}
	}
}

func TestARefusedMessageDiesAloneEvenInsideABacklog(t *testing.T) {
	for _, outage := range []time.Duration{0, time.Hour} {
		inBubble(t, Config{}, func(t *testing.T, r *rig) {
			if r.handle("webhook", failPoison(http.StatusBadRequest)); outage > 0 {
				r.answer("webhook", http.StatusBadGateway)
			}
			r.enqueue(analyses(slices.Insert(numbered(60), 37, "poison")...)...)
			pass(outage)
			r.handle("webhook", failPoison(http.StatusBadRequest))
			pass(5 * time.Minute)
			assert.Equal(t, numbered(60), r.named())
			_, dead := r.state("webhook")
			assert.Equal(t, []string{"poison"}, dead)
			assert.Equal(t, degrade.Healthy, r.level("webhook"))
		})
	}
}

func TestAMessageThatLooksLikeAnOutageDoesNotBlockTheRest(t *testing.T) {
	for _, status := range []int{http.StatusInternalServerError, http.StatusForbidden} {
		inBubble(t, Config{}, func(t *testing.T, r *rig) {
			r.handle("webhook", failPoison(status))
			r.enqueue(analyses(slices.Insert(numbered(60), 7, "poison")...)...)
			pass(time.Hour)
			assert.Equal(t, numbered(60), r.named())
			_, dead := r.state("webhook")
			assert.Equal(t, []string{"poison"}, dead)
			assert.Equal(t, degrade.Healthy, r.level("webhook"))
		})
	}
}

func TestAChannelThatRefusesEverythingIsDegradedAndHealsWithNoTraffic(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.answer("webhook", http.StatusBadRequest)
		r.enqueue(analyses("a", "b", "c")...)
		pass(3 * time.Minute)
		assert.Equal(t, degrade.Degraded, r.level("webhook"))
		r.answer("webhook", http.StatusOK)
		pass(3 * time.Minute)
		assert.Equal(t, degrade.Healthy, r.level("webhook"))
		require.Len(t, r.messages("webhook"), 1)
		assert.Equal(t, "channel:webhook is healthy again.", r.messages("webhook")[0].Body)
	})
}

func TestPastItsBudgetAMessageIsADeadLetter(t *testing.T) {
	inBubble(t, Config{RetryFor: time.Hour}, func(t *testing.T, r *rig) {
		r.answer("webhook", http.StatusBadGateway)
		r.enqueue(analyses("old")...)
		pass(59 * time.Minute)
		_, dead := r.state("webhook")
		assert.Empty(t, dead)
		r.enqueue(analyses("new")...)
		pass(5 * time.Minute)
		r.answer("webhook", http.StatusOK)
		pass(2 * time.Minute)
		_, dead = r.state("webhook")
		assert.Equal(t, []string{"old"}, dead)
		assert.Equal(t, []string{"new"}, r.named())
	})
}

func TestAPauseHoldsAndSpendsNoBudget(t *testing.T) {
	inBubble(t, Config{RetryFor: time.Minute}, func(t *testing.T, r *rig) {
		require.NoError(t, r.tracker.Pause("channel:webhook", "maintenance"))
		r.enqueue(analyses("a")...)
		pass(time.Hour)
		r.outbox.Drain(t.Context())
		assert.Empty(t, r.tried("webhook"))

		r.answer("webhook", http.StatusBadGateway)
		r.tracker.Resume("channel:webhook")
		pass(time.Second)
		r.answer("webhook", http.StatusOK)
		pass(time.Minute)
		assert.Equal(t, []string{"a"}, r.named())
	})
}

func TestTheOutboxOutlastsItsQueue(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, r *rig) {
		r.queue.with(func() { r.queue.err = errors.New("no database") })
		r.enqueue(analyses("a")...)
		pass(time.Minute)
		r.queue.with(func() { r.queue.err = nil })
		pass(time.Second)
		assert.Equal(t, []string{"a"}, r.named())
	})
}

func TestAStopFinishesTheSendInFlightAndDrainsTheRest(t *testing.T) {
	inBubble(t, Config{SlackURL: at("slack")}, func(t *testing.T, r *rig) {
		r.hang("slack")
		r.handle("webhook", func(http.ResponseWriter, *http.Request, []byte) { time.Sleep(time.Second) })
		r.enqueue(analyses(numbered(30)...)...)
		start := time.Now()
		r.stop()
		assert.Equal(t, numbered(1), r.named())

		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		r.outbox.Drain(ctx)
		assert.Equal(t, stopGrace+3*time.Second, time.Since(start))
		assert.Equal(t, numbered(30), r.named())
		slack := r.queue.channels["slack"]
		assert.Len(t, slack.pending, 30)
		assert.False(t, slack.leased)
		assert.Zero(t, slack.pending[0].attempts)
	})
}

func TestWhateverFailsEveryAlertIsNamedOnceItEnds(t *testing.T) {
	type event struct{ Status, Queued, Seconds int }
	rapid.Check(t, func(rt *rapid.T) {
		events := rapid.SliceOfN(rapid.Custom(func(rt *rapid.T) event {
			return event{
				rapid.SampledFrom([]int{200, 302, 401, 404, 429, 500}).Draw(rt, "status"),
				rapid.IntRange(0, 12).Draw(rt, "queued"), rapid.IntRange(0, 120).Draw(rt, "seconds"),
			}
		}), 1, 6).Draw(rt, "events")
		var want, got []string
		var level degrade.Level
		inBubble(t, Config{}, func(_ *testing.T, r *rig) {
			for _, e := range events {
				r.answer("webhook", e.Status)
				queued := len(want)
				want = numbered(queued + e.Queued)
				r.enqueue(analyses(want[queued:]...)...)
				pass(time.Duration(e.Seconds) * time.Second)
			}
			r.answer("webhook", http.StatusOK)
			pass(4 * time.Minute)
			got, level = r.named(), r.level("webhook")
		})
		assert.Equal(rt, want, got)
		assert.Equal(rt, degrade.Healthy, level)
	})
}
