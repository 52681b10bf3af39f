package dashboard_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
)

const (
	storedAlerts = 1_000_000
	// The first alert has these, so a search for them goes all the way back.
	oldestPod, oldestFingerprint = "checkout-7d9f8b6c5d-x2k9q", "c4f1a9e07b3d5528"
)

// BenchmarkPagesAtAMillionAlerts renders each page over a million incidents of
// one alert, and over ten of 100,000. Filling each database takes up to a minute.
func BenchmarkPagesAtAMillionAlerts(b *testing.B) {
	for _, database := range []string{"sqlite", "postgres"} {
		for _, members := range []int{1, 100_000} {
			b.Run(fmt.Sprintf("%s/members=%d", database, members), func(b *testing.B) {
				where := store.Config{Dir: b.TempDir()}
				if database == "postgres" {
					where.URL = storetest.StartPostgres(b).URL
				}
				f := newFixture(b, where)
				f.fill(members)
				for _, page := range []struct{ name, target, shows string }{
					{"overview", "/?span=7d", "firing"},
					{"list", "/incidents", "Out of memory"},
					{"list-oldest", "/incidents?before=2", oldestPod},
					{"list-firing", "/incidents?firing=true", "Out of memory"},
					{"dead-letters", "/dead-letters", "Send again"},
					{"incident", "/incidents/1", oldestFingerprint},
					{"incident-last", fmt.Sprint("/incidents/1?after=", members-1), "Fingerprint"},
					{"incident-pod", "/incidents/1?q=" + oldestPod, oldestFingerprint},
					{"search-name", "/incidents?q=crashLOOP", `href="./incidents/`},
					{"search-scope", "/incidents?q=prod/shop", `href="./incidents/`},
					{"search-pod", "/incidents?q=" + oldestPod, `href="./incidents/1?`},
					{"search-pod-suffix", "/incidents?q=X2K9Q", `href="./incidents/1?`},
					{"search-fingerprint", "/incidents?q=" + oldestFingerprint, `href="./incidents/1?`},
					{"search-absent", "/incidents?q=nonesuch", "No match."},
					{"search-never-together", "/incidents?q=crashloop+throttling", "No match"},
				} {
					b.Run(page.name, func(b *testing.B) {
						require.Contains(b, f.get(page.target), page.shows)
						for b.Loop() {
							f.request("GET " + page.target)
						}
					})
				}
			})
		}
	}
}

// fill stores a million alerts with random pods and fingerprints. Large
// incidents grow side by side. Of small ones, half have resolved and nearly all
// the rest have expired.
func (f *fixture) fill(members int) {
	const batch = 10_000
	random := rand.New(rand.NewPCG(1, 2))
	token := func(n int) string {
		const letters = "bcdfghjklmnpqrstvwxz2456789" // as Kubernetes uses
		text := make([]byte, n)
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	names := []string{"KubePodCrashLooping", "KubePodNotReady", "CPUThrottlingHigh", "TargetDown", "HighErrorRate"}
	apps := []string{"shop", "checkout", "search", "billing", "gateway", "mail", "ledger"}
	var incidents []*store.Incident
	var first *store.Incident
	for stored := 0; stored < storedAlerts; stored += batch {
		f.write(time.Duration(storedAlerts-stored)*time.Second/2, func(tx *store.Tx) error {
			if members == 1 || stored == 0 {
				incidents = make([]*store.Incident, min(batch, storedAlerts/members))
				for n := range incidents {
					incidents[n] = &store.Incident{
						Name: names[n%len(names)], Scope: "prod/" + apps[n%len(apps)], Severity: alert.Warning, State: store.Analysed,
						Opened: tx.Now, Seen: tx.Now.Add(-store.Expiry), Members: members, Told: members, Resolved: n % 2,
					}
					incidents[n].Group = incidents[n].Name + incidents[n].Scope
				}
				incidents[0].Seen = time.Now()
				if err := tx.SaveIncidents(incidents...); err != nil {
					return err
				}
			}
			episodes := make([]*store.Episode, batch)
			for n := range episodes {
				i := incidents[n%len(incidents)]
				a := alert.Alert{Name: i.Name, Fingerprint: fmt.Sprintf("%016x", random.Uint64()), Labels: map[string]string{
					"alertname": i.Name, "namespace": i.Scope, "pod": apps[n%len(apps)] + "-" + token(10) + "-" + token(5),
				}}
				if stored+n == 0 {
					first, a.Fingerprint, a.Labels["pod"] = i, oldestFingerprint, oldestPod
				}
				payload, err := json.Marshal(a)
				if err != nil {
					return err
				}
				episodes[n] = &store.Episode{
					IncidentID: i.ID, Position: (stored+n)/len(incidents)%members + 1, StartsAt: tx.Now, Key: a.Key(),
					Fingerprint: a.Fingerprint, Subject: a.Subject(), Decision: store.Grouped, Payload: string(payload),
				}
			}
			return tx.AddEpisodes(episodes)
		})
		require.NoError(f.t, f.Store.Index(f.t.Context()))
	}
	// The incidents that the pages show have analyses and notifications too.
	for _, i := range append(incidents[max(0, len(incidents)-60):], first, incidents[0]) {
		f.tell(0, i, incident.Analysis{Analyst: incident.Rules, Cause: "Out of memory."}, incident.Evidence{}, "Sent at once.")
	}
	f.deliver("slack", "gone")
}
