package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
)

func TestEachChannelHasItsOwnOrderLeaseAndWait(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		cfg.Channels = []string{"slack", "ntfy"}
		s, replica := storetest.Open(t, cfg), storetest.Open(t, cfg)
		for _, id := range []string{"a", "b", "c"} {
			addNotification(t, s, id, 1)
		}
		claim, ids := claimIDs(t, s, "slack")
		assert.Equal(t, []string{"a", "b", "c"}, ids)
		_, ids = claimIDs(t, replica, "slack")
		assert.Empty(t, ids, "the channel is leased")
		require.NoError(t, s.Settle(t.Context(), claim, notice.Outcome{Count: 1, Delivered: true}))

		claim, ids = claimIDs(t, replica, "slack")
		assert.Equal(t, []string{"b", "c"}, ids)
		require.NoError(t, replica.Settle(t.Context(), claim, notice.Outcome{Count: 1, RetryIn: time.Hour, Error: "bad \x00\xff bytes"}))
		_, ids = claimIDs(t, s, "slack")
		assert.Empty(t, ids, "the channel waits")

		_, ids = claimIDs(t, s, "ntfy")
		assert.Equal(t, []string{"a", "b", "c"}, ids)
	})
}

func TestClaimStopsShortOfTooManyAlerts(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		cfg.Channels = []string{"ntfy"}
		s := storetest.Open(t, cfg)
		addNotification(t, s, "large", store.MaxAlerts)
		addNotification(t, s, "next", 1)
		_, ids := claimIDs(t, s, "ntfy")
		assert.Equal(t, []string{"large"}, ids)
	})
}

func TestDeadLetterStaysUntilItIsSentAgain(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		cfg.Channels = []string{"ntfy"}
		s := storetest.Open(t, cfg)
		addNotification(t, s, "a", 1)
		addNotification(t, s, "b", 1)
		claim, _ := claimIDs(t, s, "ntfy")
		require.NoError(t, s.Settle(t.Context(), claim, notice.Outcome{Count: 1, Dead: true}))
		require.NoError(t, s.Prune(t.Context(), time.Now().Add(time.Hour)))
		outbox, err := s.Outbox(t.Context(), "ntfy")
		require.NoError(t, err)
		assert.Equal(t, store.Outbox{Pending: 1, Dead: 1}, outbox)

		for _, want := range []bool{true, false} {
			found, err := s.Resend(t.Context(), 1, "ntfy")
			require.NoError(t, err)
			assert.Equal(t, want, found)
		}
		claim, ids := claimIDs(t, s, "ntfy")
		assert.Equal(t, []string{"a", "b"}, ids)
		assert.Zero(t, claim.Attempts)
	})
}

func TestWhatWaitedForARemovedChannelGoesToTheNewOne(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		cfg.Channels = []string{"slack"}
		addNotification(t, storetest.Open(t, cfg), "stranded", 1)
		cfg.Channels = []string{"ntfy"}
		_, ids := claimIDs(t, storetest.Open(t, cfg), "ntfy")
		assert.Equal(t, []string{"stranded"}, ids)
	})
}
