package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/internal/testserver"
	"github.com/breakwater/breakwater/storm"
)

func TestEveryReplicaSeesTheWholeStorm(t *testing.T) {
	s := siteOf(testserver.StartRedis(t))
	a, b, c := s.join(t), s.join(t), s.join(t)
	for range 2 {
		for _, r := range []*replica{a, b, c} {
			record(r.storm, 2)
			settle(r)
		}
	}
	c.stop()
	settle(a, b)
	for _, r := range []*replica{a, b, s.join(t)} {
		assert.Equal(t, 12, r.storm.Count())
		assert.True(t, r.storm.Active())
	}
	assert.Equal(t, 4, c.storm.Count(), "a replica that has left counts only its own")
}

func TestOthersEventsLeaveTheWindowOneByOneWithoutRedis(t *testing.T) {
	t.Parallel()
	const window = 4 * time.Second
	s := siteOf(testserver.StartRedis(t))
	a, b := s.connect(t), s.connect(t)
	for _, r := range []*replica{a, b} {
		r.storm = must(storm.New(storm.Config{Threshold: 1, Window: window}))
		require.NoError(t, r.ShareStorm("alerts", r.storm))
	}
	record(a.storm, 5)
	settle(a)
	time.Sleep(window / 2)
	record(a.storm, 1)
	settle(a, b)
	b.cutOff()
	time.Sleep(window/2 + window/8)
	settle(b)
	assert.LessOrEqual(t, b.storm.Count(), 1)
	await(t, "the storm to end", func() bool { return b.storm.Count() == 0 })
}
