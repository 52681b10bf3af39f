package breaker_test

import (
	"maps"
	"slices"
	"time"

	"github.com/breakwater/breakwater/breaker"
)

// model is the breaker as its documentation describes it: no shortcut, no timer,
// and a list of every call in the window. Its config leaves no field to a default.
type model struct {
	cfg        breaker.Config
	now        time.Duration
	state      breaker.State
	forced     bool
	generation int
	until      time.Duration
	openFor    time.Duration // before any cap
	streak     int
	passed     int
	window     []pastCall
	permits    map[int]modelPermit
	counting   bool
	totals     breaker.Stats
	changes    []modelChange
}

type pastCall struct {
	at           time.Duration
	failed, slow bool
}

type modelPermit struct {
	generation      int
	start, deadline time.Duration
	timed, probe    bool
}

type modelChange struct {
	from, to breaker.State
	at       time.Duration
}

func newModel(cfg breaker.Config) *model { return &model{cfg: cfg, permits: map[int]modelPermit{}} }

func (m *model) clone() *model {
	c := *m
	c.window, c.permits, c.changes = slices.Clone(m.window), maps.Clone(m.permits), slices.Clone(m.changes)
	return &c
}

func (m *model) enter(state breaker.State, at time.Duration) {
	if state != m.state {
		m.changes = append(m.changes, modelChange{m.state, state, at})
		if state == breaker.Open {
			m.totals.Opened++
		}
	}
	m.state, m.forced, m.streak, m.passed, m.window = state, false, 0, 0, nil
	m.generation++
}

func (m *model) trip(at, asked time.Duration) {
	if m.state == breaker.HalfOpen {
		m.totals.ProbesFailed++
		m.openFor = min(2*m.openFor, time.Hour)
	} else {
		m.openFor = m.cfg.OpenFor
	}
	m.enter(breaker.Open, at)
	m.until = at + max(min(m.openFor, m.cfg.MaxOpenFor), min(asked, m.cfg.MaxRetryAfter))
}

func (m *model) deadlines() (deadlines []time.Duration) {
	for _, p := range m.permits {
		if p.probe && p.generation == m.generation {
			deadlines = append(deadlines, p.deadline)
		}
	}
	return deadlines
}

func (m *model) advanceTo(now time.Duration) {
	m.now = now
	if deadlines := m.deadlines(); len(deadlines) > 0 && slices.Min(deadlines) <= now {
		m.totals.Failures++
		m.trip(slices.Min(deadlines), 0)
	}
	if m.state == breaker.Open && !m.forced && m.until <= now {
		m.enter(breaker.HalfOpen, m.until)
	}
	m.forget()
}

func (m *model) forget() {
	if m.cfg.Window == 0 {
		m.window = m.window[max(len(m.window)-m.cfg.WindowCalls, 0):]
		return
	}
	tenth := m.cfg.Window / 10
	m.window = slices.DeleteFunc(m.window, func(c pastCall) bool { return m.now/tenth-c.at/tenth >= 10 })
}

func (m *model) wouldRefuse() bool {
	return m.state == breaker.Open || m.state == breaker.HalfOpen && len(m.deadlines()) >= m.cfg.Probes
}

func (m *model) acquire(id int) (admitted, probe bool) {
	switch {
	case !m.wouldRefuse():
		p := modelPermit{m.generation, m.now, m.now + m.cfg.MaxProbe, m.cfg.SlowCall > 0, m.state == breaker.HalfOpen}
		m.permits[id] = p
		return true, p.probe && !m.cfg.Shadow
	case m.cfg.Shadow:
		m.totals.Shadowed++
		return true, false
	}
	m.totals.Refused++
	return false, false
}

func (m *model) settle(id int, outcome breaker.Outcome, asked time.Duration) {
	p, unsettled := m.permits[id]
	delete(m.permits, id)
	switch {
	case !unsettled:
		return
	case p.generation != m.generation:
		m.totals.Stale++
		return
	case outcome == breaker.Ignored:
		m.totals.Ignored++
		return
	}

	call := pastCall{m.now, outcome == breaker.Failure, p.timed && m.cfg.SlowCall > 0 && m.now-p.start > m.cfg.SlowCall}
	m.count(call)
	switch {
	case m.forced:
	case p.probe && (call.failed || call.slow):
		m.trip(m.now, asked)
	case p.probe:
		m.totals.ProbesPassed++
		if m.passed++; m.passed >= m.cfg.SuccessThreshold {
			m.enter(breaker.Closed, m.now)
		}
	default:
		m.window = append(m.window, call)
		if m.forget(); m.shouldOpen() {
			m.trip(m.now, asked)
		}
	}
}

func (m *model) count(call pastCall) {
	if call.slow {
		m.totals.Slow++
	}
	if call.failed {
		m.totals.Failures++
		m.streak++
		return
	}
	if m.streak = 0; m.counting {
		m.totals.Successes++
	}
}

func (m *model) shouldOpen() bool {
	s := m.stats()
	reached := func(part int, rate float64) bool {
		return rate > 0 && s.WindowCalls >= m.cfg.MinCalls && float64(part) >= rate*float64(s.WindowCalls)
	}
	return m.cfg.Threshold > 0 && m.streak >= m.cfg.Threshold ||
		reached(s.WindowFailures, m.cfg.FailureRate) || reached(s.WindowSlow, m.cfg.SlowRate)
}

func (m *model) force(state breaker.State) {
	m.enter(state, m.now)
	m.forced = true
}

func (m *model) reconfigure(cfg breaker.Config) {
	if cfg.Window != m.cfg.Window {
		m.window = nil
	}
	m.cfg = cfg
	m.forget()
}

// stats leaves Since out.
func (m *model) stats() breaker.Stats {
	s := m.totals
	s.State, s.Forced, s.Shadow, s.OpenFor = m.state, m.forced, m.cfg.Shadow, m.cfg.OpenFor
	s.Probing, s.ConsecutiveFailures, s.WindowCalls = len(m.deadlines()), m.streak, len(m.window)
	if m.state == breaker.Open && !m.forced {
		s.Left = m.until - m.now
	}
	for _, call := range m.window {
		if call.failed {
			s.WindowFailures++
		}
		if call.slow {
			s.WindowSlow++
		}
	}
	return s
}
