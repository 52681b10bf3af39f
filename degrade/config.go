package degrade

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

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

// Policy says when one subsystem degrades and how it heals.
type Policy struct {
	// FailureThreshold is the number of failures in a row that degrade it.
	FailureThreshold int
	// FailureWindow, if set, makes that FailureThreshold failures within this long,
	// whatever succeeds between them.
	FailureWindow time.Duration
	// SuccessThreshold is the number of probes in a row that must pass to heal it.
	SuccessThreshold int
	// EscalateAfter is the number of failed probes, since it was last Healthy, that
	// make it Down.
	EscalateAfter int
	// ProbeInterval is the time between probes, unless one is scheduled with an
	// interval of its own. Each failed probe doubles it.
	ProbeInterval time.Duration
	// MaxInterval caps that doubling, and the wait that a failure's RetryAfter asks for.
	MaxInterval time.Duration
	// ProbeTimeout is how long a probe may take before it has failed.
	ProbeTimeout time.Duration
	// NeedsApproval stops all probes once it is Down, until [Tracker.Approve]. Use it
	// where trying does harm, as with a banned account.
	NeedsApproval bool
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

func defaultPolicy() Policy {
	return Policy{
		FailureThreshold: 3,
		SuccessThreshold: 2,
		EscalateAfter:    10,
		ProbeInterval:    30 * time.Second,
		MaxInterval:      15 * time.Minute,
		ProbeTimeout:     time.Minute,
	}
}

func (p Policy) validate() error {
	if 0 < p.MaxInterval && p.MaxInterval < p.ProbeInterval {
		return fmt.Errorf("MaxInterval is %v; want at least ProbeInterval, %v", p.MaxInterval, p.ProbeInterval)
	}
	return cmp.Or(
		notNegative("FailureThreshold", p.FailureThreshold),
		notNegative("FailureWindow", p.FailureWindow),
		notNegative("SuccessThreshold", p.SuccessThreshold),
		notNegative("EscalateAfter", p.EscalateAfter),
		notNegative("ProbeInterval", p.ProbeInterval),
		notNegative("MaxInterval", p.MaxInterval),
		notNegative("ProbeTimeout", p.ProbeTimeout),
	)
}

func notNegative[N int | time.Duration](field string, value N) error {
	if value < 0 {
		return fmt.Errorf("%s is %v; want 0 or more", field, value)
	}
	return nil
}

// over returns p with its zero fields taken from base.
func (p Policy) over(base *Policy) *Policy {
	p.FailureThreshold = cmp.Or(p.FailureThreshold, base.FailureThreshold)
	p.FailureWindow = cmp.Or(p.FailureWindow, base.FailureWindow)
	p.SuccessThreshold = cmp.Or(p.SuccessThreshold, base.SuccessThreshold)
	p.EscalateAfter = cmp.Or(p.EscalateAfter, base.EscalateAfter)
	p.MaxInterval = cmp.Or(p.MaxInterval, max(base.MaxInterval, p.ProbeInterval))
	p.ProbeInterval = cmp.Or(p.ProbeInterval, min(base.ProbeInterval, p.MaxInterval))
	p.ProbeTimeout = cmp.Or(p.ProbeTimeout, base.ProbeTimeout)
	p.NeedsApproval = p.NeedsApproval || base.NeedsApproval
	return &p
}

// policies finds the policy for a name. It does not change once made.
type policies struct {
	general *Policy
	named   map[string]*Policy
}

func newPolicies(config Config) (policies, error) {
	if err := cmp.Or(config.policy().validate(), notNegative("MaxSubsystems", config.MaxSubsystems)); err != nil {
		return policies{}, fmt.Errorf("degrade: %w", err)
	}
	defaults := defaultPolicy()
	all := policies{general: config.policy().over(&defaults), named: map[string]*Policy{}}
	for name, policy := range config.Policies {
		if err := policy.validate(); err != nil {
			return policies{}, fmt.Errorf("degrade: Policies[%q].%w", name, err)
		}
		if strings.Contains(strings.TrimSuffix(name, "*"), "*") {
			return policies{}, fmt.Errorf(`degrade: Policies has the key %q; "*" may only end a key`, name)
		}
		all.named[name] = policy.over(all.general)
	}
	return all, nil
}

func (p policies) find(name string) *Policy {
	if policy, ok := p.named[name]; ok {
		return policy
	}
	found, longest := p.general, -1
	for pattern, policy := range p.named {
		if prefix, ok := strings.CutSuffix(pattern, "*"); ok && len(prefix) > longest && strings.HasPrefix(name, prefix) {
			found, longest = policy, len(prefix)
		}
	}
	return found
}
