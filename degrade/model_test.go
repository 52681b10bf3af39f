package degrade_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/degrade"
)

// model is one subsystem that real calls probe, written with no care for speed.
// The snapshot's Level is the subsystem's own, which a pause hides.
type model struct {
	degrade.Policy
	degrade.Snapshot
	cameFrom     degrade.Level
	epoch        int
	failures     []time.Time
	backoff      time.Duration
	healthySince time.Time
	probe        *grant
	told         []degrade.Level
}

type grant struct {
	permit   *degrade.Permit
	epoch    int
	deadline time.Time // of a probe
	settled  bool
}

func (m *model) shown() degrade.Level {
	if m.Paused && m.Level != degrade.Down {
		return degrade.Critical
	}
	return m.Level
}

// change runs fn, and notes a change in the level shown.
func (m *model) change(fn func()) {
	before := m.shown()
	if fn(); m.shown() != before {
		m.Since, m.told = time.Now(), append(m.told, m.shown())
	}
}

func (m *model) move(to degrade.Level) {
	if m.Level == degrade.Healthy && time.Since(m.healthySince) >= m.backoff {
		m.backoff = m.ProbeInterval
	}
	switch to {
	case degrade.Healthy:
		m.healthySince, m.FailedProbes, m.ConsecutiveProbes = time.Now(), 0, 0
	case degrade.Recovering:
		m.cameFrom = max(m.Level, degrade.Degraded)
	default:
		m.ConsecutiveProbes = 0
	}
	m.change(func() { m.Level = to })
	m.AwaitingApproval = to == degrade.Down && m.NeedsApproval
	m.epoch, m.probe, m.failures = m.epoch+1, nil, nil
	m.plan()
}

func (m *model) plan() {
	switch m.Level {
	case degrade.Healthy:
		m.NextProbeAt = time.Time{}
	case degrade.Recovering:
		m.NextProbeAt = time.Now().Add(m.ProbeInterval)
	default:
		m.NextProbeAt = time.Now().Add(m.backoff)
	}
}

func (m *model) setBack() {
	m.FailedProbes++
	m.backoff = min(2*m.backoff, m.MaxInterval)
	if m.Level == degrade.Recovering {
		m.move(m.cameFrom)
	}
	if m.Level != degrade.Down && m.FailedProbes >= m.EscalateAfter {
		m.move(degrade.Down)
	}
	m.AwaitingApproval = m.Level == degrade.Down && m.NeedsApproval
	m.plan()
}

func (m *model) called(err error) {
	switch {
	case err == nil && m.FailureWindow == 0:
		m.failures = nil
	case !errors.Is(err, errBroken):
	case m.Level == degrade.Recovering:
		m.setBack()
	case m.Level == degrade.Healthy:
		m.failures = append(m.failures, time.Now())
		if n := len(m.failures) - m.FailureThreshold; n >= 0 && (m.FailureWindow == 0 || time.Since(m.failures[n]) < m.FailureWindow) {
			m.move(degrade.Degraded)
		}
	}
}

func (m *model) probed(err error) {
	m.probe = nil
	switch {
	case err == nil:
		m.Probes.Success, m.LastProbe = m.Probes.Success+1, time.Now()
		if m.ConsecutiveProbes++; m.Level != degrade.Recovering {
			m.move(degrade.Recovering)
		}
		if m.ConsecutiveProbes == m.SuccessThreshold {
			m.move(degrade.Healthy)
		}
		m.plan()
	case errors.Is(err, errBroken):
		m.Probes.Failure, m.LastProbe = m.Probes.Failure+1, time.Now()
		m.setBack()
	default:
		m.Probes.Ignored++
	}
}

func (m *model) held() bool { return m.Paused || m.AwaitingApproval }

func (m *model) probeDue() bool {
	return !m.held() && m.Level != degrade.Healthy && m.probe == nil && !time.Now().Before(m.NextProbeAt)
}

func (m *model) snapshot() degrade.Snapshot {
	s := m.Snapshot
	s.Level, s.Probing = m.shown(), m.probe != nil
	if s.Probing || m.held() {
		s.NextProbeAt = time.Time{}
	}
	return s
}

func TestTrackerMatchesAPlainModel(t *testing.T) {
	for name, policy := range map[string]degrade.Policy{
		"failures in a row":    {},
		"failures in a window": {FailureWindow: 3 * time.Second},
		"needs approval":       {NeedsApproval: true},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) { checkAgainstModel(t, policy) })
		}))
	}
}

