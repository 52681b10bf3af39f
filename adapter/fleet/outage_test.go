//go:build unix

package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/adapter/fleet"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/internal/testserver"
	"github.com/breakwater/breakwater/pipeline"
)

func TestReplicasCarryOnThroughAnOutageAndRejoin(t *testing.T) {
	for name, fault := range map[string]struct{ begin, end func(*testserver.Redis) }{
		"killed and restarted empty": {func(r *testserver.Redis) { r.Kill() }, (*testserver.Redis).Restart},
		"frozen":                     {(*testserver.Redis).Freeze, (*testserver.Redis).Thaw},
		"out of memory": {
			func(r *testserver.Redis) { must(r.Do("config", "set", "maxmemory", 1)) },
			func(r *testserver.Redis) { must(r.Do("config", "set", "maxmemory", 0)) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.StartRedis(t)
			s := siteOf(server)
			a, b := s.join(t, impatient), s.join(t, impatient)
			require.NoError(t, a.tracker.Pause("llm", "budget"))
			await(t, "the pause to spread", func() bool { return b.tracker.Health("llm").Paused })
			require.Equal(t, accepted, a.verdict("before"))

			ctx, stopLoad := context.WithCancel(t.Context())
			var load sync.WaitGroup
			for i, r := range []*replica{a, a, b, b} {
				load.Go(func() {
					for n := 0; ctx.Err() == nil; n++ {
						assert.Equal(t, accepted, r.verdict(fmt.Sprint(i, "/", n)), "a new job was suppressed")
						time.Sleep(5 * time.Millisecond)
					}
				})
			}
			defer load.Wait()
			defer stopLoad()

			fault.begin(server)
			for _, r := range []*replica{a, b} {
				r.awaitConnected(false)
				r.awaitLevel(fleet.Subsystem, degrade.Degraded)
			}
			assert.Equal(t, fingerprintCooling, a.verdict("before"), "a replica knows its own claims")
			assert.Equal(t, accepted, a.verdict("during"))
			assert.Equal(t, fingerprintCooling, a.verdict("during"))
			require.NoError(t, a.cooldowns.Release(ctx, claim(a.cooldowns, request("released", "")).Claim))
			trip(a.breaker)
			record(a.storm, 4)

			fault.end(server)
			a.awaitLevel(fleet.Subsystem, degrade.Healthy)
			b.awaitLevel(fleet.Subsystem, degrade.Healthy)
			stopLoad()
			late := s.join(t)
			assert.Equal(t, fingerprintCooling, late.verdict("during"))
			assert.Equal(t, accepted, late.verdict("released"))
			assert.Equal(t, breaker.Open, late.breaker.State())
			assert.Equal(t, 4, late.storm.Count())
			for _, r := range []*replica{a, b, late} {
				assert.True(t, r.tracker.Health("llm").Paused)
			}
		})
	}
}

func TestPauseSurvivesAnEmptiedRedisAndItsAuthor(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	s := siteOf(server)
	author, witness := s.join(t), s.join(t)
	require.NoError(t, author.tracker.Pause("llm", "budget"))
	author.stop() // Stop sends what is unsent.
	settle(witness)

	server.Restart()
	late := s.join(t)
	await(t, "the pause to come back", func() bool { return late.tracker.Health("llm").Paused })
}

func TestRedisMayBeAbsentAtTheStart(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	server.Kill()
	s := siteOf(server)
	a := s.join(t, impatient)
	assert.Equal(t, degrade.Degraded, a.tracker.Health(fleet.Subsystem).Level)
	assert.Equal(t, accepted, a.verdict("a"))
	assert.Equal(t, fingerprintCooling, a.verdict("a"))
	require.NoError(t, a.tracker.Pause("llm", "budget"))
	assert.Equal(t, fleet.Stats{Outages: 1, LocalClaims: 2, Backlog: 1}, a.Stats())

	server.Restart()
	a.awaitLevel(fleet.Subsystem, degrade.Healthy)
	b := s.join(t)
	assert.Equal(t, fingerprintCooling, b.verdict("a"))
	assert.True(t, b.tracker.Health("llm").Paused)
}

