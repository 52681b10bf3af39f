package degrade

import (
	"slices"
	"time"
)

// This file is the state machine. Its methods need the subsystem's lock.

// leastShare is the share of calls that is admitted when recovery begins.
const leastShare = 0.1

// admit decides on a call. patience is how long the caller gives it, if known.
func (s *entry) admit(patience time.Duration) (ticket, error) {
	switch {
	case s.held():
	case s.level == Healthy:
		return ticket{s: s, generation: s.generation}, nil
	case s.callMayProbe():
		return ticket{s: s, probe: s.beginProbe(max(patience, s.policy.ProbeTimeout))}, nil
	case s.level == Recovering:
		if s.credit += s.share(); s.credit >= 1 {
			s.credit--
			return ticket{s: s, generation: s.generation}, nil
		}
	}
	s.refused++
	return ticket{}, s.refusal()
}

// share grows to 1 over the time that the remaining probes are expected to take.
func (s *entry) share() float64 {
	ramp := float64(s.interval()) * float64(max(s.policy.SuccessThreshold-1, 1))
	return min(leastShare+(1-leastShare)*float64(s.now.Sub(s.entered))/ramp, 1)
}

func (s *entry) refusal() error {
	err := &unavailableError{subsystem: s.name, state: s.level.String(), wait: s.nextProbe.Sub(s.now)}
	switch {
	case s.paused:
		err.state, err.wait = "paused", s.interval()
	case s.awaiting:
		err.state, err.wait = "awaiting approval", s.interval()
	case s.level == Recovering || s.probe != nil || err.wait <= 0:
		err.wait = min(s.interval(), time.Second) // It may take calls at any moment.
	}
	return err
}

// called applies the result of a call that was no probe.
func (s *entry) called(r result) {
	switch {
	case r.outcome == Success && s.policy.FailureWindow == 0:
		s.failures = s.failures[:0]
	case r.outcome != Failure:
	case s.level == Healthy:
		if s.countFailure() >= s.policy.FailureThreshold {
			s.move(Degraded, r.reason, CauseCall)
			s.postpone(r.retryAfter)
		}
	case s.level == Recovering:
		s.setBack(r, CauseCall)
	default:
		s.postpone(r.retryAfter)
	}
}

func (s *entry) countFailure() int {
	if window := s.policy.FailureWindow; window > 0 {
		oldest := slices.IndexFunc(s.failures, func(at time.Time) bool { return s.now.Sub(at) < window })
		if oldest < 0 {
			oldest = len(s.failures)
		}
		s.failures = s.failures[oldest:]
	}
	s.failures = append(s.failures, s.now)
	return len(s.failures)
}

// probed applies the result of the probe in progress.
func (s *entry) probed(r result) {
	scheduled := s.probe.cancel != nil
	s.dropProbe()
	s.probes.add(r.outcome)
	if r.outcome == Ignored {
		if scheduled { // Otherwise the probe is still due, for the next call.
			s.plan()
			s.mute = true
		}
		return
	}
	s.lastProbe = s.now
	switch {
	case s.level == Healthy: // a heartbeat
		s.plan()
		s.called(r)
	case r.outcome == Failure:
		s.setBack(r, CauseProbe)
	default:
		s.advance()
	}
}

// advance takes a subsystem one passed probe nearer to Healthy.
func (s *entry) advance() {
	s.passed++
	if s.level != Recovering {
		s.move(Recovering, "a probe passed", CauseProbe)
	}
	if s.passed >= s.policy.SuccessThreshold {
		s.move(Healthy, "", CauseProbe)
	}
	s.plan()
}

// setBack applies a failed probe, or a call that failed while Recovering.
func (s *entry) setBack(r result, cause Cause) {
	s.failedProbes++
	s.doublings++
	s.reason = r.reason
	if s.level == Recovering {
		s.move(s.cameFrom, r.reason, cause)
	}
	switch {
	case s.level != Down && s.failedProbes >= s.policy.EscalateAfter:
		s.move(Down, r.reason, cause)
	case s.level == Down && s.policy.NeedsApproval && !s.awaiting: // The approved try is spent.
		s.awaiting = true
		s.announce(s.shown(), cause)
	}
	s.plan()
	s.postpone(r.retryAfter)
}

// chained applies the outcome of a chain's fallbacks. That is no news of the
// subsystem itself, so the probe in progress and the time of the next one stand:
// otherwise a flaky fallback could keep a working subsystem from ever healing.
func (s *entry) chained(served bool) {
	if served {
		s.fallbacks++
	}
	from := s.level
	switch {
	case s.paused:
		return
	case from == Degraded && !served:
		s.level = Critical
	case from == Critical && served:
		s.level = Degraded
	default:
		return
	}
	s.generation++
	s.announce(from, CauseFallback)
}

func (s *entry) report(level Level, reason string) {
	switch {
	case level == s.level:
		s.reason, s.failures = reason, nil
	case !s.awaiting:
		if s.level == Recovering && level.failing() {
			s.doublings++
		}
		s.move(level, reason, CauseReport)
	}
}

// move makes a transition and announces it.
func (s *entry) move(to Level, reason string, cause Cause) {
	from := s.shown()
	s.enter(to, reason)
	if !s.paused || s.shown() != from {
		s.announce(from, cause)
	}
}

// enter sets a new level, which makes earlier permits and probes stale.
func (s *entry) enter(to Level, reason string) {
	// Health has lasted if it outlived the interval that the last outage reached.
	if s.level == Healthy && s.now.Sub(s.entered) >= s.grownInterval() {
		s.doublings = 0
	}
	switch to {
	case Healthy:
		s.passed, s.failedProbes = 0, 0
	case Recovering:
		s.cameFrom, s.credit = worse(s.level, Degraded), 1-leastShare/2 // The first call is admitted.
	default:
		s.passed = 0
	}
	s.level, s.reason, s.entered, s.failures = to, reason, s.now, nil
	s.awaiting = to == Down && s.policy.NeedsApproval
	s.invalidate()
	s.plan()
}

func (s *entry) invalidate() {
	s.generation++
	s.dropProbe()
}
