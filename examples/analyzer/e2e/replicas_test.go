package e2e_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
	"github.com/breakwater/breakwater/internal/testserver"
)

// fleet is three replicas that start together on an empty database.
type fleet struct {
	replicas []*analyzer
	in       *inbox
	model    *model
	postgres *storetest.Postgres
	redis    *testserver.Redis
}

func startFleet(t *testing.T, env ...string) *fleet {
	t.Helper()
	f := &fleet{in: startInbox(t), model: startModel(t), postgres: storetest.StartPostgres(t), redis: testserver.StartRedis(t)}
	env = append(env, f.in.env(), f.model.anthropic(), "DATABASE_URL="+f.postgres.URL, "REDIS_URL="+f.redis.URL())
	for range 3 {
		a := newAnalyzer(t, env...)
		a.launch()
		f.replicas = append(f.replicas, a)
	}
	for _, a := range f.replicas {
		testserver.AwaitHTTP(t, a.url+"/ready")
	}
	return f
}

func (f *fleet) awaitLevel(subsystem string, levels ...string) {
	for _, a := range f.replicas {
		a.awaitLevel(subsystem, levels...)
	}
}

func TestThreeReplicasMakeOneAnalysisForEachIncidentAndOneDigest(t *testing.T) {
	for name, withRedis := range map[string]bool{"with Redis": true, "cut off from Redis": false} {
		t.Run(name, func(t *testing.T) {
			f := startFleet(t, "STORM_MODE_NOTIFY_INTERVAL=1h", "STORM_MODE_THRESHOLD=10")
			if !withRedis {
				f.redis.Kill()
			}
			body, fingerprints := alerts(0, 1000, 25)
			var senders sync.WaitGroup
			for _, a := range f.replicas {
				senders.Go(func() { assert.Equal(t, http.StatusAccepted, a.try(body)) })
			}
			senders.Wait()
			testserver.Await(t, "40 analyses", func() (done bool) {
				var stored float64
				for _, a := range f.replicas {
					stored += a.metric("analyzer_analyses_total")
				}
				return stored >= 40
			})
			if withRedis {
				for _, a := range f.replicas {
					testserver.Await(t, "each replica to see the storm", func() bool { return a.metric("breakwater_storm_active") == 1 })
				}
			}
			for _, a := range f.replicas {
				a.stop()
			}
			assert.Equal(t, 40, f.model.Stats().Analyses)
			assert.Empty(t, f.in.unnamed(fingerprints))
			assert.LessOrEqual(t, len(f.in.find("digest", "storm")), 1)
		})
	}
}

func TestJobsOfAKilledReplicaRunOnAnother(t *testing.T) {
	f := startFleet(t, "WORKERS=2")
	f.model.Hang()
	body, fingerprints := alerts(0, 60, 10)
	f.replicas[0].post(body)
	testserver.Await(t, "every replica to hold two jobs", func() bool { return f.model.Stats().Hanging == 6 })

	f.replicas[0].Kill()
	killed := time.Now()
	f.model.Heal()
	f.in.awaitAll(fingerprints)
	t.Logf("the last of its jobs was notified %.1fs after the kill", time.Since(killed).Seconds())
}

func TestFleetOutlastsRedisAndKeepsAPause(t *testing.T) {
	f := startFleet(t)
	f.replicas[0].admin(http.MethodPost, "/api/health/pause?subsystem=llm:anthropic")
	testserver.Await(t, "the pause to spread", func() bool {
		return f.replicas[1].health("llm:anthropic").Paused && f.replicas[2].health("llm:anthropic").Paused
	})
	sender := startLoad(t, f.replicas...)
	for _, outage := range []struct{ begin, end func() }{{f.redis.Freeze, f.redis.Thaw}, {f.redis.Kill, f.redis.Restart}} {
		outage.begin()
		f.awaitLevel("redis", "DEGRADED")
		sender.awaitMore(9, http.StatusAccepted)
		outage.end()
		f.awaitLevel("redis", "HEALTHY")
	}
	f.in.awaitAll(sender.finish())
	assert.Len(t, sender.answers, 1, "intake gave nothing but 202")

	// A replica that knows nothing finds the pause in the Redis that was emptied.
	f.replicas[0].Kill()
	f.replicas[0].start()
	for _, a := range f.replicas {
		testserver.Await(t, "the pause to hold", func() bool { return a.health("llm:anthropic").Paused })
	}
	assert.Zero(t, f.model.Stats().Analyses)
}

func TestFleetOutlastsARestartOfPostgreSQLAndSendsOneNotice(t *testing.T) {
	f := startFleet(t)
	sender := startLoad(t, f.replicas...)
	sender.awaitMore(15, http.StatusAccepted)
	f.postgres.Stop()
	f.awaitLevel("database", "DEGRADED")
	accepted := sender.answered(http.StatusAccepted)
	f.replicas[0].awaitRefusing(sender)
	require.Equal(t, accepted, sender.answered(http.StatusAccepted))
	f.in.await("health", "database is degraded")

	f.postgres.Start()
	f.awaitLevel("database", "HEALTHY")
	sender.awaitMore(15, http.StatusAccepted)
	f.in.awaitAll(sender.finish())
	assert.Len(t, sender.answers, 2, "intake gave nothing but 202 and 503")
	assert.Len(t, f.in.find("health", "database is degraded"), 1)
}
