package health_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/adapter/health"
	"github.com/breakwater/breakwater/degrade"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func anyone(*http.Request) bool { return true }

// serve returns a handler over a Tracker that knows a Healthy "db", and whose
// "account" needs approval to recover.
func serve(t *testing.T, config health.Config) (*health.Handler, *degrade.Tracker) {
	t.Helper()
	tracker, err := degrade.New(degrade.Config{Policies: map[string]degrade.Policy{"account": {NeedsApproval: true}}})
	require.NoError(t, err)
	tracker.Observe("db", errors.New("one failure"))
	config.Tracker = tracker
	h, err := health.New(config)
	require.NoError(t, err)
	t.Cleanup(func() {
		h.Close()
		require.NoError(t, tracker.Stop(context.Background()))
	})
	return h, tracker
}

// request takes header as names and values in turn.
func request(h http.Handler, method, target string, header ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	h.ServeHTTP(w, r)
	return w
}

type healthMap struct {
	Level      degrade.Level
	Subsystems map[string]degrade.Snapshot
	Actions    bool
	History    []degrade.Transition
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

func TestTheMapHasEachSubsystemAndTheWorstLevel(t *testing.T) {
	h, tracker := serve(t, health.Config{})
	tracker.Report("cache", degrade.Recovering, "")
	tracker.Report("llm", degrade.Degraded, "overloaded")
	w := request(h, http.MethodGet, "/degradation")
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
	assert.Contains(t, w.Body.String(), `{"level":"DEGRADED","subsystems":{`)
	m := decode[healthMap](t, w.Body.String())
	assert.Len(t, m.Subsystems, 3)
	assert.Equal(t, "overloaded", m.Subsystems["llm"].Reason)
	assert.NotZero(t, m.Subsystems["llm"].NextProbeAt)
	assert.False(t, m.Actions)
}

func TestNilIsSafe(t *testing.T) {
	var none *health.Handler
	none.Close()
	assert.Zero(t, none.Stats())
	assert.Equal(t, http.StatusNotFound, request(none, http.MethodGet, "/").Code)

	h, err := health.New(health.Config{Authorize: anyone})
	require.NoError(t, err)
	defer h.Close()
	assert.Contains(t, request(h, http.MethodGet, "/degradation").Body.String(), `{"level":"HEALTHY","subsystems":{},`)
	assert.Equal(t, http.StatusNotFound, request(h, http.MethodPost, "/pause?subsystem=db").Code)
}

func TestANegativeSettingIsAnErrorThatNamesIt(t *testing.T) {
	for field, config := range map[string]health.Config{"Buffer": {Buffer: -1}, "MaxClients": {MaxClients: -1}} {
		_, err := health.New(config)
		assert.ErrorContains(t, err, field)
	}
}

func TestThePageAndAllThatItLinksToLoadUnderAnyPrefix(t *testing.T) {
	h, _ := serve(t, health.Config{})
	mux := http.NewServeMux()
	mux.Handle("/{$}", h)
	mux.Handle("/{file}", h)
	mux.Handle("/ops/health/", h)
	mux.Handle("/stripped/", http.StripPrefix("/stripped", h))
	mux.Handle("/bare/", http.StripPrefix("/bare/", h))
	for _, prefix := range []string{"/", "/ops/health/", "/stripped/", "/bare/"} {
		page := request(mux, http.MethodGet, prefix)
		require.Contains(t, page.Body.String(), "<title>System health</title>", prefix)
		policy := page.Header().Get("Content-Security-Policy")
		assert.Contains(t, policy, "default-src 'none'")
		assert.NotContains(t, policy, "unsafe")

		var types []string
		for _, link := range regexp.MustCompile(`(?:src|href)="(.*?)"`).FindAllStringSubmatch(page.Body.String(), -1) {
			w := request(mux, http.MethodGet, prefix+link[1])
			assert.Equal(t, http.StatusOK, w.Code, prefix+link[1])
			types = append(types, strings.TrimSuffix(w.Header().Get("Content-Type"), "; charset=utf-8"))
		}
		assert.ElementsMatch(t, []string{"image/svg+xml", "text/css", "text/javascript", "application/json"}, types)
		assert.Equal(t, http.StatusNotFound, request(mux, http.MethodGet, prefix+"other").Code)
	}
}

func TestAnActionThatIsRefusedChangesNothing(t *testing.T) {
	const pause = "/pause?subsystem=db"
	for name, c := range map[string]struct {
		authorize      func(*http.Request) bool
		method, target string
		header         []string
		status         int
		says           string
	}{
		"no authoriser":  {nil, "POST", pause, nil, 403, "Authorize"},
		"not authorised": {func(*http.Request) bool { return false }, "POST", pause, nil, 403, "not authorised"},
		"GET":            {anyone, "GET", pause, nil, 405, "POST"},
		"HEAD":           {anyone, "HEAD", pause, nil, 405, "POST"},
		"another site":   {anyone, "POST", pause, []string{"Sec-Fetch-Site", "cross-site"}, 403, "cross-origin"},
		"a sibling site": {anyone, "POST", pause, []string{"Sec-Fetch-Site", "same-site"}, 403, "cross-origin"},
		"another origin": {anyone, "POST", pause, []string{"Origin", "https://other.example"}, 403, "cross-origin"},
		"no subsystem":   {anyone, "POST", "/pause", nil, 400, "name one subsystem"},
		"two subsystems": {anyone, "POST", pause + "&subsystem=llm", nil, 400, "name one subsystem"},
		"a broken query": {anyone, "POST", pause + "&%zz", nil, 400, "invalid URL escape"},
		"a typing slip":  {anyone, "POST", "/pause?subsystem=bd", nil, 404, `"bd"`},
	} {
		t.Run(name, func(t *testing.T) {
			h, tracker := serve(t, health.Config{Authorize: c.authorize})
			w := request(h, c.method, c.target, c.header...)
			assert.Equal(t, c.status, w.Code)
			assert.Contains(t, w.Body.String(), c.says)
			assert.Equal(t, degrade.Healthy, tracker.Level())
			assert.Equal(t, 1, tracker.Stats().Subsystems)
		})
	}
}

func TestEachActionReachesTheTracker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, tracker := serve(t, health.Config{Authorize: func(r *http.Request) bool { return r.FormValue("subsystem") != "" }})
		act := func(target string) degrade.Snapshot {
			w := request(h, http.MethodPost, target, "Sec-Fetch-Site", "same-origin")
			require.Equal(t, http.StatusOK, w.Code, w.Body.String())
			synctest.Wait()
			return decode[degrade.Snapshot](t, w.Body.String())
		}
		assert.Equal(t, "failover", act("/pause?subsystem=db&reason=failover").Reason)
		assert.True(t, tracker.Health("db").Paused)
		assert.Equal(t, http.StatusConflict, request(h, http.MethodPost, "/probe?subsystem=db").Code)
		assert.False(t, act("/resume?subsystem=db").Paused)

		tracker.ScheduleProbe("db", func(context.Context) error { return nil }, time.Hour)
		tracker.Report("db", degrade.Degraded, "")
		act("/probe?subsystem=db")
		assert.Equal(t, degrade.Recovering, tracker.Health("db").Level)

		tracker.Report("account", degrade.Down, "banned")
		require.True(t, tracker.Health("account").AwaitingApproval)
		assert.False(t, act("/approve?subsystem=account").AwaitingApproval)
	})
}

func TestASubsystemOfAnyNameCanBePausedByTheNameThatIsShown(t *testing.T) {
	h, tracker := serve(t, health.Config{Authorize: anyone})
	for _, name := range []string{"login:a/b?c&d=é", "\xff\xfe", "<script>\n", ""} {
		tracker.Report(name, degrade.Degraded, "")
	}
	for shown := range decode[healthMap](t, request(h, http.MethodGet, "/degradation").Body.String()).Subsystems {
		assert.Equal(t, http.StatusOK, request(h, http.MethodPost, "/pause?subsystem="+url.QueryEscape(shown)).Code)
	}
	assert.Equal(t, 5, tracker.Stats().Subsystems)
	for name, s := range tracker.All() {
		assert.True(t, s.Paused, "%q", name)
	}
}
