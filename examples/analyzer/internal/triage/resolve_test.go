package triage_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
)

func TestPartOfAnIncidentResolvesWithTheIntervalAndItsEndAtOnce(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		group := pods("Crash", alert.Warning, 0, 5)
		r.post(group...)
		r.after(0)
		r.post(resolved(group[:2]...)...)
		assert.Empty(t, r.after(time.Second))
		assert.Equal(t, []string{"resolved anthropic 2"}, outline(r.after(time.Minute)))

		r.post(resolved(group...)...)
		assert.Equal(t, []string{"resolved anthropic 3"}, outline(r.after(0)))
		r.post(resolved(group...)...)
		r.post(group[2:]...) // a copy that was overtaken
		assert.Empty(t, r.after(2*time.Minute))
	})
}

func TestJobWhoseAlertsHaveResolvedIsNamedButNotAnalysed(t *testing.T) {
	inBubble(t, func(cfg *triage.Config) { cfg.Workers = 1 }, func(t *testing.T, r *rig) {
		r.setModel(func(context.Context) error { time.Sleep(10 * time.Second); return nil })
		r.post(pods("Slow", alert.Warning, 0, 1)...)
		r.after(time.Second)
		brief := pods("Brief", alert.Warning, 0, 2)
		r.post(brief...)
		r.post(resolved(brief...)...)
		assert.Equal(t, []string{"analysis anthropic 1", "resolved  2"}, outline(r.after(10*time.Second)))
		assert.Len(t, r.modelCalls(), 1)

		r.post(pods("Brief", alert.Warning, 0, 1)...)
		assert.Equal(t, []string{"analysis anthropic 1"}, outline(r.after(11*time.Second)), "nothing on record explains the refire")
	})
}

func TestResolveNeverOvertakesItsAlert(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.setModel(func(context.Context) error { time.Sleep(10 * time.Second); return nil })
		a := pods("Crash", alert.Warning, 0, 1)
		r.post(a...)
		r.after(time.Second)
		r.post(resolved(a...)...)
		assert.Equal(t, []string{"analysis anthropic 1", "resolved anthropic 1"}, outline(r.after(11*time.Second)))
	})
}

func TestLateResolveDoesNotEndARefire(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		unseen := pods("Crash", alert.Warning, 0, 1)
		time.Sleep(time.Minute)
		r.post(pods("Crash", alert.Warning, 0, 1)...)
		r.post(resolved(unseen...)...)
		assert.Equal(t, []string{"analysis anthropic 1"}, outline(r.after(2*time.Minute)))
	})
}

func TestAlertThatComesBackWithItsOldStartFiresAgain(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		a := pods("Crash", alert.Critical, 0, 1)
		for range 2 {
			assert.Equal(t, triage.Receipt{New: 1}, r.post(a...))
			assert.Equal(t, triage.Receipt{Repeats: 1}, r.post(a...))
			r.after(time.Minute)
			r.post(resolved(a...)...)
			r.after(5 * time.Minute)
		}
		assert.Equal(t, slices.Repeat([]string{"analysis anthropic 1", "resolved anthropic 1"}, 2), outline(r.sent))
	})
}

func TestResolveAlsoEndsAnEarlierEpisodeWhoseOwnWasNeverSent(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.post(pods("Crash", alert.Warning, 0, 1)...)
		r.after(time.Minute)
		again := pods("Crash", alert.Warning, 0, 1)
		r.post(again...)
		r.after(2 * time.Minute)
		r.post(resolved(again...)...)
		news := r.after(2 * time.Minute)
		require.Len(t, news, 1)
		assert.Zero(t, news[0].Incidents[0].Firing)
	})
}

func TestManyIncidentsThatEndOneByOneAreNoFlood(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		incidents := distinct("Down", alert.Warning, 60)
		r.post(incidents...)
		r.after(10 * time.Minute)
		var news []notice.Notification
		for _, a := range incidents {
			r.post(resolved(a)...)
			news = append(news, r.after(100*time.Millisecond)...)
		}
		want := append(slices.Repeat([]string{"resolved anthropic 1"}, 3), "resolved anthropic 57")
		assert.Equal(t, want, outline(append(news, r.after(time.Minute)...)))
	})
}

func TestNoDigestRaisesTheAlarmForAnIncidentThatIsOver(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		group := pods("Crash", alert.Critical, 0, 2)
		r.post(group[0])
		r.after(time.Second)
		r.post(group[1])
		r.post(resolved(group...)...)
		assert.Equal(t, []string{"resolved anthropic 2"}, outline(r.after(2*time.Minute)))
	})
}

func TestUndatedAlertsAreMatchedByFingerprint(t *testing.T) {
	problem := func(severity alert.Severity, id string) alert.Alert {
		return alert.Alert{
			Source: alert.Checkmk, Fingerprint: "db-disk", Name: "Filesystem /", Severity: severity, ProblemID: id,
			Labels: map[string]string{"host": "db", "service": "Filesystem /"},
		}
	}
	inBubble(t, nil, func(t *testing.T, r *rig) {
		assert.Equal(t, triage.Receipt{New: 1}, r.post(problem(alert.Warning, "7")))
		assert.Equal(t, triage.Receipt{New: 1}, r.post(problem(alert.Critical, "7")))
		r.after(10 * time.Minute)
		assert.Equal(t, triage.Receipt{Repeats: 2}, r.post(problem(alert.Critical, "7"), problem(alert.Critical, "")), "once for each contact")
		assert.Equal(t, triage.Receipt{New: 1}, r.post(problem(alert.Critical, "8")), "a new problem, whose last recovery was lost")
		r.after(10 * time.Minute)
		for _, severity := range []alert.Severity{alert.Warning, alert.Critical} {
			assert.Equal(t, triage.Receipt{New: 1}, r.post(problem(severity, "8")), "each change of state is news")
		}
		r.after(time.Second)

		r.post(resolved(problem(alert.Warning, ""))...)
		news := r.after(0)
		require.Len(t, news, 1)
		assert.Len(t, news[0].Incidents, 5)
		assert.Equal(t, triage.Receipt{New: 1}, r.post(problem(alert.Critical, "")))
	})
}
