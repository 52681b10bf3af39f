package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/aggregator"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/storm"
)

// Cooldown collects breakwater_cooldown_*.
func Cooldown(name string, m *cooldown.Manager) prometheus.Collector {
	type stats = cooldown.Stats
	verdicts := func(v cooldown.Verdict, read func(*stats) uint64) series[stats] {
		return number("cooldown_verdicts_total", "Checks, by verdict.", read).with("verdict", v.String())
	}
	return collect(single(name, m.Stats),
		verdicts(cooldown.Accepted, func(s *stats) uint64 { return s.Accepted }),
		verdicts(cooldown.FingerprintCooling, func(s *stats) uint64 { return s.FingerprintCooling }),
		verdicts(cooldown.GroupCooling, func(s *stats) uint64 { return s.GroupCooling }),
		number("cooldown_keys", "Fingerprints and groups that are cooling.", func(s *stats) int { return s.Keys }),
		number("cooldown_max_keys", "The cap on keys.", func(s *stats) int { return s.MaxKeys }),
		number("cooldown_overflows_total", "Claims accepted but not stored, because of the cap.", func(s *stats) uint64 { return s.Overflowed }),
	)
}

// Storm collects breakwater_storm_*.
func Storm(name string, d *storm.Detector) prometheus.Collector {
	type stats = storm.Stats
	return collect(single(name, d.Stats),
		flag("storm_active", "1 during a storm.", func(s *stats) bool { return s.Active }),
		number("storm_window_events", "Events in the window, other replicas' included.", func(s *stats) int { return s.Count }),
		number("storm_threshold", "A storm is more events than this in the window.", func(s *stats) int { return s.Threshold }),
		number("storm_events_total", "Events recorded here.", func(s *stats) uint64 { return s.Total }),
		number("storm_starts_total", "Storms that have started.", func(s *stats) uint64 { return s.Storms }),
	)
}

// Aggregator collects breakwater_aggregator_*.
func Aggregator[T any](name string, a *aggregator.Aggregator[T]) prometheus.Collector {
	type stats = aggregator.Stats
	drops := func(reason aggregator.Reason, read func(*stats) uint64) series[stats] {
		return number("aggregator_drops_total", "Items dropped, by reason.", read).with("reason", reason.String())
	}
	flushes := func(result string, read func(*stats) uint64) series[stats] {
		return number("aggregator_flushes_total", "Calls of Flush, by result.", read).with("result", result)
	}
	return collect(single(name, a.Stats),
		number("aggregator_added_total", "Items offered, refused ones included.", func(s *stats) uint64 { return s.Added }),
		number("aggregator_flushed_total", "Items in batches that were sent.", func(s *stats) uint64 { return s.Flushed }),
		number("aggregator_pending", "Items that are waiting or in flight.", func(s *stats) uint64 { return s.Pending }),
		drops(aggregator.Full, func(s *stats) uint64 { return s.DroppedFull }),
		drops(aggregator.Stopped, func(s *stats) uint64 { return s.DroppedStopped }),
		drops(aggregator.Failed, func(s *stats) uint64 { return s.DroppedFailed }),
		flushes("success", func(s *stats) uint64 { return s.Batches }),
		flushes("failure", func(s *stats) uint64 { return s.Failures }),
	)
}
