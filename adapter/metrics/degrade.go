package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
)

// Tracker collects breakwater_degradation_* and breakwater_recovery_probes_total,
// with the label "subsystem". It takes no name, since most services have one
// Tracker; [prometheus.WrapRegistererWith] tells several apart.
func Tracker(t *degrade.Tracker) prometheus.Collector {
	type (
		health = degrade.Snapshot
		stats  = degrade.Stats
	)
	probes := func(result string, read func(*health) uint64) series[health] {
		return number("recovery_probes_total", "Probes of a subsystem, by result.", read).with("result", result)
	}
	return joined{
		collect(source[health]{keyLabel: "subsystem", snapshots: t.All()},
			number("degradation_level", "0 healthy, 1 degraded, 2 recovering, 3 critical, 4 down.", func(s *health) degrade.Level { return s.Level }),
			flag("degradation_paused", "1 while paused.", func(s *health) bool { return s.Paused }),
			flag("degradation_awaiting_approval", "1 while it may not recover without approval.", func(s *health) bool { return s.AwaitingApproval }),
			number("degradation_refusals_total", "Calls refused as unavailable.", func(s *health) uint64 { return s.Refused }),
			number("degradation_fallbacks_total", "Chains that a step after the first served.", func(s *health) uint64 { return s.Fallbacks }),
			probes("success", func(s *health) uint64 { return s.Probes.Success }),
			probes("failure", func(s *health) uint64 { return s.Probes.Failure }),
			probes("ignored", func(s *health) uint64 { return s.Probes.Ignored }),
		),
		collect(source[stats]{snapshots: once(t.Stats)},
			number("degradation_subsystems", "Subsystems that are tracked.", func(s *stats) int { return s.Subsystems }),
			number("degradation_evictions_total", "Idle subsystems evicted to make room.", func(s *stats) uint64 { return s.Evicted }),
			number("degradation_overflows_total", "Lookups of a name for which there was no room.", func(s *stats) uint64 { return s.Overflowed }),
			number("degradation_stale_results_total", "Results that came after a transition.", func(s *stats) uint64 { return s.Stale }),
			number("degradation_lost_transitions_total", "Transitions that a watcher missed.", func(s *stats) uint64 { return s.LostTransitions }),
		),
	}
}

// Retrier collects breakwater_retry_*, over all of r's keys.
func Retrier(name string, r *retry.Retrier) prometheus.Collector {
	type stats = retry.Stats
	exhausted := func(limit retry.Limit, read func(*stats) uint64) series[stats] {
		return number("retry_exhausted_total", "Retries denied, by the limit that denied them.", read).with("limit", limit.String())
	}
	return collect(single(name, r.Stats),
		number("retry_retries_total", "Retries allowed.", func(s *stats) uint64 { return s.Retries }),
		number("retry_recovered_total", "Calls that succeeded on a retry.", func(s *stats) uint64 { return s.Recovered }),
		exhausted(retry.LimitAttempts, func(s *stats) uint64 { return s.OutOfAttempts }),
		exhausted(retry.LimitTime, func(s *stats) uint64 { return s.OutOfTime }),
		exhausted(retry.LimitBudget, func(s *stats) uint64 { return s.OutOfBudget }),
		number("retry_budget_keys", "Keys that have a budget.", func(s *stats) int { return s.Keys }),
		number("retry_budget_evictions_total", "Idle budgets evicted to make room.", func(s *stats) uint64 { return s.Evicted }),
		number("retry_budget_overflows_total", "Uses of the budget that keys past the cap share.", func(s *stats) uint64 { return s.Overflowed }),
	)
}

// Bulkhead collects breakwater_bulkhead_*.
func Bulkhead(name string, b *bulkhead.Bulkhead) prometheus.Collector {
	return bulkheads(member(name, b.Stats))
}

// BulkheadGroup collects what [Bulkhead] does for each key of g, with the label
// "key", and breakwater_bulkhead_group_*.
func BulkheadGroup(name string, g *bulkhead.Group) prometheus.Collector {
	type stats = bulkhead.GroupStats
	return joined{bulkheads(members(name, g.All)), collect(single(name, g.Stats),
		number("bulkhead_group_keys", "Keys that have a bulkhead.", func(s *stats) int { return s.Keys }),
		number("bulkhead_group_evictions_total", "Idle bulkheads evicted to make room.", func(s *stats) uint64 { return s.Evicted }),
		number("bulkhead_group_overflows_total", "Lookups that were given the overflow bulkhead.", func(s *stats) uint64 { return s.Overflowed }),
		number("bulkhead_group_overflow_in_flight", "Calls in the overflow bulkhead.", func(s *stats) int { return s.Overflow.InFlight }),
		number("bulkhead_group_overflow_refusals_total", "Calls that the overflow bulkhead refused.", func(s *stats) uint64 { return s.Overflow.Refused }),
	)}
}

func bulkheads(from source[bulkhead.Stats]) prometheus.Collector {
	type stats = bulkhead.Stats
	return collect(from,
		number("bulkhead_limit", "Calls that may be in flight.", func(s *stats) int { return s.Limit }),
		number("bulkhead_in_flight", "Calls in flight.", func(s *stats) int { return s.InFlight }),
		number("bulkhead_waiting", "Calls that wait for a slot.", func(s *stats) int { return s.Waiting }),
		number("bulkhead_waits_total", "Calls that had to wait.", func(s *stats) uint64 { return s.Waited }),
		number("bulkhead_refusals_total", "Calls that got no slot.", func(s *stats) uint64 { return s.Refused }),
	)
}
