package dashboard_test

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dashboard"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
)

// read returns a page's text.
func (f *fixture) read(target string) string {
	f.t.Helper()
	return strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(f.get(target), " ")), " ")
}

func assertSays(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		assert.Contains(t, text, phrase)
	}
}

func TestTheOverviewAnswersAtAGlance(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		f := newFixture(t, cfg)
		assertSays(t, f.read("/"), "Nothing is firing", "Subsystems Healthy", "storm Calm", "breaker Closed", "0% spent", "No alert has arrived")

		f.fire(2*store.Expiry, "Forgotten", alert.Info, "a")
		f.fire(3*time.Hour, "DiskFilling", alert.Warning, "a", "b")
		f.tell(0, f.fire(0, "CrashLoop", alert.Critical, pods("web", 51)...), incident.Analysis{Cause: "Out of memory."}, incident.Evidence{}, "")
		f.deliver("slack", "410 Gone")
		for range 51 {
			f.Storm.Record()
		}
		permit, err := f.Breaker.Acquire()
		require.NoError(t, err)
		permit.Done(errors.New("overloaded"))
		f.Tracker.Report("llm", degrade.Degraded, "")
		require.NoError(t, f.Store.Adjust(t.Context(), time.Now().UTC().Format(time.DateOnly), 4_100_000))

		page := f.read("/")
		assertSays(t, page, "2 incidents are firing", "1 notification was not delivered", "Subsystems 1 degraded llm", "storm Storm 51 new alerts",
			"breaker Open", "82% spent 4,100,000 of 5,000,000; criticals only", "51 alerts in", "1 analysis", "Out of memory.", "A delivery failed")
		assert.NotContains(t, page, "Forgotten")
		assertSays(t, f.read("/?span=24H"), "53 alerts in")
		assertSays(t, f.read("/?span=7d"), "54 alerts in")
		assertSays(t, f.read("/incidents"), "Forgotten", "Expired")
	})
}

func TestWithEveryProtectionOffTheTilesSaySo(t *testing.T) {
	f := newFixture(t, store.Config{Dir: t.TempDir()})
	d, err := dashboard.New(dashboard.Config{Store: f.Store})
	require.NoError(t, err)
	defer d.Close()
	f.Handler = d
	assertSays(t, f.read("/"), "storm Off", "breaker Off", "No limit is set")
	_, err = dashboard.New(dashboard.Config{})
	assert.ErrorContains(t, err, "Store")
}

func TestHealthIsShownWhileTheDatabaseIsDown(t *testing.T) {
	server := storetest.StartPostgres(t)
	f := newFixture(t, store.Config{URL: server.URL})
	server.Stop()
	f.Tracker.Report("database", degrade.Critical, "")
	page := f.read("/")
	assertSays(t, page, "The database is not answering", "Subsystems 1 critical database", "Unknown")
	assert.NotContains(t, page, "Nothing is firing")
	assert.Contains(t, f.get("/health/degradation"), `{"level":"CRITICAL","subsystems":{"database":{`)
	for _, line := range []string{"GET /incidents", "GET /api/incidents/1", "POST /dead-letters?all=true"} {
		w := f.request(line)
		assert.Equal(t, http.StatusServiceUnavailable, w.Code, line)
		assert.NotContains(t, w.Body.String(), "127.0.0.1")
	}
}

func TestAnIncidentsPageSaysWhetherPeopleWereToldAndWhy(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		f := newFixture(t, cfg)
		i := f.fire(time.Minute, "CrashLoop", alert.Critical, "web-1", "web-2")
		verdict := func(told bool, text string) {
			t.Helper()
			got := getJSON[struct{ Verdict map[string]any }](f, "/api/incidents/1").Verdict
			assert.Equal(t, map[string]any{"told": told, "text": text}, got)
			assert.Contains(t, f.read("/incidents/1"), text)
		}
		verdict(false, "Not told yet: it is waiting for its analysis.")
		f.write(0, func(tx *store.Tx) error {
			return tx.AddEntries(store.Entry{Digest: incident.StormDigest, Incident: i, Wait: time.Minute})
		})
		verdict(false, "Not told yet: it is held for a digest.")
		assert.Contains(t, f.read("/incidents/1"), "The storm digest names it by")

		f.tell(0, i, incident.Analysis{
			Analyst: incident.Anthropic, Model: "a-model", Cause: "Out of memory.", NextStep: "Raise the limit.",
			Runbook: "https://runbooks.example/oom", Usage: incident.Usage{Input: 1000, Output: 200, CacheWrite: 30, CacheRead: 4},
		}, incident.Evidence{Gaps: []string{"Prometheus timed out"}}, "Sent at once.")
		verdict(false, "Not told yet: the message to ntfy, slack is waiting to go out.")
		f.deliver("slack", "410 Gone")
		verdict(false, "Not told: the message to slack could not be delivered.")
		f.deliver("ntfy", "")
		verdict(true, "Told on ntfy, but a message to slack could not be delivered.")
		assertSays(t, f.read("/incidents/1"), "Out of memory.", "Raise the limit.", "anthropic (a-model)", "Prometheus timed out", "Sent at once.",
			"1,234 tokens: 1,000 in, 200 out, 30 written to the cache, 4 read from it", "410 Gone", "Delivered to ntfy",
			"web-1", "it opened this incident", "web-2", "it shares this incident", "Named in notification 1")
		assert.Contains(t, f.get("/incidents/1"), `href="https://runbooks.example/oom"`)

		assert.JSONEq(t, `{"resent":1}`, f.request("POST /api/dead-letters/resend?notification=1&channel=Slack").Body.String())
		verdict(true, "Told on ntfy. A message to slack is still waiting to go out.")
		f.deliver("slack", "")
		verdict(true, "Told on ntfy, slack.")
	})
}

