package degrade

import (
	"cmp"
	"time"
)

// Pause refuses every call to a subsystem and stops its probes until
// [Tracker.Resume], whatever is reported meanwhile. It shows as Critical, unless
// it is Down. The only error is [ErrTooMany].
func (t *Tracker) Pause(subsystem, reason string) error {
	reason = cmp.Or(clip(reason), "paused")
	return t.update(subsystem, func(s *entry) {
		if s.paused && s.pauseReason == reason {
			return
		}
		from := s.shown()
		s.paused, s.pauseReason = true, reason
		s.invalidate()
		s.announce(from, CausePause)
	})
}

// Resume ends a pause, if there is one. The subsystem is back at its own level.
func (t *Tracker) Resume(subsystem string) {
	t.visit(subsystem, func(s *entry) {
		if s.paused {
			from := s.shown()
			s.paused, s.pauseReason = false, ""
			s.announce(from, CauseResume)
		}
	})
}

// Approve lets a subsystem that awaits approval try to recover, with a probe at
// once. If the try fails, it awaits approval again. On any other subsystem,
// Approve does nothing.
func (t *Tracker) Approve(subsystem string) {
	t.visit(subsystem, func(s *entry) {
		if s.awaiting {
			s.awaiting = false
			s.hasten()
			s.announce(s.shown(), CauseApprove)
		}
	})
}

// ProbeNow starts the scheduled probe without waiting for its result. With none
// scheduled, the next call is the probe, unless the subsystem is Healthy. A probe
// in progress is left to finish. It fails with [ErrUnavailable] if the subsystem
// is paused or awaits approval.
func (t *Tracker) ProbeNow(subsystem string) (err error) {
	t.visit(subsystem, func(s *entry) {
		switch {
		case s.held():
			err = s.refusal()
		case s.level != Healthy || !s.schedule.absent():
			s.hasten()
		}
	})
	return err
}

// Adopt takes over another replica's view of a subsystem: the Level, Since,
// Reason, AwaitingApproval, LastProbe and ConsecutiveProbes of theirs. A change of
// level is an ordinary transition, and the local rules apply from there.
//
// It changes nothing, and reports false, if the subsystem is paused or its Level
// and Since are no longer those of was, a snapshot from [Tracker.Health].
func (t *Tracker) Adopt(subsystem string, was, theirs Snapshot) (adopted bool) {
	_ = t.update(subsystem, func(s *entry) { // With no room, nothing is adopted.
		if adopted = theirs.Level.valid() && !s.paused && s.level == was.Level && s.since.Equal(was.Since); adopted {
			s.adopt(theirs)
		}
	})
	return adopted
}

func (s *entry) adopt(theirs Snapshot) {
	from, awaited := s.level, s.awaiting
	if s.reason = clip(theirs.Reason); theirs.Level != from {
		s.enter(theirs.Level, s.reason)
		s.since = s.now
	}
	if !theirs.Since.IsZero() {
		s.since = theirs.Since
	}
	if theirs.LastProbe.After(s.lastProbe) {
		s.lastProbe = theirs.LastProbe
	}
	if s.level == Recovering {
		s.passed = max(s.passed, theirs.ConsecutiveProbes)
	}
	if s.awaiting = s.level == Down && theirs.AwaitingApproval; s.awaiting {
		s.dropProbe()
	}
	if s.level != from || s.awaiting != awaited {
		s.tell(from, CauseAdopt)
	}
}

// hasten makes the next probe due.
func (s *entry) hasten() { s.nextProbe, s.notBefore = s.now, time.Time{} }
