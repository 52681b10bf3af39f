package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/adapter/metrics"
	"github.com/breakwater/breakwater/aggregator"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/pipeline"
	"github.com/breakwater/breakwater/storm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBoom = errors.New("boom")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func register(collectors ...prometheus.Collector) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	return registry
}

// scrape returns each series under its name without the prefix, followed by its
// labels' values that are not empty, in the order of the labels' names.
func scrape(t require.TestingT, registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	require.NoError(t, err)
	found := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			id := strings.TrimPrefix(family.GetName(), "breakwater_")
			for _, label := range m.GetLabel() {
				if label.GetValue() != "" {
					id += " " + label.GetValue()
				}
			}
			found[id] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return found
}

// assertNonZero checks every series that is not zero.
func assertNonZero(t *testing.T, registry *prometheus.Registry, want map[string]float64) {
	t.Helper()
	found := scrape(t, registry)
	maps.DeleteFunc(found, func(_ string, value float64) bool { return value == 0 })
	assert.Equal(t, want, found)
}

func settle(b *breaker.Breaker, n int, result error) {
	for range n {
		if permit, err := b.Acquire(); err == nil {
			permit.Done(result)
		}
	}
}

func nilGuards(name string) []prometheus.Collector {
	return []prometheus.Collector{
		metrics.Breaker(name, nil), metrics.BreakerGroup(name+" group", nil), metrics.Storm(name, nil), metrics.Cooldown(name, nil),
		metrics.Aggregator[int](name, nil), metrics.Runner[int, int](name, nil), metrics.Pool[int, int](name, nil),
		metrics.Retrier(name, nil), metrics.Bulkhead(name, nil), metrics.BulkheadGroup(name+" group", nil),
	}
}

func TestNilGuardsReadAsIdleAndNamesTellGuardsApart(t *testing.T) {
	registry := register(slices.Concat(nilGuards("a"), nilGuards("b\xff"), []prometheus.Collector{metrics.Tracker(nil)})...)
	assertNonZero(t, registry, map[string]float64{})
	assert.Subset(t, scrape(t, registry), map[string]float64{"breaker_state a": 0, `storm_active "b\xff"`: 0})
	assert.Error(t, registry.Register(metrics.Storm("a", nil)), "one name twice")
}

func TestEveryMetricPassesPromlintAndIsDocumented(t *testing.T) {
	tracker := must(degrade.New(degrade.Config{}))
	tracker.Observe("db", errBoom)
	shadow := must(breaker.New(breaker.Config{Threshold: 1, Shadow: true}))
	settle(shadow, 2, errBoom)
	shadow.ForceOpen()
	registry := register(append(nilGuards("a"), metrics.Tracker(tracker), metrics.Breaker("shadow", shadow))...)
	assert.Empty(t, must(testutil.GatherAndLint(registry)))

	page := string(must(os.ReadFile("../../docs/metrics.md")))
	for _, family := range must(registry.Gather()) {
		assert.Contains(t, page, "`"+family.GetName()+"`")
	}
}

func TestBreakerStateFollowsTheClockWithNoTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := must(breaker.New(breaker.Config{Threshold: 3, OpenFor: time.Minute}))
		registry := register(metrics.Breaker("llm", b))
		late := must(b.Acquire())
		settle(b, 5, nil)
		settle(b, 2, context.Canceled)
		settle(b, 3+4, errBoom)
		late.Done(nil)
		assertNonZero(t, registry, map[string]float64{
			"breaker_state llm": 1, "breaker_opens_total llm": 1,
			"breaker_calls_total llm success": 5, "breaker_calls_total llm ignored": 2, "breaker_calls_total llm failure": 3,
			"breaker_calls_total llm refused": 4, "breaker_calls_total llm stale": 1,
		})
		for _, result := range []error{errBoom, errBoom, nil} {
			time.Sleep(time.Minute)
			assert.Equal(t, 2.0, scrape(t, registry)["breaker_state llm"])
			settle(b, 1, result)
		}
		assert.Subset(t, scrape(t, registry), map[string]float64{
			"breaker_state llm": 0, "breaker_probes_total llm failure": 2, "breaker_probes_total llm success": 1,
		})
	})
}

func TestSeriesOfRareFeaturesAppearOnceUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := must(breaker.New(breaker.Config{Threshold: 1, Shadow: true, SlowRate: 0.5, SlowCall: time.Second}))
		registry := register(metrics.Breaker("b", b))
		want := map[string]float64{"breaker_slow_calls_total b": 1, "breaker_shadowed_calls_total b": 2, "breaker_forced b": 1}
		for id := range want {
			assert.NotContains(t, scrape(t, registry), id)
		}
		permit := must(b.Acquire())
		time.Sleep(2 * time.Second)
		permit.Done(errBoom)
		settle(b, 2, nil)
		b.ForceOpen()
		assert.Subset(t, scrape(t, registry), want)
	})
}

