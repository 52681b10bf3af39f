package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func write(t *testing.T, s *store.Store, change func(*store.Tx) error) {
	t.Helper()
	require.NoError(t, s.Write(t.Context(), change))
}

// addIncident stores i, last heard of age ago, with its members.
func addIncident(t *testing.T, s *store.Store, i store.Incident, age time.Duration) *store.Incident {
	t.Helper()
	write(t, s, func(tx *store.Tx) error {
		then := tx.Now.Add(-age)
		i.Group, i.Opened, i.Joined, i.Seen = i.Name, then, then, then
		if err := tx.SaveIncidents(&i); err != nil {
			return err
		}
		episodes := make([]*store.Episode, i.Members)
		for n := range episodes {
			episodes[n] = &store.Episode{IncidentID: i.ID, Position: n + 1, StartsAt: then, Key: fmt.Sprint(i.Name, n), Payload: "{}"}
		}
		return tx.AddEpisodes(episodes)
	})
	return &i
}

func addJob(t *testing.T, s *store.Store, name string, severity alert.Severity, state store.State) {
	t.Helper()
	i := addIncident(t, s, store.Incident{Name: name, Severity: severity, State: state, Members: 1}, 0)
	write(t, s, func(tx *store.Tx) error { return tx.Enqueue(0, &store.Job{Incident: i, Ticket: "{}"}) })
}

func addNotification(t *testing.T, s *store.Store, id string, alerts int) {
	t.Helper()
	write(t, s, func(tx *store.Tx) error {
		return tx.Notify(&notice.Notification{ID: id, Kind: notice.KindDigest, Alerts: make([]notice.Alert, alerts)}, nil)
	})
}

// claimIDs claims a channel, and returns the IDs of what it got.
func claimIDs(t *testing.T, s *store.Store, channel string) (*notice.Claim, []string) {
	t.Helper()
	claim, err := s.Claim(t.Context(), channel, 10)
	require.NoError(t, err)
	if claim == nil {
		return nil, nil
	}
	var ids []string
	for _, n := range claim.Notifications {
		ids = append(ids, n.ID)
	}
	return claim, ids
}