func TestAnIncidentThatResolvedUnanalysedIsToldWithItsResolves(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		f := newFixture(t, cfg)
		i := f.fire(0, "Blip", alert.Warning, "web-1", "web-2")
		i.State, i.Told, i.Resolved = store.Skipped, 2, 2
		f.write(0, func(tx *store.Tx) error {
			return errors.Join(tx.SaveIncidents(i), tx.AddEntries(store.Entry{Digest: incident.ResolvedDigest, Incident: i}),
				tx.ResolveEpisodes([]*store.Episode{{IncidentID: 1, Position: 2, ResolvedPosition: 1}, {IncidentID: 1, Position: 1, ResolvedPosition: 2}}))
		})
		assertSays(t, f.read("/incidents/1"), "It resolved before it was analysed.", "Not told yet: it is held for a digest.")
		assertSays(t, f.read("/incidents"), "Held for a digest")

		f.write(0, func(tx *store.Tx) error {
			return tx.Notify(&notice.Notification{Kind: notice.KindResolved}, []store.Mention{{Incident: i, First: 1, Last: 1}})
		})
		page := getJSON[struct{ Alerts []store.Member }](f, "/api/incidents/1")
		assert.Equal(t, []int64{0, 1}, []int64{page.Alerts[0].NamedIn, page.Alerts[1].NamedIn})
	})
}

func TestNextLeadsThroughEveryIncidentMemberAndDeadLetterOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		f := newFixture(t, cfg)
		f.fire(0, "Large", alert.Critical, append(pods("web", 60), pods("db", 30)...)...)
		for range 60 {
			f.tell(0, f.fire(0, "Small", alert.Info, "a"), incident.Analysis{}, incident.Evidence{}, "")
		}
		f.deliver("ntfy", "gone")
		f.deliver("slack", "gone")
		type item struct{ ID, Position int }
		for target, want := range map[string]int{
			"/api/incidents?before=": 61, "/api/incidents?firing=TRUE&before=": 61, "/api/incidents?q=+sMall&before=": 60,
			"/api/incidents/1?after=": 90, "/api/incidents/1?q=large+DB-&after=": 30, "/api/dead-letters?before=": 60,
		} {
			seen := map[item]bool{}
			for next, more := 0, true; more; more = next != 0 {
				page := getJSON[struct {
					Incidents, Alerts []item
					Letters           []item `json:"dead_letters"`
					Next              int
				}](f, fmt.Sprint(target, next))
				html := f.get(fmt.Sprint(strings.TrimPrefix(target, "/api"), next))
				assert.Equal(t, page.Next != 0, strings.Contains(html, `rel="next"`), target)
				for _, it := range append(append(page.Incidents, page.Alerts...), page.Letters...) {
					require.False(t, seen[it], target)
					seen[it] = true
				}
				next = page.Next
			}
			assert.Len(t, seen, want, target)
		}

		assert.Equal(t, "dead-letters?resent=120", f.request("POST /dead-letters?all=true").Header().Get("Location"))
		assert.JSONEq(t, `{"dead_letters":[]}`, f.get("/api/dead-letters"))
		assert.JSONEq(t, `{"incidents":[]}`, f.get("/api/incidents?q=%25"))
	})
}

func TestABadRequestIsRefusedWithItsCauseAndChangesNothing(t *testing.T) {
	f := newFixture(t, store.Config{Dir: t.TempDir()})
	f.Tracker.Report("llm", degrade.Healthy, "")
	f.tell(0, f.fire(0, "CrashLoop", alert.Critical, "a"), incident.Analysis{}, incident.Evidence{}, "")
	f.deliver("slack", "gone")
	for _, c := range []struct {
		line   string
		status int
		says   string
	}{
		{"GET /incidents/2", 404, "no incident 2"},
		{"GET /api/incidents/one", 400, "whole number"},
		{"GET /incidents/9223372036854775808", 400, "whole number"},
		{"GET /incidents?before=-1", 400, "before"},
		{"GET /incidents?firing=perhaps", 400, "firing"},
		{"GET /incidents?firing=1&q=a", 400, "either q or firing"},
		{"GET /incidents?q=%ff", 400, "UTF-8"},
		{"GET /incidents?q=" + strings.Repeat("a", 501), 400, "500 bytes"},
		{"GET /?span=year", 400, "1h, 24h or 7d"},
		{"GET /api/dead-letters/resend?all=true", 405, ""},
		{"POST /api/dead-letters/resend", 400, "all=true"},
		{"POST /api/dead-letters/resend?all=true&channel=ntfy", 400, "either"},
		{"POST /api/dead-letters/resend?notification=1&channel=%00", 400, "channel"},
		{"POST /dead-letters?notification=1&channel=ntfy", 404, "no such dead letter"},
	} {
		w := f.request(c.line)
		assert.Equal(t, c.status, w.Code, c.line)
		assert.Contains(t, w.Body.String(), c.says, c.line)
		assert.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'")
	}
	for _, line := range []string{"POST /dead-letters?all=true", "POST /api/dead-letters/resend?all=true", "POST /api/health/pause?subsystem=llm"} {
		assert.Equal(t, http.StatusForbidden, f.request(line, "Sec-Fetch-Site", "cross-site").Code, line)
	}
	outbox, err := f.Store.Outbox(t.Context(), "slack")
	require.NoError(t, err)
	assert.Equal(t, store.Outbox{Dead: 1}, outbox)
	assert.False(t, f.Tracker.Health("llm").Paused)
}
