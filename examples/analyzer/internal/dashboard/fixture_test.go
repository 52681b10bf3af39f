package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dashboard"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
	"github.com/breakwater/breakwater/internal/testserver"
	"github.com/breakwater/breakwater/storm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a dashboard over a store with the channels "ntfy" and "slack".
type fixture struct {
	dashboard.Config
	http.Handler
	t testing.TB
}

func newFixture(t testing.TB, where store.Config) *fixture {
	where.Channels = []string{"ntfy", "slack"}
	f := &fixture{t: t, Config: dashboard.Config{Store: storetest.Open(t, where), DailyBudget: 5_000_000, Log: slog.New(slog.DiscardHandler)}}
	var err error
	f.Tracker, err = degrade.New(degrade.Config{})
	require.NoError(t, err)
	f.Storm, err = storm.New(storm.Config{Threshold: 50})
	require.NoError(t, err)
	f.Breaker, err = breaker.New(breaker.Config{Threshold: 1})
	require.NoError(t, err)
	d, err := dashboard.New(f.Config)
	require.NoError(t, err)
	t.Cleanup(func() {
		d.Close()
		require.NoError(t, f.Tracker.Stop(context.Background()))
	})
	f.Handler = d
	return f
}

// write runs change as if it had been age ago.
func (f *fixture) write(age time.Duration, change func(*store.Tx) error) {
	f.t.Helper()
	require.NoError(f.t, f.Store.Write(f.t.Context(), func(tx *store.Tx) error {
		tx.Now = tx.Now.Add(-age)
		return change(tx)
	}))
}

// fire stores an incident in the namespace "shop", with a member for each pod.
func (f *fixture) fire(age time.Duration, name string, severity alert.Severity, pods ...string) *store.Incident {
	i := &store.Incident{Name: name, Scope: "prod/shop", Severity: severity, State: store.Waiting, Members: len(pods)}
	f.write(age, func(tx *store.Tx) error {
		i.Opened, i.Seen = tx.Now, tx.Now
		if err := tx.SaveIncidents(i); err != nil {
			return err
		}
		episodes := make([]*store.Episode, len(pods))
		for n, pod := range pods {
			a := alert.Alert{
				Source: alert.Alertmanager, Fingerprint: fmt.Sprintf("%016x", uint64(i.ID<<20+int64(n))*0x9e3779b97f4a7c15),
				Name: name, Severity: severity, StartsAt: tx.Now, GeneratorURL: pod,
				Labels:      map[string]string{"alertname": name, "cluster": "prod", "namespace": "shop", "pod": pod},
				Annotations: map[string]string{"summary": name + " on " + pod},
			}
			payload, err := json.Marshal(a)
			if err != nil {
				return err
			}
			episodes[n] = &store.Episode{
				IncidentID: i.ID, Position: n + 1, Key: a.Key(), Fingerprint: a.Fingerprint, Subject: a.Subject(),
				Decision: store.Grouped, Payload: string(payload),
			}
		}
		episodes[0].Decision = store.Opened
		return tx.AddEpisodes(episodes)
	})
	return i
}

// tell stores an analysis, and a notification that names every member.
func (f *fixture) tell(age time.Duration, i *store.Incident, a incident.Analysis, seen incident.Evidence, reason string) {
	f.write(age, func(tx *store.Tx) error {
		a.At, i.State, i.Told = tx.Now, store.Analysed, i.Members
		if err := tx.AddAnalysis(i, &a, &seen); err != nil {
			return err
		}
		everyone := []store.Mention{{Incident: i, First: 1, Last: i.Members}}
		reports, err := tx.Reports(everyone, false)
		if err != nil {
			return err
		}
		reports[0].Link = fmt.Sprintf("https://analyzer.example/incidents/%d", i.ID)
		n := notice.Analysis(reports[0])
		if err := tx.Notify(&n, everyone); err != nil {
			return err
		}
		if err := tx.Decide(i.ID, reason); err != nil {
			return err
		}
		return tx.SaveIncidents(i)
	})
}

// deliver settles all that waits for a channel. With a failure, it is dead.
func (f *fixture) deliver(channel, failure string) {
	f.t.Helper()
	testserver.Await(f.t, "an empty outbox", func() bool {
		claim, err := f.Store.Claim(f.t.Context(), channel, 100)
		require.NoError(f.t, err)
		if claim != nil {
			outcome := notice.Outcome{Count: len(claim.Notifications), Delivered: failure == "", Dead: failure != "", Error: failure}
			require.NoError(f.t, f.Store.Settle(f.t.Context(), claim, outcome))
		}
		outbox, err := f.Store.Outbox(f.t.Context(), channel)
		require.NoError(f.t, err)
		return outbox.Pending == 0
	})
}

// request takes "METHOD target", and header as names and values in turn.
func (f *fixture) request(line string, header ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	f.ServeHTTP(w, r)
	return w
}

func (f *fixture) get(target string) string {
	f.t.Helper()
	w := f.request("GET " + target)
	require.Equal(f.t, http.StatusOK, w.Code, "%s: %s", target, w.Body)
	return w.Body.String()
}

func getJSON[T any](f *fixture, target string) (value T) {
	f.t.Helper()
	require.NoError(f.t, json.Unmarshal([]byte(f.get(target)), &value))
	return value
}

func pods(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%05x", prefix, uint32(i+1)*0x9e3779b1>>12)
	}
	return names
}