func checkAgainstModel(t *rapid.T, policy degrade.Policy) {
	small := rapid.IntRange(1, 3)
	policy.FailureThreshold, policy.SuccessThreshold, policy.EscalateAfter = small.Draw(t, "fail"), small.Draw(t, "pass"), small.Draw(t, "escalate")
	policy.ProbeInterval, policy.MaxInterval, policy.ProbeTimeout = time.Second, 3*time.Second, 2*time.Second
	var told []degrade.Level
	tracker, err := degrade.New(degrade.Config{
		Policies: map[string]degrade.Policy{db: policy},
		OnChange: func(transition degrade.Transition) {
			if transition.From != transition.To {
				told = append(told, transition.To)
			}
		},
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, tracker.Stop(context.Background())) }()
	m := &model{Policy: policy, Snapshot: degrade.Snapshot{Subsystem: db, Since: time.Now()}, backoff: policy.ProbeInterval}
	results := rapid.SampledFrom([]error{nil, errBroken, context.Canceled})
	var grants []*grant

	acquire := func(t *rapid.T) {
		permit, err := tracker.Acquire(db)
		g := &grant{permit: permit, epoch: m.epoch}
		require.Equal(t, m.probeDue(), permit.IsProbe())
		switch {
		case m.probeDue():
			g.deadline, m.probe = time.Now().Add(m.ProbeTimeout), g
		case m.held() || m.Level != degrade.Recovering: // The share while Recovering has its own test.
			require.Equal(t, !m.held() && m.Level == degrade.Healthy, err == nil)
		}
		if grants = append(grants, g); err != nil {
			m.Refused++
			g.settled = true
		}
	}
	settle := func(t *rapid.T, g *grant) {
		err := results.Draw(t, "result")
		g.permit.Done(err)
		switch {
		case g.settled:
		case g == m.probe:
			m.probed(err)
		case g.deadline.IsZero() && g.epoch == m.epoch:
			m.called(err)
		}
		g.settled = true
	}
	t.Repeat(map[string]func(*rapid.T){
		"acquire": acquire,
		"settle": func(t *rapid.T) {
			if len(grants) > 0 {
				settle(t, grants[len(grants)-1-rapid.IntRange(0, len(grants)-1).Draw(t, "age")])
			}
		},
		"sleep and call": func(t *rapid.T) {
			for range rapid.IntRange(0, 3).Draw(t, "seconds") {
				if sleep(time.Second); m.probe != nil && !time.Now().Before(m.probe.deadline) {
					m.probed(errBroken)
				}
			}
			if acquire(t); rapid.Bool().Draw(t, "finish") {
				settle(t, grants[len(grants)-1])
			}
		},
		"observe": func(t *rapid.T) {
			err := results.Draw(t, "result")
			tracker.Observe(db, err)
			m.called(err)
		},
		"fall back": func(t *rapid.T) {
			if m.probeDue() || m.Level == degrade.Healthy || m.Level == degrade.Recovering {
				return
			}
			err := rapid.SampledFrom([]error{nil, errBroken}).Draw(t, "fallback")
			_, _, _ = degrade.WithFallback(context.Background(), tracker, db, returns("skipped", nil), returns("cache", err))
			m.Refused++
			to := degrade.Critical
			if err == nil {
				m.Fallbacks, to = m.Fallbacks+1, degrade.Degraded
			}
			if !m.Paused && m.Level != degrade.Down {
				m.change(func() { m.Level = to })
			}
		},
		"report": func(t *rapid.T) {
			level := degrade.Level(rapid.IntRange(0, 4).Draw(t, "level"))
			tracker.Report(db, level, "")
			if m.failures = nil; level != m.Level && !m.AwaitingApproval {
				if m.Level == degrade.Recovering && level != degrade.Healthy {
					m.backoff = min(2*m.backoff, m.MaxInterval)
				}
				m.move(level)
			}
		},
		"operate": func(t *rapid.T) {
			switch rapid.SampledFrom([]string{"resume", "approve", "probe now", "pause"}).Draw(t, "action") {
			case "pause":
				require.NoError(t, tracker.Pause(db, ""))
				m.change(func() { m.Paused, m.epoch, m.probe = true, m.epoch+1, nil })
			case "resume":
				tracker.Resume(db)
				m.change(func() { m.Paused = false })
			case "approve":
				if tracker.Approve(db); m.AwaitingApproval {
					m.AwaitingApproval, m.NextProbeAt = false, time.Now()
				}
			default:
				require.Equal(t, m.held(), tracker.ProbeNow(db) != nil)
				if !m.held() && m.Level != degrade.Healthy {
					m.NextProbeAt = time.Now()
				}
			}
		},
		"": func(t *rapid.T) {
			synctest.Wait()
			require.Equal(t, m.told, told)
			got := tracker.Health(db)
			got.Reason = ""
			require.Equal(t, m.snapshot(), got)
		},
	})
}
