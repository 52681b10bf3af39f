// Package simulation runs the whole library on fake time, through random
// bursts, outages, hangs, panics, cancellations and stops. It holds only tests.
//
//	go test ./internal/simulation -rapid.checks=100000 -timeout=0
//
// A seed fixes the scenario. Jitter and the order of goroutines still vary, so a
// failure may need a few runs of its seed to show again.
package simulation

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestServiceLosesNothingAndHeals checks, for each scenario, that every accepted
// job is accounted for, that no call passes an open breaker, that every subsystem
// heals once faults end, and that no goroutine is left. The last is checked by
// synctest, which fails a bubble that ends with a goroutine in it.
func TestServiceLosesNothingAndHeals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, simulate) })
}

func simulate(t *rapid.T) {
	s := newService(t)
	func() {
		defer s.shutDown() // also when rapid abandons the case
		t.Repeat(events(s))
		if rapid.Bool().Draw(t, "faults end") {
			checkHealing(t, s)
		}
	}()

	calls := s.world.calls()
	time.Sleep(time.Hour)
	require.Equal(t, calls, s.world.calls(), "something went on working after it was stopped")
	s.journal.checkJobs(t)
	s.journal.checkBreaker(t)
	s.journal.checkHealthChanges(t, s.tracker)
	checkCounters(t, s)
}

func events(s *service) map[string]func(*rapid.T) {
	jobs := rapid.Custom(func(t *rapid.T) job {
		return job{
			fingerprint: strconv.Itoa(rapid.IntRange(0, 200).Draw(t, "fingerprint")),
			group:       rapid.SampledFrom([]string{"", "", "", "pods", "disks"}).Draw(t, "group"),
			urgent:      rapid.Bool().Draw(t, "urgent"),
		}
	})
	spans := rapid.Map(rapid.IntRange(0, 40), func(n int) time.Duration { return time.Duration(n) * time.Second / 2 })
	return map[string]func(*rapid.T){
		"burst": func(t *rapid.T) {
			for _, j := range rapid.SliceOfN(jobs, 1, 30).Draw(t, "jobs") {
				s.callers.Go(s.submission(j))
			}
		},
		"impatient caller": func(t *rapid.T) {
			j, deadline, patience := s.journal.number(jobs.Draw(t, "job")), spans.Draw(t, "deadline"), spans.Draw(t, "patience")
			ctx, cancel := context.WithTimeout(context.Background(), deadline)
			time.AfterFunc(patience, cancel)
			s.callers.Go(func() { s.process(ctx, j) })
		},
		"outage": func(t *rapid.T) {
			c := rapid.SampledFrom(conditions).Draw(t, "condition")
			s.world.set(primary, c)
			s.world.set(secondary, c)
		},
		"fault": func(t *rapid.T) {
			s.world.set(rapid.SampledFrom(parts).Draw(t, "part"), rapid.SampledFrom(conditions).Draw(t, "condition"))
		},
		"time passes": func(t *rapid.T) { time.Sleep(spans.Draw(t, "span")) },
		"operator": func(t *rapid.T) {
			name := rapid.SampledFrom(subsystems).Draw(t, "subsystem")
			switch rapid.SampledFrom([]string{"resume", "probe", "report", "pause"}).Draw(t, "action") {
			case "resume":
				s.tracker.Resume(name)
			case "probe":
				_ = s.tracker.ProbeNow(name) // It refuses while paused.
			case "report":
				s.tracker.Report(name, degrade.Down, "key refused")
			default:
				require.NoError(t, s.tracker.Pause(name, ""))
			}
		},
		"stop": func(t *rapid.T) {
			grace := spans.Draw(t, "grace")
			workers, queue := rapid.IntRange(1, 6).Draw(t, "workers"), rapid.IntRange(1, 32).Draw(t, "queue")
			switch rapid.IntRange(0, 11).Draw(t, "what") {
			case 9:
				s.stopSoon(s.digests[0].Stop, grace)
			case 10:
				s.stopSoon(s.digests[1].Stop, grace)
			case 11:
				s.stopSoon(s.tracker.Stop, grace)
				s.probed = nil
			default:
				s.stopSoon(s.pool().Stop, grace)
				s.addPool(workers, queue)
			}
		},
		"": func(t *rapid.T) {
			for _, pool := range s.pools {
				stats := pool.Stats()
				require.Equal(t, stats.Accepted, stats.Finished+uint64(stats.Pending))
			}
			for _, digest := range s.digests {
				stats := digest.Stats()
				require.Equal(t, stats.Added, stats.Flushed+stats.Dropped+stats.Pending)
			}
		},
	}
}

// checkHealing ends the faults. What has a scheduled probe must then heal with no
// new traffic, and the rest with a trickle of it.
func checkHealing(t *rapid.T, s *service) {
	const patience = 2 * time.Minute
	synctest.Wait()
	for _, part := range parts {
		s.world.set(part, working)
	}
	for _, name := range subsystems {
		s.tracker.Resume(name)
	}
	time.Sleep(patience)
	for _, name := range s.probed {
		require.Equal(t, degrade.Healthy, s.tracker.Health(name).Level, name)
	}

	healed := func() bool { return s.tracker.Level() == degrade.Healthy && s.breaker.State() == breaker.Closed }
	for start := time.Now(); !healed(); time.Sleep(time.Second) {
		require.Less(t, time.Since(start), patience, "breaker: %v, health: %+v", s.breaker.State(),
			[]degrade.Snapshot{s.tracker.Health(providers), s.tracker.Health(primary), s.tracker.Health(secondary)})
		s.submission(job{})()
		// A fallback gets no calls while the step before it works.
		_, _, _ = degrade.WithFallback(context.Background(), s.tracker, secondary, s.steps[1])
	}
}

func checkCounters(t *rapid.T, s *service) {
	for _, pool := range s.pools {
		stats := pool.Stats()
		require.Equal(t, stats.Accepted, stats.Finished)
		require.Zero(t, stats.Pending+stats.Running+stats.Queued+stats.Delayed)
	}
	for _, digest := range s.digests {
		stats := digest.Stats()
		require.Equal(t, stats.Added, stats.Flushed+stats.Dropped)
	}
	for name, slots := range s.slots.All() {
		require.Zero(t, slots.Stats().InFlight+slots.Stats().Waiting, name)
	}
	require.Zero(t, s.breaker.Stats().Probing)
	require.Zero(t, s.cooldowns.Stats().Keys)
	require.False(t, s.storm.Active())
}
