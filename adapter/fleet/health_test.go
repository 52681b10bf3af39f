package fleet_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/adapter/fleet"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/internal/testserver"
)

func TestLevelSpreadsIsThereAfterARestartAndHealsEverywhere(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a := s.join(t)
	a.tracker.Report("llm", degrade.Critical, "quota spent")
	want := a.tracker.Health("llm")
	a.stop()

	b, c := s.join(t), s.join(t)
	got := b.tracker.Health("llm")
	assert.Equal(t, degrade.Critical, got.Level)
	assert.Equal(t, "quota spent", got.Reason)
	assert.True(t, want.Since.Equal(got.Since))

	b.tracker.ScheduleProbe("llm", func(context.Context) error { return nil }, brief)
	c.awaitLevel("llm", degrade.Healthy)
}

func TestStateFromBeforeSharingIsShared(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a := s.connect(t)
	a.tracker.Report("llm", degrade.Down, "banned")
	require.NoError(t, a.tracker.Pause("mail", "migration"))
	require.NoError(t, a.ShareHealth(nil))
	b := s.join(t)
	assert.Equal(t, degrade.Down, b.tracker.Health("llm").Level)
	assert.True(t, b.tracker.Health("mail").Paused)
}

func TestPauseReachesAllOutlastsReportsAndEndsFromAnyReplica(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, b := s.join(t), s.join(t)
	rejoin := b.cutOff()
	require.NoError(t, a.tracker.Pause("llm", "budget"))
	settle(a)
	b.tracker.Report("llm", degrade.Degraded, "slow")
	rejoin()
	settle(b, a)
	for _, r := range []*replica{a, b} {
		assert.True(t, r.tracker.Health("llm").Paused)
		assert.Equal(t, "budget", r.tracker.Health("llm").Reason)
	}

	b.tracker.Resume("llm")
	a.awaitLevel("llm", degrade.Degraded)
	assert.False(t, s.join(t).tracker.Health("llm").Paused)
}

func TestOldPauseIsRenewedBeforeItExpires(t *testing.T) {
	server := testserver.StartRedis(t)
	s := siteOf(server)
	key, old := "{"+s.prefix+"}:pauses", fmt.Sprintf(`1 %d {"paused":true}`, time.Now().AddDate(0, 0, -29).UnixMilli())
	must(server.Do("hset", key, ":llm", old))
	r := s.join(t)
	settle(r)
	assert.Greater(t, must(server.Do("hget", key, ":llm")), old)
	assert.True(t, r.tracker.Health("llm").Paused)
}

func TestStalePauseAndLevelDoNotOverwriteNewerOnes(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	s := siteOf(server)
	a, b := s.join(t), s.join(t)
	require.NoError(t, a.tracker.Pause("mail", "migration"))
	settle(a, b)
	rejoin := a.cutOff()
	a.tracker.Report("llm", degrade.Down, "old news")
	settle(a)
	later()
	b.tracker.Resume("mail")
	b.tracker.Report("llm", degrade.Degraded, "new news")
	b.stop()
	rejoin()
	for _, r := range []*replica{s.join(t), a} {
		assert.Equal(t, "new news", r.tracker.Health("llm").Reason)
		assert.False(t, r.tracker.Health("mail").Paused)
	}
}

func TestRedisAndLocalSubsystemsAreNotShared(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, open := s.join(t), s.connect(t)
	require.NoError(t, open.ShareHealth(nil))
	a.tracker.Report("disk", degrade.Critical, "full")
	a.tracker.Report(fleet.Subsystem, degrade.Down, "unreachable")
	settle(a, open)
	assert.Equal(t, degrade.Healthy, open.tracker.Level())

	open.tracker.Report("disk", degrade.Down, "gone")
	settle(open)
	require.NoError(t, open.tracker.Pause("disk", "repair"))
	settle(open)
	assert.Equal(t, degrade.Healthy, s.join(t).tracker.Level())
}

func TestLevelOutlivesHealthTTLOnlyWhileItsReplicaLives(t *testing.T) {
	t.Parallel()
	const ttl = 2 * time.Second
	s, forgetful := siteOf(testserver.StartRedis(t)), func(c *fleet.Config) { c.HealthTTL = ttl }
	a, b := s.join(t, forgetful), s.join(t, forgetful)
	a.tracker.Report("llm", degrade.Critical, "quota spent")
	time.Sleep(ttl + ttl/4)
	b.awaitLevel("llm", degrade.Critical)

	a.stop()
	b.awaitLevel("llm", degrade.Healthy)
	assert.Equal(t, degrade.Critical, a.tracker.Health("llm").Level)
}

func TestApprovalOnOneReplicaReachesAll(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, b := s.join(t), s.join(t)
	require.NoError(t, a.tracker.SetPolicy("login", degrade.Policy{NeedsApproval: true}))
	a.tracker.Report("login", degrade.Down, "banned")
	await(t, "the wait for approval", func() bool { return b.tracker.Health("login").AwaitingApproval })
	b.tracker.Approve("login")
	await(t, "the approval", func() bool { return !a.tracker.Health("login").AwaitingApproval })
}

func TestAdoptedStateIsNotEchoed(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, b := s.join(t), s.join(t)
	a.tracker.Report("llm", degrade.Degraded, "slow")
	require.NoError(t, a.tracker.Pause("mail", "migration"))
	trip(a.breaker)
	settle(a)
	stored := func() (all []map[string]string) {
		for _, key := range []string{"health", "pauses", "breaker:llm"} {
			all = append(all, must(a.client.HGetAll(t.Context(), "{"+s.prefix+"}:"+key).Result()))
		}
		return all
	}
	before := stored()
	settle(b, b, a, a)
	assert.Equal(t, before, stored())
}

func TestSharingOutlivesCallbacksThatPanicOrExit(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, b := s.join(t), s.connect(t)
	require.NoError(t, b.ShareHealth(func(subsystem string) bool { return subsystem[3] == '-' }))
	b.tracker.Watch(func(degrade.Transition) { runtime.Goexit() })
	for _, subsystem := range []string{"db", "mail", "chat"} {
		a.tracker.Report(subsystem, degrade.Down, "gone")
	}
	b.awaitLevel("mail", degrade.Down)
	b.awaitLevel("chat", degrade.Down)
	assert.Equal(t, degrade.Healthy, b.tracker.Health("db").Level)
}
