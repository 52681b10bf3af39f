package simulation

import (
	"context"
	"sync"
	"time"

	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/aggregator"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/pipeline"
	"github.com/breakwater/breakwater/storm"
)

const openFor = 5 * time.Second

type job struct {
	id                 int
	fingerprint, group string
	urgent             bool
}

type result = pipeline.Result[job, string]

// service is every package of the library, wired as a user would wire them.
type service struct {
	world   world
	journal journal
	callers sync.WaitGroup

	cooldowns *cooldown.Manager
	storm     *storm.Detector
	breaker   *breaker.Breaker
	digests   [2]*aggregator.Aggregator[result]
	tracker   *degrade.Tracker
	probed    []string // subsystems with a scheduled probe
	slots     *bulkhead.Group
	steps     []degrade.Step[string]
	runner    *pipeline.Runner[job, string]
	pools     []*pipeline.Pool[job, string] // all but the last are stopping
}

// must is for configs that are valid whatever was drawn.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newService(t *rapid.T) *service {
	// Everything is drawn before anything starts, since a draw may abandon the case.
	few := rapid.IntRange(1, 4)
	var (
		trip, degradeAt, calm = few.Draw(t, "trip"), few.Draw(t, "degrade"), 5 * few.Draw(t, "storm")
		limit, attempts, room = few.Draw(t, "limit"), few.Draw(t, "attempts"), 4 * few.Draw(t, "digest")
		replayFor             = rapid.SampledFrom([]time.Duration{time.Minute, 0}).Draw(t, "replay")
		hedged, heartbeat     = rapid.Bool().Draw(t, "hedged"), rapid.Bool().Draw(t, "heartbeat")
		probed                = rapid.SampledFrom([][]string{nil, {primary}, {primary, secondary}}).Draw(t, "probed")
	)
	s := &service{world: world{conditions: map[string]condition{}}, probed: probed}
	s.cooldowns = must(cooldown.New(cooldown.Config{}))
	s.storm = must(storm.New(storm.Config{Threshold: calm, Window: 30 * time.Second}))
	s.breaker = must(breaker.New(breaker.Config{
		Threshold: trip, OpenFor: openFor, MaxOpenFor: 4 * openFor, MaxProbe: 4 * time.Second,
		OnChange: s.journal.breakerChanged,
	}))
	s.tracker = must(degrade.New(degrade.Config{
		FailureThreshold: degradeAt, EscalateAfter: 3,
		ProbeInterval: time.Second, MaxInterval: 8 * time.Second, ProbeTimeout: 3 * time.Second,
		OnChange: s.journal.healthChanged,
	}))
	schedule := s.tracker.ScheduleProbe
	if heartbeat {
		schedule = s.tracker.ScheduleHeartbeat
	}
	for _, name := range probed {
		schedule(name, func(ctx context.Context) error { return s.world.call(ctx, name) }, 4*time.Second)
	}
	s.slots = must(bulkhead.NewGroup(bulkhead.Config{Limit: limit, MaxWait: time.Second}))
	retrier := must(retry.New(retry.Config{MaxAttempts: 2, Budget: retry.Budget{Ratio: 0.2}}))
	s.steps = []degrade.Step[string]{s.provider(primary, retrier), s.provider(secondary, retrier)}
	for i := range s.digests {
		s.digests[i] = s.newDigest(room)
	}
	s.runner = must(pipeline.New(pipeline.Config[job, string]{
		Cooldown: pipeline.Local(s.cooldowns), TTL: 20 * time.Second, GroupTTL: 5 * time.Second,
		Storm: s.storm, Breaker: s.breaker, StormDigest: s.digests[0], BreakerDigest: s.digests[1],
		MaxAttempts: attempts, PublishAttempts: 2, ReplayFor: replayFor,
		PrepareTimeout: 3 * time.Second, CallTimeout: 10 * time.Second, PublishTimeout: 3 * time.Second,

		Keys:    func(j job) (string, string) { return j.fingerprint, j.group },
		Urgent:  func(j job) bool { return j.urgent },
		Prepare: func(ctx context.Context, j job) (job, error) { return j, s.world.call(ctx, evidence) },
		Call: func(ctx context.Context, _ job, mode pipeline.Mode) (value string, err error) {
			s.journal.called(mode.Probe)
			if hedged {
				value, _, err = degrade.WithHedge(ctx, s.tracker, providers, time.Second, s.steps...)
			} else {
				value, _, err = degrade.WithFallback(ctx, s.tracker, providers, s.steps...)
			}
			return value, err
		},
		Publish:  func(ctx context.Context, r result) error { return s.send(ctx, r) },
		OnResult: s.journal.ended,
	}))
	s.addPool(3, 16)
	return s
}

