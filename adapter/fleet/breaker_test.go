package fleet_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/internal/testserver"
)

// withBreaker returns a replica that shares a breaker with a short open period.
func (s site) withBreaker(t *testing.T, openFor time.Duration) *replica {
	r := s.connect(t)
	r.breaker = must(breaker.New(breaker.Config{Threshold: 1, OpenFor: openFor, MaxProbe: time.Hour}))
	require.NoError(t, r.ShareBreaker("llm", r.breaker))
	return r
}

func (r *replica) awaitProbe() (probe *breaker.Permit) {
	await(r.t, "leave to probe", func() bool { probe, _ = r.breaker.Acquire(); return probe.IsProbe() })
	return probe
}

func TestOneTripOpensTheOthersAndOneRecoveryClosesThem(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, b := s.join(t), s.join(t)
	trip(a.breaker)
	b.awaitState(breaker.Open)
	assert.InDelta(t, time.Hour, b.breaker.Stats().Left, float64(2*testserver.Patience))
	assert.Equal(t, breaker.Open, s.join(t).breaker.State(), "a new replica starts out knowing")

	b.breaker.Reset()
	a.awaitState(breaker.Closed)
}

func TestTenBreakersSendAboutOneProbeInEachOpenPeriod(t *testing.T) {
	t.Parallel()
	const openFor, periods = 300 * time.Millisecond, 8
	s := siteOf(testserver.StartRedis(t))
	var replicas []*replica
	for range 10 {
		replicas = append(replicas, s.withBreaker(t, openFor))
	}
	probes := make(chan time.Time, 1<<16)
	var healed atomic.Bool
	ctx, stop := context.WithCancel(t.Context())
	var traffic sync.WaitGroup
	defer traffic.Wait()
	defer stop()
	for _, r := range replicas {
		traffic.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				permit, _ := r.breaker.Acquire()
				if permit.IsProbe() {
					probes <- time.Now()
				}
				if healed.Load() {
					permit.Done(nil)
				} else {
					permit.Done(context.DeadlineExceeded)
				}
			}
		})
	}
	await(t, "probes", func() bool { return len(probes) > periods })
	// A slow machine only spreads probes out. Unshared, these would fit in one period.
	first := <-probes
	for range periods - 1 {
		<-probes
	}
	assert.GreaterOrEqual(t, (<-probes).Sub(first), (periods-2)*openFor)

	healed.Store(true)
	for _, r := range replicas {
		r.awaitState(breaker.Closed)
	}
}

func TestLeaseLeavesAReplicaThatIsIdleOrDead(t *testing.T) {
	for name, dies := range map[string]bool{"idle": false, "dead": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := siteOf(testserver.StartRedis(t))
			a, b := s.withBreaker(t, brief), s.withBreaker(t, brief)
			trip(a.breaker)
			settle(a, b)
			if dies {
				a.stop()
			}
			probe := b.awaitProbe()
			if !dies {
				settle(b, a)
				assert.ErrorIs(t, a.breaker.Check(), breaker.ErrOpen, "the old holder has let go")
			}
			probe.Done(nil)
			settle(b)
			assert.Equal(t, breaker.Closed, s.withBreaker(t, brief).breaker.State())
		})
	}
}

func TestReplicaThatTrippedProbesWithoutAskingAndKeepsTheLeaseMeanwhile(t *testing.T) {
	t.Parallel()
	s := siteOf(testserver.StartRedis(t))
	a, b := s.withBreaker(t, brief), s.withBreaker(t, brief)
	trip(a.breaker)
	settle(a, b)
	a.awaitState(breaker.HalfOpen)
	require.True(t, must(a.breaker.Acquire()).IsProbe())

	time.Sleep(2500 * time.Millisecond) // past the lease's first term
	settle(a)
	assert.Error(t, b.breaker.Check())
	settle(b)
	assert.Error(t, b.breaker.Check())
}

// Each call lands on the replica that has no lease, which then takes it over.
func TestRareCallsInTurnStillGetAProbe(t *testing.T) {
	t.Parallel()
	s := siteOf(testserver.StartRedis(t))
	replicas := []*replica{s.withBreaker(t, brief), s.withBreaker(t, brief)}
	trip(replicas[0].breaker)
	settle(replicas...)
	calls := 0
	await(t, "a probe", func() bool {
		time.Sleep(2200 * time.Millisecond) // longer than the first term
		calls++
		return replicas[calls%2].breaker.Check() == nil
	})
}

func TestBreakerProbesByItselfWithoutRedis(t *testing.T) {
	t.Parallel()
	s := siteOf(testserver.StartRedis(t))
	a, cut, stopped := s.withBreaker(t, brief), s.withBreaker(t, brief), s.withBreaker(t, brief)
	trip(a.breaker)
	settle(a, cut, stopped)
	a.awaitProbe()
	cut.cutOff()
	stopped.stop()
	cut.awaitProbe()
	stopped.awaitProbe()
}

func TestOlderTripDoesNotOverwriteANewerRecovery(t *testing.T) {
	t.Parallel()
	s := siteOf(testserver.StartRedis(t))
	a, b := s.join(t), s.join(t)
	rejoin := a.cutOff()
	trip(a.breaker)
	settle(a)
	later()
	trip(b.breaker)
	b.breaker.Reset()
	settle(b)
	rejoin()
	settle(a, b)
	assert.Equal(t, breaker.Closed, a.breaker.State())
	assert.Equal(t, breaker.Closed, b.breaker.State())
}

// later puts more time between two events than replicas' clocks are out by.
func later() { time.Sleep(500 * time.Millisecond) }

func TestPastRecoveryOfANewlySharedBreakerIsNoNews(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, b := s.join(t), s.connect(t)
	b.breaker = must(breaker.New(breaker.Config{Threshold: 1}))
	trip(b.breaker)
	b.breaker.Reset()
	trip(a.breaker)
	settle(a)
	later()
	require.NoError(t, b.ShareBreaker("llm", b.breaker))
	assert.Equal(t, breaker.Open, b.breaker.State())
}

func TestForcingStaysLocal(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, b, c := s.join(t), s.join(t), s.join(t)
	a.breaker.ForceOpen()
	b.breaker.ForceClosed()
	settle(a, b, c)
	trip(c.breaker)
	settle(c, b)
	assert.Equal(t, breaker.Closed, b.breaker.State())
}