func TestClaimThatAFrozenRedisRunsLateSuppressesNothing(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	s := siteOf(server)
	var answered atomic.Bool
	a := s.connect(t, impatient, func(c *fleet.Config) { c.Interval = time.Hour },
		hooked(func(send func() error, cmd redis.Cmder) error {
			err := send()
			answered.Store(answered.Load() || strings.Contains(fmt.Sprint(cmd.Args()), ":f:late"))
			return err
		}))
	a.verdict("warm") // Redis learns the script.
	if !a.Stats().Connected {
		t.Skip("the machine is too busy to reach Redis within the timeout")
	}

	server.Freeze()
	require.NoError(t, a.cooldowns.Release(t.Context(), claim(a.cooldowns, request("late", "")).Claim))
	time.Sleep(brief)
	server.Thaw()
	await(t, "Redis to run the claim", answered.Load)
	assert.Equal(t, accepted, s.connect(t).verdict("late"))
}

func TestClaimWhoseAnswerWasLostIsTakenBack(t *testing.T) {
	t.Parallel()
	s := siteOf(testserver.StartRedis(t))
	var lose atomic.Bool
	a := s.connect(t, hooked(func(send func() error, cmd redis.Cmder) error {
		err := send()
		if err == nil && strings.Contains(fmt.Sprint(cmd.Args()), ":f:lost") && lose.Swap(false) {
			return errors.New("connection reset")
		}
		return err
	}))
	lose.Store(true)
	d := claim(a.cooldowns, request("lost", ""))
	require.Equal(t, accepted, d.Verdict)
	require.EqualValues(t, 1, a.Stats().LocalClaims)
	require.NoError(t, a.cooldowns.Release(t.Context(), d.Claim))
	await(t, "the backlog to be sent", func() bool { return a.Stats().Backlog == 0 })
	assert.Equal(t, accepted, s.connect(t).verdict("lost"))
}

func TestChangesMadeInAPartitionReachRedisButOverwriteNothing(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	s := siteOf(server)
	a, b := s.connect(t), s.connect(t)
	released, renewed := claim(a.cooldowns, request("released", "")), claim(a.cooldowns, request("renewed", ""))
	rejoin := a.cutOff()
	require.NoError(t, a.cooldowns.Release(t.Context(), released.Claim))
	require.NoError(t, a.cooldowns.Renew(t.Context(), renewed.Claim, 9*time.Hour, 0))
	assert.Equal(t, accepted, a.verdict("both"))
	theirs := claim(b.cooldowns, request("both", ""))
	assert.Equal(t, accepted, theirs.Verdict)
	rejoin()

	assert.Equal(t, accepted, b.verdict("released"))
	assert.Greater(t, b.client.TTL(t.Context(), "{"+s.prefix+"}:cooldown:alerts:f:renewed").Val(), 8*time.Hour)
	require.NoError(t, b.cooldowns.Release(t.Context(), theirs.Claim))
	assert.Equal(t, accepted, b.verdict("both"), "the key was still b's to release")
}

func TestBacklogIsBoundedAndKeepsRoomForReleases(t *testing.T) {
	t.Parallel()
	s := siteOf(testserver.StartRedis(t))
	a := s.connect(t)
	shared := claim(a.cooldowns, request("shared", "")).Claim
	rejoin := a.cutOff()
	const room = 1 << 16
	requests := make([]pipeline.Request, room+5)
	for i := range requests {
		requests[i] = request(strconv.Itoa(i), "")
	}
	first := must(a.cooldowns.Claim(t.Context(), requests))[0].Claim
	assert.Equal(t, room, a.Stats().Backlog)
	assert.EqualValues(t, 5, a.Stats().Dropped)

	for range room {
		require.NoError(t, a.cooldowns.Release(t.Context(), shared))
	}
	require.NoError(t, a.cooldowns.Release(t.Context(), first))
	assert.Equal(t, 2*room, a.Stats().Backlog)
	rejoin()
	assert.Equal(t, accepted, a.verdict("shared"))
	assert.Equal(t, accepted, a.verdict("0"), "a claim whose release found no room does not come back")
	assert.Equal(t, fingerprintCooling, a.verdict("1"))
}

func TestStopGivesUpWithItsContext(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	a := siteOf(server).connect(t)
	server.Freeze()
	defer server.Thaw()
	ctx, cancel := context.WithTimeout(t.Context(), brief)
	defer cancel()
	assert.ErrorIs(t, a.Stop(ctx), context.DeadlineExceeded)
}
