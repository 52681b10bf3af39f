package degrade

import (
	"context"
	"time"

	"github.com/breakwater/breakwater/internal/backoff"
	"github.com/breakwater/breakwater/internal/fault"
)

// probing is the part of a subsystem that decides when it is probed.
type probing struct {
	schedule *schedule
	probe    *probe // in progress, and not stale
	running  bool   // a scheduled probe has not returned, though it may be stale
	mute     bool   // the scheduled probe that began this wait gave no verdict

	planned   time.Time // when the present wait began
	nextProbe time.Time // zero if none is planned
	notBefore time.Time // as a RetryAfter asked
	lastProbe time.Time
	doublings int // of the interval

	passed       int // in a row
	failedProbes int // since it was last Healthy
	probes       ProbeCounts

	timer   *time.Timer
	timerAt time.Time
}

type schedule struct {
	run       func(context.Context) error
	interval  time.Duration
	heartbeat bool
}

func (c *schedule) absent() bool { return c == nil || c.run == nil }

type probe struct {
	deadline time.Time
	cancel   context.CancelFunc // nil if it is a real call
}

// ScheduleProbe has probe called in the background while the subsystem is not
// Healthy, in place of a real call. Probes run one at a time, an interval (±20%)
// apart, with the policy's ProbeTimeout. A panic is a failure. After a run that
// gives no verdict, such as a permanent error, one real call serves as the probe.
//
// It replaces the subsystem's earlier probe. An interval of 0 means the policy's.
// A nil probe sets the interval and leaves the probing to real calls. cancel
// removes the probe, and cancels a run in progress without waiting for it.
func (t *Tracker) ScheduleProbe(subsystem string, probe func(context.Context) error, interval time.Duration) (cancel func()) {
	return t.install(subsystem, &schedule{run: probe, interval: interval})
}

// ScheduleHeartbeat is [Tracker.ScheduleProbe] for a probe that also runs while
// the subsystem is Healthy, when its results count as those of calls. It finds
// an outage with no traffic.
func (t *Tracker) ScheduleHeartbeat(subsystem string, probe func(context.Context) error, interval time.Duration) (cancel func()) {
	return t.install(subsystem, &schedule{run: probe, interval: interval, heartbeat: probe != nil})
}

func (t *Tracker) install(name string, c *schedule) (cancel func()) {
	err := t.update(name, func(s *entry) {
		if !t.stopped.Load() {
			s.unschedule()
			s.schedule = c
			s.replan()
		}
	})
	if err != nil { // Stats counts a name that has no room.
		return func() {}
	}
	return func() {
		t.visit(name, func(s *entry) {
			if s.schedule == c {
				s.unschedule()
			}
		})
	}
}

func (s *entry) unschedule() {
	if s.schedule == nil {
		return
	}
	if s.probe != nil && s.probe.cancel != nil {
		s.dropProbe()
	}
	s.schedule = nil
	s.replan()
}

// interval is the time between probes before any doubling.
func (s *entry) interval() time.Duration {
	if s.schedule != nil && s.schedule.interval > 0 {
		return s.schedule.interval
	}
	return s.policy.ProbeInterval
}

func (s *entry) grownInterval() time.Duration {
	return backoff.Double(s.interval(), max(s.interval(), s.policy.MaxInterval), s.doublings)
}

// plan starts the wait for the next probe.
func (s *entry) plan() {
	s.planned, s.notBefore, s.mute = s.now, time.Time{}, false
	s.replan()
}

// replan works out again when the present wait ends.
func (s *entry) replan() {
	wait := s.interval()
	switch {
	case s.level.failing():
		wait = s.grownInterval()
	case s.level == Recovering:
	case s.schedule != nil && s.schedule.heartbeat:
		s.planned = s.now
	default:
		s.nextProbe = time.Time{}
		return
	}
	if !s.schedule.absent() { // Real calls arrive with a jitter of their own.
		wait = backoff.Jitter(wait)
	}
	if s.nextProbe = s.planned.Add(wait); s.nextProbe.Before(s.notBefore) {
		s.nextProbe = s.notBefore
	}
}

// postpone puts the next probe off as a failure asked, but never to more than
// MaxInterval after the wait began.
func (s *entry) postpone(wait time.Duration) {
	at := s.now.Add(min(wait, s.policy.MaxInterval-s.now.Sub(s.planned)))
	if wait > 0 && at.After(s.notBefore) {
		s.notBefore = at
	}
	if s.nextProbe.Before(s.notBefore) {
		s.nextProbe = s.notBefore
	}
}

func (s *entry) probePlanned() bool { return s.probe == nil && !s.held() && !s.nextProbe.IsZero() }
func (s *entry) probeDue() bool     { return s.probePlanned() && !s.now.Before(s.nextProbe) }

// callMayProbe reports whether a real call is to serve as the probe. It stands in
// for a scheduled one that is stuck or gives no verdict, since otherwise the
// subsystem would neither heal nor go Down.
func (s *entry) callMayProbe() bool {
	if s.mute {
		return s.probePlanned() && !s.now.Before(s.notBefore)
	}
	return s.probeDue() && (s.schedule.absent() || s.running)
}

func (s *entry) beginProbe(timeout time.Duration) *probe {
	s.probe = &probe{deadline: s.now.Add(timeout)}
	return s.probe
}

func (s *entry) dropProbe() {
	// Past its deadline the context ends by itself, and with the truer error.
	if p := s.probe; p != nil && p.cancel != nil && s.now.Before(p.deadline) {
		p.cancel()
	}
	s.probe = nil
}

// expireProbe fails an overdue probe as of its deadline, whenever that is noticed.
func (s *entry) expireProbe() {
	if s.probe == nil || s.now.Before(s.probe.deadline) {
		return
	}
	now := s.now
	s.now = s.probe.deadline
	s.probed(failure("a probe timed out"))
	s.now = now
}

func (s *entry) launchProbe() {
	if s.schedule.absent() || s.running || !s.probeDue() || !s.tracker.enter() {
		return
	}
	p := s.beginProbe(s.policy.ProbeTimeout)
	var ctx context.Context
	ctx, p.cancel = context.WithDeadline(context.Background(), p.deadline)
	s.running = true
	go s.runProbe(ctx, p, s.schedule.run)
}

func (s *entry) runProbe(ctx context.Context, p *probe, run func(context.Context) error) {
	r := failure("a probe called runtime.Goexit")
	defer func() {
		p.cancel()
		s.lock()
		s.running = false
		s.settle(ticket{s: s, probe: p}, r)
		s.tracker.exit() // Before the watchers run, so that one of them may call Stop.
		s.unlock()
	}()
	err := fault.Catch(func() error { return run(ctx) })
	r = result{outcome: Ignored}
	_ = fault.Catch(func() error { // A classifier's panic has no caller to go to.
		r = s.tracker.judge(err, true)
		return nil
	})
}

// setTimer arranges a visit at the next moment when something falls due.
func (s *entry) setTimer() {
	var at time.Time
	switch {
	case s.tracker.stopped.Load():
	case s.probe != nil:
		at = s.probe.deadline
	case s.probePlanned() && !s.schedule.absent() && !s.running:
		at = s.nextProbe
	}
	if at.Equal(s.timerAt) {
		return
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	if s.timer, s.timerAt = nil, at; !at.IsZero() {
		s.timer = time.AfterFunc(time.Until(at), func() {
			s.lock()
			s.timerAt = time.Time{}
			s.unlock()
		})
	}
}
