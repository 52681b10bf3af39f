package fleet_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/adapter/fleet"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/internal/testserver"
	"github.com/breakwater/breakwater/pipeline"
	"github.com/breakwater/breakwater/storm"
)

func TestMain(m *testing.M) {
	logging.Disable()
	// After Close, go-redis's redialling goroutine sleeps out its last second.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

const interval = 20 * time.Millisecond

var await = testserver.Await

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// replica is a member of a fleet, with its own client, and one of everything.
type replica struct {
	*fleet.Fleet
	t         *testing.T
	client    redis.UniversalClient
	tracker   *degrade.Tracker
	cooldowns pipeline.Cooldown
	breaker   *breaker.Breaker
	storm     *storm.Detector
}

// site is the servers and the prefix of one fleet.
type site struct {
	addrs  []string
	prefix string
}

func siteOf(servers ...*testserver.Redis) site {
	s := site{prefix: rand.Text()}
	for _, server := range servers {
		s.addrs = append(s.addrs, server.Addr)
	}
	return s
}

// impatient is for a replica that has to notice a frozen Redis. The others wait
// as long as it takes, so that a busy machine is not mistaken for an outage.
func impatient(c *fleet.Config) { c.Timeout = time.Second }

// connect returns a replica that shares only its cooldowns.
func (s site) connect(t *testing.T, adjust ...func(*fleet.Config)) *replica {
	r := &replica{t: t, tracker: must(degrade.New(degrade.Config{}))}
	// No read timeout: only the Fleet's own can end a wait.
	r.client = redis.NewUniversalClient(&redis.UniversalOptions{Addrs: s.addrs, ReadTimeout: -1})
	config := fleet.Config{Client: r.client, Prefix: s.prefix, Tracker: r.tracker, Timeout: testserver.Patience, Interval: interval}
	for _, change := range adjust {
		change(&config)
	}
	r.Fleet = must(fleet.New(config))
	t.Cleanup(r.stop)
	r.cooldowns = r.Cooldown("alerts", nil)
	return r
}

// join returns a replica that shares everything but the subsystem "disk".
func (s site) join(t *testing.T, adjust ...func(*fleet.Config)) *replica {
	r := s.connect(t, adjust...)
	r.breaker = must(breaker.New(breaker.Config{Threshold: 1, OpenFor: time.Hour}))
	r.storm = must(storm.New(storm.Config{Threshold: 10, Window: time.Hour}))
	require.NoError(t, r.ShareBreaker("llm", r.breaker))
	require.NoError(t, r.ShareStorm("alerts", r.storm))
	require.NoError(t, r.ShareHealth(func(subsystem string) bool { return subsystem == "disk" }))
	return r
}

func (r *replica) stop() {
	require.NoError(r.t, r.Stop(context.Background()))
	require.NoError(r.t, r.tracker.Stop(context.Background()))
	_ = r.client.Close() // The test may have closed it.
}

// settle waits for a round that begins after the call: sharing something does.
func settle(replicas ...*replica) {
	for _, r := range replicas {
		require.NoError(r.t, r.ShareStorm(rand.Text(), must(storm.New(storm.Config{Threshold: 1}))))
	}
}

// cutOff takes the replica away from Redis until the returned function is called.
func (r *replica) cutOff() (rejoin func()) {
	require.NoError(r.t, r.tracker.Pause(fleet.Subsystem, "partition"))
	r.awaitConnected(false)
	return func() {
		r.tracker.Resume(fleet.Subsystem)
		r.awaitConnected(true)
	}
}

func (r *replica) awaitConnected(want bool) {
	r.t.Helper()
	await(r.t, "the connection to change", func() bool { return r.Stats().Connected == want })
}

func (r *replica) awaitLevel(subsystem string, want degrade.Level) {
	r.t.Helper()
	await(r.t, subsystem+" to be "+want.String(), func() bool { return r.tracker.Health(subsystem).Level == want })
}

func (r *replica) awaitState(want breaker.State) {
	r.t.Helper()
	await(r.t, "the breaker to be "+want.String(), func() bool { return r.breaker.State() == want })
}

func request(fingerprint, group string) pipeline.Request {
	return pipeline.Request{Fingerprint: fingerprint, Group: group, TTL: time.Hour, GroupTTL: time.Hour}
}

func claim(store pipeline.Cooldown, r pipeline.Request) pipeline.Decision {
	return must(store.Claim(context.Background(), []pipeline.Request{r}))[0]
}

func (r *replica) verdict(fingerprint string) cooldown.Verdict {
	return claim(r.cooldowns, request(fingerprint, "")).Verdict
}

func trip(b *breaker.Breaker) { must(b.Acquire()).Done(context.DeadlineExceeded) }

func record(d *storm.Detector, events int) {
	for range events {
		d.Record()
	}
}
