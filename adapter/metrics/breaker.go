package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/breaker"
)

// Breaker collects breakwater_breaker_*. It makes b count its successes.
func Breaker(name string, b *breaker.Breaker) prometheus.Collector {
	b.CountSuccesses()
	return breakers(member(name, b.Stats))
}

// BreakerGroup collects what [Breaker] does for each key of g, with the label
// "key", and breakwater_breaker_group_*.
func BreakerGroup(name string, g *breaker.Group) prometheus.Collector {
	type stats = breaker.GroupStats
	g.CountSuccesses()
	return joined{breakers(members(name, g.All)), collect(single(name, g.Stats),
		number("breaker_group_keys", "Keys that have a breaker.", func(s *stats) int { return s.Keys }),
		number("breaker_group_evictions_total", "Idle breakers evicted to make room.", func(s *stats) uint64 { return s.Evicted }),
		number("breaker_group_overflows_total", "Times that a new key found no room.", func(s *stats) uint64 { return s.Overflowed }),
	)}
}

func breakers(from source[breaker.Stats]) prometheus.Collector {
	type stats = breaker.Stats
	calls := func(result string, read func(*stats) uint64) series[stats] {
		return number("breaker_calls_total", "Calls, by what became of them.", read).with("result", result)
	}
	probes := func(result string, read func(*stats) uint64) series[stats] {
		return number("breaker_probes_total", "Half-open probes, by result.", read).with("result", result)
	}
	return collect(from,
		number("breaker_state", "0 closed, 1 open, 2 half-open.", func(s *stats) breaker.State { return s.State }),
		number("breaker_opens_total", "Transitions to open.", func(s *stats) uint64 { return s.Opened }),
		calls("success", func(s *stats) uint64 { return s.Successes }),
		calls("failure", func(s *stats) uint64 { return s.Failures }),
		calls("refused", func(s *stats) uint64 { return s.Refused }),
		calls("ignored", func(s *stats) uint64 { return s.Ignored }),
		calls("stale", func(s *stats) uint64 { return s.Stale }),
		probes("success", func(s *stats) uint64 { return s.ProbesPassed }),
		probes("failure", func(s *stats) uint64 { return s.ProbesFailed }),
		flag("breaker_forced", "1 while forced open or closed.", func(s *stats) bool { return s.Forced }).unlessZero(),
		number("breaker_slow_calls_total", "Calls that took longer than SlowCall.", func(s *stats) uint64 { return s.Slow }).unlessZero(),
		number("breaker_shadowed_calls_total", "Calls that only shadow mode let through.", func(s *stats) uint64 { return s.Shadowed }).unlessZero(),
	)
}
