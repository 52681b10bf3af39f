package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
)

func TestPruneTakesOnlyWhatIsOldAndFinished(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		s := storetest.Open(t, cfg)
		const old, expired = 2 * time.Hour, store.Expiry + time.Hour
		done := store.Incident{State: store.Analysed, Members: 1500, Told: 1500, Resolved: 1500, ResolvedTold: 1500}
		firing := store.Incident{State: store.Analysed, Members: 1, Told: 1}
		keep := []*store.Incident{
			addIncident(t, s, done, 0),
			addIncident(t, s, firing, old),
			addIncident(t, s, store.Incident{State: store.Waiting, Members: 1}, expired),
			addIncident(t, s, store.Incident{State: store.Replaying, Members: 1, Told: 1}, expired),
			addIncident(t, s, store.Incident{State: store.Analysed, Members: 2, Told: 1}, expired),
			addIncident(t, s, store.Incident{State: store.Analysed, Members: 1, Told: 1, Resolved: 1}, expired),
		}
		drop := []*store.Incident{addIncident(t, s, done, old), addIncident(t, s, done, old), addIncident(t, s, done, old), addIncident(t, s, firing, expired)}
		require.NoError(t, s.Prune(t.Context(), time.Now().Add(-time.Hour)))

		for kept, incidents := range map[bool][]*store.Incident{true: keep, false: drop} {
			for _, i := range incidents {
				members, err := s.Alerts(t.Context(), i.ID, 1)
				require.NoError(t, err)
				assert.Equal(t, kept, len(members) > 0, "%+v", i)
			}
		}
		assert.Greater(t, addIncident(t, s, done, 0).ID, drop[3].ID, "an ID is never used twice")
	})
}
