package degrade

import (
	"iter"
	"time"
)

// Snapshot is the health of one subsystem.
type Snapshot struct {
	Subsystem string `json:"subsystem"`
	Level     Level  `json:"level"`
	// Since is when Level last changed, or else when the Tracker was made.
	Since time.Time `json:"since"`
	// Reason is the pause's reason, or else that of the last failed probe or
	// transition. It is cut at 256 bytes, and may be the text of an error.
	Reason           string `json:"reason"`
	Paused           bool   `json:"paused"`
	AwaitingApproval bool   `json:"awaiting_approval"`

	// LastProbe is when a probe last passed or failed.
	LastProbe time.Time `json:"last_probe,omitzero"`
	// NextProbeAt is zero while a probe is in progress, and when none is planned.
	NextProbeAt time.Time `json:"next_probe_at,omitzero"`
	Probing     bool      `json:"probing"`
	// ConsecutiveProbes have passed in a row, towards SuccessThreshold.
	ConsecutiveProbes int `json:"consecutive_probes"`
	// FailedProbes have failed since it was last Healthy, towards EscalateAfter.
	FailedProbes int `json:"failed_probes"`

	Probes    ProbeCounts `json:"probes"`
	Refused   uint64      `json:"refused"`   // calls, with ErrUnavailable
	Fallbacks uint64      `json:"fallbacks"` // chains that a step after the first served
}

// ProbeCounts counts a subsystem's probes by result. Stale ones are left out.
type ProbeCounts struct {
	Success uint64 `json:"success"`
	Failure uint64 `json:"failure"`
	Ignored uint64 `json:"ignored"`
}

func (c *ProbeCounts) add(outcome Outcome) {
	switch outcome {
	case Success:
		c.Success++
	case Failure:
		c.Failure++
	default:
		c.Ignored++
	}
}

// Stats is a snapshot of a [Tracker] as a whole.
type Stats struct {
	Subsystems      int
	Evicted         uint64
	Overflowed      uint64 // lookups of a name for which there was no room
	Stale           uint64 // results that came after a transition
	LostTransitions uint64 // that a watcher panicked on, or was too far behind for
}

// Health returns a subsystem's snapshot. An unknown name is Healthy, and asking
// does not make it known.
func (t *Tracker) Health(subsystem string) Snapshot {
	snapshot := Snapshot{Subsystem: subsystem}
	if t != nil {
		snapshot.Since = t.started
		t.visit(subsystem, func(s *entry) { snapshot = s.snapshot() })
	}
	return snapshot
}

// All yields the name and snapshot of each subsystem, in no order.
func (t *Tracker) All() iter.Seq2[string, Snapshot] {
	return func(yield func(string, Snapshot) bool) {
		if t == nil {
			return
		}
		for name, s := range t.subsystems.All() {
			s.lock()
			snapshot := s.snapshot()
			s.unlock()
			if !yield(name, snapshot) {
				return
			}
		}
	}
}

// Level returns the worst level of any subsystem.
func (t *Tracker) Level() Level {
	worst := Healthy
	for _, snapshot := range t.All() {
		worst = worse(worst, snapshot.Level)
	}
	return worst
}

// Stats returns a snapshot.
func (t *Tracker) Stats() Stats {
	if t == nil {
		return Stats{}
	}
	names := t.subsystems.Stats()
	return Stats{
		Subsystems:      names.Len,
		Evicted:         names.Evicted,
		Overflowed:      names.Overflowed,
		Stale:           t.stale.Load(),
		LostTransitions: t.watchers.lost(),
	}
}

func (s *entry) snapshot() Snapshot {
	snapshot := Snapshot{
		Subsystem:         s.name,
		Level:             s.shown(),
		Since:             s.since,
		Reason:            s.reason,
		Paused:            s.paused,
		AwaitingApproval:  s.awaiting,
		LastProbe:         s.lastProbe,
		Probing:           s.probe != nil,
		ConsecutiveProbes: s.passed,
		FailedProbes:      s.failedProbes,
		Probes:            s.probes,
		Refused:           s.refused,
		Fallbacks:         s.fallbacks,
	}
	if s.paused {
		snapshot.Reason = s.pauseReason
	}
	if s.probePlanned() {
		snapshot.NextProbeAt = s.nextProbe
	}
	return snapshot
}