func TestAnEvictedKeysSeriesDisappear(t *testing.T) {
	g := must(breaker.NewGroup(breaker.Config{Threshold: 1, MaxKeys: 2}))
	registry := register(metrics.BreakerGroup("hosts", g), metrics.Breaker("alone", nil))
	settle(g.Get("open"), 1, errBoom)
	settle(g.Get("idle"), 1, nil)
	assert.Equal(t, 1.0, scrape(t, registry)["breaker_calls_total idle hosts success"])

	g.Get("new")
	found := scrape(t, registry)
	assert.Subset(t, found, map[string]float64{
		"breaker_state open hosts": 1, "breaker_state new hosts": 0,
		"breaker_group_keys hosts": 2, "breaker_group_evictions_total hosts": 1,
	})
	for id := range found {
		assert.NotContains(t, id, "idle")
	}
}

func TestKeysOfAnyBytesEachGetTheirOwnSeries(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\xff", "\xfe", "\uFFFD", `"`, `\xff`, `"\xff"`, "a", "\n", "\x00", "é"})
	key := rapid.Map(rapid.SliceOfN(pieces, 0, 3), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfDistinct(key, rapid.ID).Draw(t, "keys")
		breakers, bulkheads := must(breaker.NewGroup(breaker.Config{Threshold: 1})), must(bulkhead.NewGroup(bulkhead.Config{}))
		tracker := must(degrade.New(degrade.Config{}))
		for _, key := range keys {
			breakers.Get(key)
			bulkheads.Get(key)
			tracker.Observe(key, errBoom)
		}
		registry := register(metrics.BreakerGroup("g", breakers), metrics.BulkheadGroup("g", bulkheads), metrics.Tracker(tracker))
		n, err := testutil.GatherAndCount(registry, "breakwater_breaker_state", "breakwater_bulkhead_limit", "breakwater_degradation_level")
		require.NoError(t, err)
		assert.Equal(t, 3*len(keys), n)
	})
}

func TestAScrapeDuringEvictionsRepeatsNoSeries(t *testing.T) {
	g := must(breaker.NewGroup(breaker.Config{Threshold: 1, MaxKeys: 8}))
	registry := register(metrics.BreakerGroup("hosts", g))
	ctx, stop := context.WithCancel(t.Context())
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stop()
	churn.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			settle(g.Get(fmt.Sprint(i%20)), 1, nil)
		}
	})
	for range 100 {
		assert.LessOrEqual(t, scrape(t, registry)["breaker_group_keys hosts"], 8.0)
	}
}

func TestStormAndCooldownGaugesFallWithNoTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, m := must(storm.New(storm.Config{Threshold: 4, Window: time.Minute})), must(cooldown.New(cooldown.Config{MaxKeys: 9}))
		registry := register(metrics.Storm("s", d), metrics.Cooldown("c", m))
		for _, fingerprint := range []string{"a", "a", "a", "b", "c", "d"} {
			d.Record()
			m.CheckAndSetWithGroup(fingerprint, time.Minute, "group", time.Minute)
		}
		want := map[string]float64{
			"storm_active s": 1, "storm_window_events s": 6, "cooldown_keys c": 2,
			"storm_threshold s": 4, "storm_events_total s": 6, "storm_starts_total s": 1, "cooldown_max_keys c": 9,
			"cooldown_verdicts_total c accepted":            1,
			"cooldown_verdicts_total c fingerprint_cooling": 2,
			"cooldown_verdicts_total c group_cooling":       3,
		}
		assertNonZero(t, registry, want)
		time.Sleep(2 * time.Minute)
		delete(want, "storm_active s")
		delete(want, "storm_window_events s")
		delete(want, "cooldown_keys c")
		assertNonZero(t, registry, want)
	})
}

func TestAggregatorDropsAreCountedByReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := must(aggregator.New(aggregator.Config[error]{
			Interval: time.Minute, Capacity: 3,
			Flush: func(_ context.Context, b aggregator.Batch[error]) error { return errors.Join(b.Items...) },
		}))
		registry := register(metrics.Aggregator("a", a))
		for range 7 {
			a.Add(nil)
		}
		assert.Equal(t, 3.0, scrape(t, registry)["aggregator_pending a"])
		time.Sleep(90 * time.Second)
		a.Add(errBoom)
		a.Add(errBoom)
		require.Error(t, a.Stop(t.Context()))
		a.Add(nil)
		assertNonZero(t, registry, map[string]float64{
			"aggregator_added_total a": 10, "aggregator_flushed_total a": 3,
			"aggregator_drops_total a full": 4, "aggregator_drops_total a failed": 2, "aggregator_drops_total a stopped": 1,
			"aggregator_flushes_total a success": 1, "aggregator_flushes_total a failure": 1,
		})
	})
}

func TestPipelineOutcomesAreCountedByPhase(t *testing.T) {
	failAt := func(phase, job string) error { return map[bool]error{true: errBoom}[job == phase] }
	r := must(pipeline.New(pipeline.Config[string, int]{
		Prepare: func(_ context.Context, job string) (string, error) { return job, failAt("prepare", job) },
		Call: func(_ context.Context, job string, _ pipeline.Mode) (int, error) {
			if job == "refused" {
				return 0, bulkhead.ErrFull
			}
			return 0, failAt("call", job)
		},
		Publish: func(_ context.Context, r pipeline.Result[string, int]) error {
			return retry.Permanent(failAt("publish", r.Job))
		},
	}))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for job, n := range map[string]int{"prepare": 1, "call": 2, "publish": 3, "fine": 4, "refused": 5, "cancelled": 6} {
		for range n {
			ticket, _ := r.Admit(t.Context(), job)
			r.Process(map[bool]context.Context{false: t.Context(), true: cancelled}[job == "cancelled"], ticket)
		}
	}
	assertNonZero(t, register(metrics.Runner("r", r)), map[string]float64{
		"pipeline_admissions_total r accepted":      21,
		"pipeline_outcomes_total r failed prepare":  1,
		"pipeline_outcomes_total r failed call":     2,
		"pipeline_outcomes_total r failed publish":  3,
		"pipeline_outcomes_total r succeeded call":  7,
		"pipeline_outcomes_total r refused call":    5,
		"pipeline_outcomes_total r interrupted any": 6,
	})
}

func TestPoolReportsItsQueueAndRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := must(pipeline.New(pipeline.Config[int, int]{Call: func(context.Context, int, pipeline.Mode) (int, error) {
			time.Sleep(time.Second)
			return 0, nil
		}}))
		p := must(pipeline.NewPool(r, pipeline.PoolConfig{Workers: 1, Queue: 2}))
		registry := register(metrics.Pool("p", p))
		for job := range 7 {
			_, _ = p.Submit(t.Context(), job)
			synctest.Wait()
		}
		assertNonZero(t, registry, map[string]float64{
			"pool_running p": 1, "pool_queue_depth p": 2, "pool_accepted_total p": 3, "pool_refusals_total p full": 4,
		})
		require.NoError(t, p.Stop(t.Context()))
		_, _ = p.Submit(t.Context(), 0)
		assertNonZero(t, registry, map[string]float64{
			"pool_accepted_total p": 3, "pool_finished_total p": 3, "pool_refusals_total p full": 4, "pool_refusals_total p stopped": 1,
		})
	})
}

func TestTrackerReportsLevelsAndProbes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := must(degrade.New(degrade.Config{}))
		defer func() { require.NoError(t, tracker.Stop(t.Context())) }()
		tracker.Report("down", degrade.Down, "")
		require.NoError(t, tracker.Pause("paused", ""))
		tracker.Report("db", degrade.Degraded, "")
		for _, result := range []error{errBoom, errBoom, nil} {
			time.Sleep(time.Hour)
			must(tracker.Acquire("db")).Done(result)
		}
		_, err := tracker.Acquire("paused")
		require.Error(t, err)
		assertNonZero(t, register(metrics.Tracker(tracker)), map[string]float64{
			"degradation_subsystems": 3, "degradation_level down": 4, "degradation_level db": 2,
			"degradation_level paused": 3, "degradation_paused paused": 1, "degradation_refusals_total paused": 1,
			"recovery_probes_total failure db": 2, "recovery_probes_total success db": 1,
		})
	})
}

func TestRetriesAndBulkheadsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := must(retry.New(retry.Config{MaxAttempts: 4}))
		_, err := retry.Do(t.Context(), r, func(context.Context) (int, error) { return 0, errBoom })
		require.Error(t, err)
		b, g := must(bulkhead.New(bulkhead.Config{Limit: 2})), must(bulkhead.NewGroup(bulkhead.Config{Limit: 9}))
		for range 5 {
			_, _ = b.Acquire(t.Context())
			_, _ = g.Get("host").Acquire(t.Context())
		}
		assertNonZero(t, register(metrics.Retrier("r", r), metrics.Bulkhead("b", b), metrics.BulkheadGroup("g", g)), map[string]float64{
			"retry_retries_total r": 3, "retry_exhausted_total attempts r": 1,
			"bulkhead_limit b": 2, "bulkhead_in_flight b": 2, "bulkhead_refusals_total b": 3,
			"bulkhead_limit host g": 9, "bulkhead_in_flight host g": 5, "bulkhead_group_keys g": 1,
		})
	})
}
