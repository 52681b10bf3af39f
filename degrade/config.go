package degrade

import "time"

// Config describes a [Tracker]. The first six fields are those of a [Policy],
// and apply to every subsystem whose own policy leaves them zero.
type Config struct {
	FailureThreshold int           // default 3
	SuccessThreshold int           // default 2
	EscalateAfter    int           // default 10
	ProbeInterval    time.Duration // default 30s, or MaxInterval if that is less
	MaxInterval      time.Duration // default 15m, or ProbeInterval if that is more
	ProbeTimeout     time.Duration // default 60s

	// Policies holds policies by subsystem. A key that ends in "*", such as
	// "login:*", matches every name that starts with the rest. An exact name wins,
	// and then the longest match.
	Policies map[string]Policy
	// MaxSubsystems caps the subsystems that are tracked. Past it, an idle Healthy
	// one is evicted, or else a new name goes untracked and counts as Healthy. The
	// default is 65,536.
	MaxSubsystems int
	// Classify says what an error means for health. It has no say in whether a
	// fallback runs, and is not asked about nil. If it panics, there is no verdict.
	Classify func(error) Outcome
	// OnChange gets each transition, as a function given to [Tracker.Watch] does.
	OnChange func(Transition)
}

func (c Config) policy() Policy {
	return Policy{
		FailureThreshold: c.FailureThreshold,
		SuccessThreshold: c.SuccessThreshold,
		EscalateAfter:    c.EscalateAfter,
		ProbeInterval:    c.ProbeInterval,
		MaxInterval:      c.MaxInterval,
		ProbeTimeout:     c.ProbeTimeout,
	}
}