func (s *service) provider(name string, retrier *retry.Retrier) degrade.Step[string] {
	return degrade.Step[string]{
		Name: name, Subsystem: name, Timeout: 3 * time.Second,
		Run: func(ctx context.Context) (string, error) {
			return retry.Do(ctx, retrier.For(name), func(ctx context.Context) (string, error) {
				return bulkhead.Do(ctx, s.slots.Get(name), func(ctx context.Context) (string, error) {
					return name, s.world.call(ctx, name)
				})
			})
		},
	}
}

func (s *service) newDigest(capacity int) *aggregator.Aggregator[result] {
	return must(aggregator.New(aggregator.Config[result]{
		Interval: 5 * time.Second, Capacity: capacity, FlushTimeout: 3 * time.Second,
		Flush:  func(ctx context.Context, batch aggregator.Batch[result]) error { return s.send(ctx, batch.Items...) },
		OnDrop: func(items []result, _ aggregator.Reason) { s.journal.dropped(items) },
	}))
}

func (s *service) send(ctx context.Context, results ...result) error {
	err := s.world.call(ctx, channel)
	if err == nil {
		s.journal.sent(results)
	}
	return err
}

func (s *service) pool() *pipeline.Pool[job, string] { return s.pools[len(s.pools)-1] }

func (s *service) addPool(workers, queue int) {
	s.pools = append(s.pools, must(pipeline.NewPool(s.runner, pipeline.PoolConfig{Workers: workers, Queue: queue})))
}

// submission returns a function that offers j to what is now the newest pool.
func (s *service) submission(j job) func() {
	pool, j := s.pool(), s.journal.number(j)
	return func() {
		if verdict, err := pool.Submit(context.Background(), j); err == nil && verdict == cooldown.Accepted {
			s.journal.accepted(j)
		}
	}
}

// process takes j through the runner as a user's own job queue would.
func (s *service) process(ctx context.Context, j job) {
	ticket, verdict := s.runner.Admit(ctx, j)
	if verdict == cooldown.Accepted {
		s.journal.accepted(j)
		s.attempt(ctx, ticket)
	}
}

// attempt learns of a next attempt from OnResult, since a callback that calls
// runtime.Goexit leaves Process with nothing returned.
func (s *service) attempt(ctx context.Context, ticket pipeline.Ticket[job]) {
	defer func() {
		if r := s.journal.latest(ticket.Job); !final(r) {
			s.callers.Go(func() {
				_ = sleep(ctx, r.RetryAfter) // Process reports a context that has ended.
				s.attempt(ctx, *r.Next)
			})
		}
	}()
	s.runner.Process(ctx, ticket)
}

func (s *service) stopSoon(stop func(context.Context) error, grace time.Duration) {
	s.callers.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), grace)
		defer cancel()
		_ = stop(ctx) // The journal shows what was cut short.
	})
}

func (s *service) shutDown() {
	s.stopSoon(s.pool().Stop, 5*time.Second)
	s.callers.Wait()
	for _, digest := range s.digests {
		s.stopSoon(digest.Stop, 5*time.Second)
	}
	s.stopSoon(s.tracker.Stop, 5*time.Second)
	s.callers.Wait()
	time.Sleep(3 * deafFor) // A job may meet a deaf part in each phase.
}
