package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/pipeline"
)

// Runner collects breakwater_pipeline_*. The guards that r uses have collectors
// of their own.
func Runner[J, R any](name string, r *pipeline.Runner[J, R]) prometheus.Collector {
	type stats = pipeline.Stats
	admissions := func(v cooldown.Verdict, read func(*stats) uint64) series[stats] {
		return number("pipeline_admissions_total", "Jobs given to Admit, by verdict.", read).with("verdict", v.String())
	}
	outcomes := func(phase string, outcome pipeline.Outcome, read func(*stats) uint64) series[stats] {
		return number("pipeline_outcomes_total", "Calls of Process, by outcome and the phase that decided it.", read).
			with("phase", phase).with("outcome", outcome.String())
	}
	prepare, call := pipeline.PhasePrepare.String(), pipeline.PhaseCall.String()
	return collect(single(name, r.Stats),
		admissions(cooldown.Accepted, func(s *stats) uint64 { return s.Accepted }),
		admissions(cooldown.FingerprintCooling, func(s *stats) uint64 { return s.FingerprintCooling }),
		admissions(cooldown.GroupCooling, func(s *stats) uint64 { return s.GroupCooling }),
		outcomes(prepare, pipeline.Failed, func(s *stats) uint64 { return s.PrepareFailed }),
		outcomes(call, pipeline.Succeeded, func(s *stats) uint64 { return s.Succeeded }),
		outcomes(call, pipeline.Failed, func(s *stats) uint64 { return s.CallFailed }),
		outcomes(call, pipeline.Refused, func(s *stats) uint64 { return s.Refused }),
		outcomes("any", pipeline.Interrupted, func(s *stats) uint64 { return s.Interrupted }),
		outcomes(pipeline.PhasePublish.String(), pipeline.Failed, func(s *stats) uint64 { return s.PublishFailed }),
		number("pipeline_rescheduled_total", "Failures and refusals whose job is to run again.", func(s *stats) uint64 { return s.Rescheduled }),
		number("pipeline_digested_total", "Results that went to a digest.", func(s *stats) uint64 { return s.Digested }),
		number("pipeline_cooldown_errors_total", "Failed calls of the cooldown store.", func(s *stats) uint64 { return s.CooldownErrors }),
		number("pipeline_callback_panics_total", "Panics in callbacks that have no result to carry them.", func(s *stats) uint64 { return s.CallbackPanics }),
	)
}

// Pool collects breakwater_pool_*.
func Pool[J, R any](name string, p *pipeline.Pool[J, R]) prometheus.Collector {
	type stats = pipeline.PoolStats
	refusals := func(reason string, read func(*stats) uint64) series[stats] {
		return number("pool_refusals_total", "Jobs that Submit refused, by reason.", read).with("reason", reason)
	}
	return collect(single(name, p.Stats),
		number("pool_queue_depth", "Jobs that wait for a worker.", func(s *stats) int { return s.Queued }),
		number("pool_running", "Jobs that a worker has.", func(s *stats) int { return s.Running }),
		number("pool_delayed", "Jobs that wait for a retry or a replay.", func(s *stats) int { return s.Delayed }),
		number("pool_accepted_total", "Jobs accepted.", func(s *stats) uint64 { return s.Accepted }),
		number("pool_finished_total", "Jobs finished.", func(s *stats) uint64 { return s.Finished }),
		number("pool_left_over_total", "Finished jobs that Stop cut short.", func(s *stats) uint64 { return s.LeftOver }),
		refusals("full", func(s *stats) uint64 { return s.RefusedFull }),
		refusals("stopped", func(s *stats) uint64 { return s.RefusedStopped }),
	)
}
