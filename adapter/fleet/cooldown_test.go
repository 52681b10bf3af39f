package fleet_test

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/adapter/fleet"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/internal/testserver"
	"github.com/breakwater/breakwater/pipeline"
)

const (
	accepted           = cooldown.Accepted
	fingerprintCooling = cooldown.FingerprintCooling
	groupCooling       = cooldown.GroupCooling

	// brief is a TTL that a test sleeps past. Nothing depends on being within it.
	brief = 20 * time.Millisecond
)

// opener returns two views of one empty store.
type opener func() (a, b pipeline.Cooldown)

func TestCooldownSuite(t *testing.T) {
	onRedis := func(t *testing.T, servers ...*testserver.Redis) {
		s := siteOf(servers...)
		a, b := s.connect(t), s.connect(t)
		cooldownSuite(t, func() (_, _ pipeline.Cooldown) {
			name := rand.Text()
			return a.Cooldown(name, nil), b.Cooldown(name, nil)
		})
		assert.Zero(t, a.Stats().Outages+b.Stats().Outages, "Redis decided them all")
	}
	t.Run("local", func(t *testing.T) {
		cooldownSuite(t, func() (_, _ pipeline.Cooldown) {
			store := pipeline.Local(must(cooldown.New(cooldown.Config{})))
			return store, store
		})
	})
	t.Run("redis", func(t *testing.T) { t.Parallel(); onRedis(t, testserver.StartRedis(t)) })
	t.Run("cluster", func(t *testing.T) { t.Parallel(); onRedis(t, testserver.StartRedisCluster(t)...) })
}

