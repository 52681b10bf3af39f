package fleet_test

import (
	"context"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/adapter/fleet"
	"github.com/breakwater/breakwater/internal/niltest"
	"github.com/breakwater/breakwater/internal/testserver"
)

func TestWithNoClientEverythingIsLocal(t *testing.T) {
	niltest.Methods[fleet.Fleet](t)
	f := must(fleet.New(fleet.Config{}))
	require.Nil(t, f)
	require.Nil(t, must(fleet.New(fleet.Config{Client: (*redis.Client)(nil)})))
	store := f.Cooldown("alerts", nil)
	assert.Equal(t, accepted, claim(store, request("a", "")).Verdict)
	assert.Equal(t, fingerprintCooling, claim(store, request("a", "")).Verdict)
}

func TestBadConfigNamesTheField(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: testserver.FreeAddr(t)})
	defer client.Close()
	for field, config := range map[string]fleet.Config{
		"Prefix": {Prefix: "a}b"}, "Timeout": {Timeout: -1}, "Interval": {Interval: -1}, "HealthTTL": {HealthTTL: -1},
	} {
		config.Client = client
		_, err := fleet.New(config)
		assert.ErrorContains(t, err, field)
	}
}

func TestSharingRefusesWhatCannotWork(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	untracked := s.connect(t, func(c *fleet.Config) { c.Tracker = nil })
	assert.ErrorContains(t, untracked.ShareHealth(nil), "Tracker")

	r := s.join(t)
	assert.ErrorContains(t, r.ShareBreaker("llm", r.breaker), `breaker "llm" is already shared`)
	assert.NoError(t, r.ShareBreaker("off", nil))
	assert.NoError(t, r.ShareStorm("off", nil))
	r.stop()
	assert.ErrorContains(t, r.ShareStorm("other", r.storm), "stopped")
}

func TestCooldownsAreLocalAfterStop(t *testing.T) {
	r := siteOf(testserver.StartRedis(t)).connect(t)
	r.verdict("before")
	r.stop()
	assert.Equal(t, fingerprintCooling, r.verdict("before"))
	assert.Equal(t, accepted, r.verdict("after"))
	assert.Equal(t, fleet.Stats{Claims: 1, LocalClaims: 2}, r.Stats())
}

func TestStopOfAStoppedFleetSucceedsWhateverItsContext(t *testing.T) {
	r := siteOf(testserver.StartRedis(t)).connect(t)
	r.stop()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 {
		assert.NoError(t, r.Stop(ended))
	}
}
