package degrade

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/breakwater/breakwater/internal/fault"
)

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
		fault.NotNegative("FailureThreshold", p.FailureThreshold),
		fault.NotNegative("FailureWindow", p.FailureWindow),
		fault.NotNegative("SuccessThreshold", p.SuccessThreshold),
		fault.NotNegative("EscalateAfter", p.EscalateAfter),
		fault.NotNegative("ProbeInterval", p.ProbeInterval),
		fault.NotNegative("MaxInterval", p.MaxInterval),
		fault.NotNegative("ProbeTimeout", p.ProbeTimeout),
	)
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
	if err := cmp.Or(config.policy().validate(), fault.NotNegative("MaxSubsystems", config.MaxSubsystems)); err != nil {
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