func cooldownSuite(t *testing.T, open opener) {
	ctx := context.Background()
	run := func(name string, test func(t *testing.T, a, b pipeline.Cooldown)) {
		t.Run(name, func(t *testing.T) { a, b := open(); test(t, a, b) })
	}
	verdict := func(store pipeline.Cooldown, fingerprint, group string) cooldown.Verdict {
		return claim(store, request(fingerprint, group)).Verdict
	}

	run("both keys are claimed or neither", func(t *testing.T, a, b pipeline.Cooldown) {
		assert.Equal(t, accepted, verdict(a, "a", "g"))
		assert.Equal(t, pipeline.Decision{Verdict: fingerprintCooling}, claim(b, request("a", "g")))
		assert.Equal(t, fingerprintCooling, verdict(b, "a", "h"))
		assert.Equal(t, pipeline.Decision{Verdict: groupCooling}, claim(b, request("b", "g")))
		assert.Equal(t, accepted, verdict(b, "b", "h"))
	})
	run("keys are exact, and namespaces apart", func(t *testing.T, a, b pipeline.Cooldown) {
		for _, key := range []string{"a", "A", "a ", "{x}", "}", "a\x00", "\xff", "*", "g:a"} {
			assert.Equal(t, accepted, verdict(a, key, ""), key)
			assert.Equal(t, accepted, verdict(b, "", key), key)
			assert.Equal(t, fingerprintCooling, verdict(b, key, key), key)
		}
	})
	run("an empty key or no TTL never suppresses", func(t *testing.T, a, _ pipeline.Cooldown) {
		verdict(a, "a", "g")
		for _, r := range []pipeline.Request{request("", ""), request("", ""), {Fingerprint: "a", Group: "g", GroupTTL: -1}} {
			assert.Equal(t, pipeline.Decision{Verdict: accepted}, claim(a, r))
		}
	})
	run("keys expire independently", func(t *testing.T, a, b pipeline.Cooldown) {
		claim(a, pipeline.Request{Fingerprint: "a", TTL: time.Hour, Group: "g", GroupTTL: time.Microsecond})
		claim(a, pipeline.Request{Fingerprint: "b", TTL: brief, Group: "h", GroupTTL: time.Hour})
		time.Sleep(2 * brief)
		assert.Equal(t, fingerprintCooling, verdict(b, "a", ""))
		assert.Equal(t, groupCooling, verdict(b, "", "h"))
		assert.Equal(t, accepted, verdict(b, "b", "g"))
	})
	run("a suppressed call extends nothing", func(t *testing.T, a, b pipeline.Cooldown) {
		claim(a, pipeline.Request{Fingerprint: "a", TTL: 10 * brief})
		await(t, "the cooldown to end", func() bool { return verdict(b, "a", "") == accepted })
	})
	run("a lapsed claim neither releases nor renews another's", func(t *testing.T, a, b pipeline.Cooldown) {
		old := claim(a, pipeline.Request{Fingerprint: "a", TTL: brief, Group: "g", GroupTTL: brief}).Claim
		time.Sleep(2 * brief)
		require.Equal(t, accepted, claim(b, pipeline.Request{Fingerprint: "a", TTL: time.Hour}).Verdict)
		require.NoError(t, a.Renew(ctx, old, time.Hour, time.Hour))
		assert.Equal(t, accepted, verdict(b, "", "g"))
		require.NoError(t, a.Release(ctx, old))
		assert.Equal(t, fingerprintCooling, verdict(a, "a", ""))
		assert.Equal(t, groupCooling, verdict(a, "", "g"))
	})
	run("renewal extends and never shortens", func(t *testing.T, a, b pipeline.Cooldown) {
		const ttl = time.Second
		var key string
		await(t, "a renewal that was in time", func() bool {
			key = rand.Text()
			start := time.Now()
			c := claim(a, pipeline.Request{Fingerprint: key, TTL: ttl, Group: key, GroupTTL: time.Hour}).Claim
			require.NoError(t, b.Renew(ctx, c, time.Hour, time.Millisecond))
			return time.Since(start) < ttl
		})
		time.Sleep(ttl + brief)
		assert.Equal(t, fingerprintCooling, verdict(a, key, ""))
		assert.Equal(t, groupCooling, verdict(a, "", key))
	})
	run("a marker expires", func(t *testing.T, a, b pipeline.Cooldown) {
		r := pipeline.Request{Fingerprint: "a", MarkerTTL: brief}
		assert.True(t, claim(a, r).Marked)
		time.Sleep(2 * brief)
		assert.True(t, claim(b, r).Marked)
	})
	run("one of many wins", func(t *testing.T, a, b pipeline.Cooldown) {
		var winners atomic.Int64
		var wg sync.WaitGroup
		for i, store := range slices.Repeat([]pipeline.Cooldown{a, b}, 16) {
			wg.Go(func() {
				if verdict(store, strconv.Itoa(i), "g") == accepted {
					winners.Add(1)
				}
			})
		}
		wg.Wait()
		assert.EqualValues(t, 1, winners.Load())
	})
	run("a huge batch is decided in order", func(t *testing.T, a, _ pipeline.Cooldown) {
		const distinct = 3000
		var requests []pipeline.Request
		for i := range 2 * distinct {
			r := request(strconv.Itoa(i%distinct), strconv.Itoa(i))
			r.MarkerTTL = time.Hour
			requests = append(requests, r)
		}
		decisions := must(a.Claim(ctx, requests))
		require.Len(t, decisions, len(requests))
		for i, d := range decisions {
			require.Equal(t, i < distinct, d.Verdict == accepted && d.Marked, i)
		}
	})
	t.Run("agrees with a plain model", func(t *testing.T) {
		rapid.Check(t, func(t *rapid.T) { checkCooldowns(t, open) })
	})
}

