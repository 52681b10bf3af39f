package fleet_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/internal/testserver"
)

// useEverything writes a record of each kind.
func useEverything(r *replica) {
	markedRequest := request("pod-7", "crash")
	markedRequest.MarkerTTL = time.Hour
	claim(r.cooldowns, markedRequest)
	record(r.storm, 3)
	trip(r.breaker)
	r.tracker.Report("llm", degrade.Critical, "quota spent")
	require.NoError(r.t, r.tracker.Pause("mail", "migration"))
	settle(r)
}

func assertKnowsEverything(t *testing.T, r *replica) {
	t.Helper()
	assert.Equal(t, fingerprintCooling, r.verdict("pod-7"))
	assert.Equal(t, groupCooling, claim(r.cooldowns, request("pod-8", "crash")).Verdict)
	assert.Equal(t, 3, r.storm.Count())
	assert.Equal(t, breaker.Open, r.breaker.State())
	assert.Equal(t, degrade.Critical, r.tracker.Health("llm").Level)
	assert.Equal(t, "quota spent", r.tracker.Health("llm").Reason)
	assert.True(t, r.tracker.Health("mail").Paused)
	assert.Zero(t, r.Stats().Outages)
}

func TestEveryKeyHasATTL(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	r := s.join(t)
	useEverything(r)
	keys := must(r.client.Keys(t.Context(), "*").Result())
	assert.Len(t, keys, 9)
	for _, key := range keys {
		assert.True(t, strings.HasPrefix(key, "{"+s.prefix+"}:"), key)
		assert.Positive(t, must(r.client.PTTL(t.Context(), key).Result()), key)
	}
}

func TestEverythingIsSharedOnACluster(t *testing.T) {
	t.Parallel()
	s := siteOf(testserver.StartRedisCluster(t)...)
	useEverything(s.join(t))
	assertKnowsEverything(t, s.join(t))
}

// The file holds what useEverything left in Redis. Its times are moved to now.
func TestVersion1RecordsStillOpen(t *testing.T) {
	var dump struct {
		Strings map[string]string
		Hashes  map[string]map[string]string
	}
	server := testserver.StartRedis(t)
	now := strconv.FormatInt(time.Now().UnixMilli(), 10)
	text := regexp.MustCompile(`\b\d{13}\b`).ReplaceAllString(string(must(os.ReadFile("testdata/records-v1.json"))), now)
	require.NoError(t, json.Unmarshal([]byte(text), &dump))
	for key, value := range dump.Strings {
		must(server.Do("set", key, value))
	}
	for key, fields := range dump.Hashes {
		for field, value := range fields {
			must(server.Do("hset", key, field, value))
		}
	}
	r := site{addrs: []string{server.Addr}, prefix: "breakwater"}.join(t)
	assertKnowsEverything(t, r)
	assert.Zero(t, r.Stats().Unreadable)
}

func TestUnreadableRecordsCountAsUnknown(t *testing.T) {
	server := testserver.StartRedis(t)
	past := strconv.FormatInt(time.Now().Add(-time.Second).UnixMilli(), 10)
	const body = `{"open":true,"open_for_ms":900000,"paused":true,"level":"DOWN","events":[[0,50]]}`
	for name, garbage := range map[string]string{
		"keys of another type": "",
		"noise":                "\xff\x00 noise",
		"a newer version":      "2 " + past + " " + body,
		"a cut body":           "1 " + past + " " + body[:20],
		"null":                 "1 " + past + " null",
		"a time far ahead":     "1 99999999999999 " + body,
	} {
		t.Run(name, func(t *testing.T) {
			s := siteOf(server)
			for key, field := range map[string]string{
				"cooldown:alerts:f:pod-7": "", "cooldown:alerts:g:crash": "", "cooldown:alerts:m:pod-7": "", "probe:llm": "",
				"breaker:llm": ":", "storm:alerts": ":replica", "health": ":llm", "pauses": ":mail",
			} {
				switch key = "{" + s.prefix + "}:" + key; {
				case garbage == "":
					must(server.Do("rpush", key, "item"))
				case field == "":
					must(server.Do("set", key, garbage))
				default:
					must(server.Do("hset", key, field, garbage))
				}
			}
			r := s.join(t)
			assert.Equal(t, degrade.Healthy, r.tracker.Level())
			assert.Zero(t, r.storm.Count())
			assert.Equal(t, strings.Contains(garbage, past), r.Stats().Unreadable > 0)

			useEverything(r)
			assert.Zero(t, r.Stats().Outages)
			assertKnowsEverything(t, s.join(t))
		})
	}
}