func checkCooldowns(t *rapid.T, open opener) {
	a, b := open()
	stores, keys := rapid.SampledFrom([]pipeline.Cooldown{a, b}), rapid.SampledFrom([]string{"a", "b", "c", ""})
	requests := rapid.Custom(func(t *rapid.T) pipeline.Request {
		r := request(keys.Draw(t, "fingerprint"), keys.Draw(t, "group"))
		r.MarkerTTL = rapid.SampledFrom([]time.Duration{time.Hour, 0}).Draw(t, "marker")
		return r
	})
	fingerprints, groups, marked := map[string]cooldown.Claim{}, map[string]cooldown.Claim{}, map[string]bool{"": true}
	claims := []cooldown.Claim{{}}
	t.Repeat(map[string]func(*rapid.T){
		"Claim": func(t *rapid.T) {
			batch := rapid.SliceOfN(requests, 0, 3).Draw(t, "batch")
			decisions := must(stores.Draw(t, "store").Claim(context.Background(), batch))
			for i, r := range batch {
				var want pipeline.Decision
				if _, cooling := fingerprints[r.Fingerprint]; cooling && r.Fingerprint != "" {
					want.Verdict = fingerprintCooling
				} else if _, cooling := groups[r.Group]; cooling && r.Group != "" {
					want.Verdict = groupCooling
				} else {
					want.Claim = decisions[i].Claim
					fingerprints[r.Fingerprint], groups[r.Group], claims = want.Claim, want.Claim, append(claims, want.Claim)
				}
				if want.Verdict != fingerprintCooling && r.MarkerTTL > 0 {
					want.Marked, marked[r.Fingerprint] = !marked[r.Fingerprint], true
				}
				require.Equal(t, want, decisions[i])
			}
		},
		"Release": func(t *rapid.T) {
			var c cooldown.Claim
			require.NoError(t, c.UnmarshalText(must(rapid.SampledFrom(claims).Draw(t, "claim").MarshalText())))
			require.NoError(t, stores.Draw(t, "store").Release(context.Background(), c))
			for _, owners := range []map[string]cooldown.Claim{fingerprints, groups} {
				for key, owner := range owners {
					if owner == c {
						delete(owners, key)
					}
				}
			}
		},
	})
}

// hook runs around each command of a client.
type hook func(send func() error, cmd redis.Cmder) error

func (hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (h hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return h(func() error { return next(ctx, cmd) }, cmd)
	}
}

func hooked(h hook) func(*fleet.Config) { return func(c *fleet.Config) { c.Client.AddHook(h) } }

func TestAdmitAllTakesOneRoundTrip(t *testing.T) {
	var trips atomic.Int64
	r := siteOf(testserver.StartRedis(t)).join(t, func(c *fleet.Config) { c.Interval = time.Hour },
		hooked(func(send func() error, _ redis.Cmder) error { trips.Add(1); return send() }))
	runner := must(pipeline.New(pipeline.Config[int, int]{
		Cooldown: r.cooldowns, TTL: time.Hour, GroupTTL: time.Hour, Storm: r.storm,
		Keys: func(n int) (string, string) { return strconv.Itoa(n), "g" },
		Call: func(context.Context, int, pipeline.Mode) (int, error) { return 0, nil },
	}))
	runner.Admit(t.Context(), 0) // Redis learns the script.
	jobs := make([]int, 500)
	for i := range jobs {
		jobs[i] = i
	}
	trips.Store(0)
	runner.AdmitAll(t.Context(), jobs)
	assert.EqualValues(t, 1, trips.Load())
	assert.Equal(t, 500, r.storm.Count())
}

func TestCommandsThatTheClientRepeatsChangeNothing(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, b := s.join(t, hooked(func(send func() error, _ redis.Cmder) error { _ = send(); return send() })), s.join(t)
	r := request("a", "g")
	r.MarkerTTL = time.Hour
	d := claim(a.cooldowns, r)
	assert.Equal(t, accepted, d.Verdict, "a claim must not suppress itself")
	assert.True(t, d.Marked)

	record(a.storm, 3)
	settle(a, b)
	assert.Equal(t, 3, b.storm.Count())
}

func TestNamesAndPrefixesKeepClaimsApart(t *testing.T) {
	server := testserver.StartRedis(t)
	a, b := siteOf(server).connect(t), siteOf(server).connect(t)
	assert.Equal(t, accepted, a.verdict("x:f:y"))
	assert.Equal(t, accepted, b.verdict("x:f:y"))
	assert.Equal(t, accepted, claim(a.Cooldown("alerts:f:x", nil), request("y", "")).Verdict)
}
