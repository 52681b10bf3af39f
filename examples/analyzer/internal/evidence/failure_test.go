package evidence

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
	"github.com/breakwater/breakwater/internal/testserver"
)

// standIn plays either source, with a behaviour that a test can change.
type standIn struct {
	*httptest.Server
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

func newStandIn(t *testing.T, handler http.HandlerFunc) *standIn {
	s := &standIn{}
	s.behave(handler)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		assert.NoError(t, r.ParseForm()) // Only once the body is read does the server notice a client that leaves.
		(*s.handler.Load())(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *standIn) behave(handler http.HandlerFunc) { s.handler.Store(&handler) }

// as configures the stand-in as the named source.
func (s *standIn) as(t *testing.T, source string) Config {
	if source == "prometheus" {
		return Config{PrometheusURL: secret.Literal(s.URL)}
	}
	return Config{Kubeconfig: kubeconfig(t, s.URL, "", "")}
}

func working(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(r.URL.Path, "/query") {
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "matrix", "result": [{"metric": {"pod": "a"}, "values": [[1, "7"]]}]}}`)
		return
	}
	fmt.Fprint(w, `{"spec": {"containers": [{"name": "app"}]}, "status": {"containerStatuses": [{"name": "app", "state": {"running": {}}}]}}`)
}

func hanging(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func answering(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

// except works, but for the requests whose path has the suffix.
func except(suffix string, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, suffix) {
			handler(w, r)
		} else {
			working(w, r)
		}
	}
}

var (
	sources = []string{"prometheus", "kubernetes"}
	both    = firing("Any", "restarts > 1", "namespace", "shop", "pod", "a")
)

func TestAFailingSourceIsAskedOnceThenSkippedAndRecoversByProbe(t *testing.T) {
	for _, source := range sources {
		for name, failure := range map[string]http.HandlerFunc{
			"hang":    hanging,
			"500":     answering(http.StatusInternalServerError, `{"message": "no route to postgres://a:`+password+`@db"}`),
			"429":     answering(http.StatusTooManyRequests, ""),
			"401":     answering(http.StatusUnauthorized, ""),
			"garbage": answering(http.StatusOK, "<html>"),
		} {
			t.Run(source+" "+name, func(t *testing.T) {
				server := newStandIn(t, failure)
				r := newRig(t, server.as(t, source))
				if name == "hang" {
					r.setTimeout(50 * time.Millisecond)
				}
				gaps := r.gather(both).Gaps
				require.Len(t, gaps, 1)
				assert.Contains(t, strings.ToLower(gaps[0]), source)
				assert.NotContains(t, gaps[0]+r.tracker.Health(source).Reason, password)
				assert.NotEqual(t, degrade.Healthy, r.level(source))

				assert.Contains(t, r.gather(both).Gaps[0], errDown.Error())
				assert.LessOrEqual(t, server.requests.Load(), int64(1))

				server.behave(working)
				r.setTimeout(testserver.Patience)
				dependency := r.Dependencies()[0]
				defer r.tracker.ScheduleProbe(dependency.Name, dependency.Probe, 10*time.Millisecond)()
				testserver.Await(t, "recovery", func() bool { return r.level(source) == degrade.Healthy })
				assert.Empty(t, r.gather(both).Gaps)
			})
		}
	}
}

func TestAHangingSourceFillsItsOwnBulkheadAndHoldsUpNoOther(t *testing.T) {
	stuck, fine := newStandIn(t, hanging), newStandIn(t, working)
	config := stuck.as(t, "prometheus")
	config.Kubeconfig, config.Concurrency = fine.as(t, "kubernetes").Kubeconfig, 1
	r := newRig(t, config)

	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() { r.Gather(ctx, []alert.Alert{both}) })
	}
	testserver.Await(t, "both sources to be asked", func() bool { return stuck.requests.Load() == 2 && fine.requests.Load() == 6 })
	evidence := r.gather(both)
	assert.Len(t, evidence.Pods, 1)
	require.Len(t, evidence.Gaps, 1)
	assert.Contains(t, evidence.Gaps[0], errBusy.Error())

	cancel()
	workers.Wait()
	assert.Equal(t, degrade.Healthy, r.level("prometheus"), "neither a full bulkhead nor a cancellation is a failure")
}

func TestAnEndlessAnswerIsCutOffAndTripsNothing(t *testing.T) {
	for _, source := range sources {
		server := newStandIn(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			compressed, spaces := gzip.NewWriter(w), strings.Repeat(" ", 1<<16)
			for err := error(nil); err == nil; err = compressed.Flush() {
				_, _ = io.WriteString(compressed, spaces) // Flush reports the error.
			}
		})
		r := newRig(t, server.as(t, source))
		assert.Contains(t, r.gather(both).Gaps[0], "larger than 4 MiB")
		assert.Equal(t, degrade.Healthy, r.level(source))
	}
}

func TestAHeavyTrendLeavesTheCurrentValuesAndTripsNothing(t *testing.T) {
	server := newStandIn(t, except("query_range", answering(http.StatusServiceUnavailable, `{"status":"error","errorType":"timeout"}`)))
	r := newRig(t, server.as(t, "prometheus"))
	evidence := r.gather(both)
	assert.Equal(t, "7", evidence.Query.Series[0].Value)
	assert.Contains(t, evidence.Gaps[0], "trend: the query takes longer")
	assert.Equal(t, degrade.Healthy, r.level("prometheus"))
}

func TestAYoungSeriesIsReadInFinerSteps(t *testing.T) {
	server := newStandIn(t, except("query_range", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "matrix", "result": [{"values": [[%s, %q]]}]}}`, r.Form.Get("end"), r.Form.Get("step"))
	}))
	assert.Equal(t, "5", newRig(t, server.as(t, "prometheus")).gather(both).Query.Series[0].Value)
}

func TestNeitherAPayloadsLinkNorARedirectIsFollowed(t *testing.T) {
	elsewhere := newStandIn(t, working)
	linked := both
	linked.GeneratorURL = elsewhere.URL + both.GeneratorURL
	for _, source := range sources {
		server := newStandIn(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
		assert.Contains(t, newRig(t, server.as(t, source)).gather(linked).Gaps[0], "307")
	}
	assert.Zero(t, elsewhere.requests.Load())
}

func TestNothingIsContactedUnlessItIsConfigured(t *testing.T) {
	server := newStandIn(t, working)
	home := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(home, ".kube"), 0o700))
	require.NoError(t, os.Rename(kubeconfig(t, server.URL, "", ""), filepath.Join(home, ".kube", "config")))
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", filepath.Join(home, ".kube", "config"))

	r := newRig(t, Config{})
	assert.Zero(t, r.gather(both))
	assert.Empty(t, r.Tools())
	assert.Empty(t, r.Dependencies())
	_, err := New(Config{Kubeconfig: writeFile(t, "empty", "")})
	assert.ErrorContains(t, err, "has no current context")

	config := server.as(t, "kubernetes")
	config.PrometheusURL = secret.Literal(server.URL)
	assert.Zero(t, newRig(t, config).gather(firing("NoRuleAndNoPod", "", "host", "db-1")))
	assert.Zero(t, server.requests.Load())
}

func TestAnotherClustersAlertGetsNoEvidence(t *testing.T) {
	config := newStandIn(t, working).as(t, "kubernetes")
	config.Cluster = "prod"
	r := newRig(t, config)
	for cluster, pods := range map[string]int{"Prod": 1, "": 1, "staging": 0} {
		evidence := r.gather(firing("Any", "", "namespace", "shop", "pod", "a", "cluster", cluster))
		assert.Len(t, evidence.Pods, pods, cluster)
		assert.Len(t, evidence.Gaps, 1-pods, cluster)
	}
}

func TestABadConfigurationNamesItsSetting(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for want, config := range map[string]Config{
		"PROMETHEUS_URL":  {PrometheusURL: secret.Literal("http://a:" + password + "@[bad")},
		"http or https":   {PrometheusURL: secret.Literal("prometheus:9090")},
		"KUBECONFIG":      {Kubeconfig: filepath.Join(t.TempDir(), "missing")},
		"service account": {InCluster: true},
		"Concurrency":     {Concurrency: -1},
	} {
		_, err := New(config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), password)
	}
}

func TestThePasswordInTheAddressIsSentAndNeverShown(t *testing.T) {
	server := newStandIn(t, func(w http.ResponseWriter, r *http.Request) {
		user, sent, _ := r.BasicAuth()
		assert.Equal(t, "reader:"+password, user+":"+sent)
		assert.Contains(t, r.URL.Path, "/prefix/api/v1/query")
		working(w, r)
	})
	r := newRig(t, Config{PrometheusURL: secret.Literal(strings.Replace(server.URL, "//", "//reader:"+password+"@", 1) + "/prefix")})
	assert.Empty(t, r.gather(both).Gaps)
	server.Close()
	gap := r.gather(both).Gaps[0]
	assert.NotContains(t, gap, password)
	assert.NotContains(t, gap, "reader")
}

func TestBadArgumentsReachNoServer(t *testing.T) {
	server := newStandIn(t, working)
	config := server.as(t, "kubernetes")
	config.PrometheusURL = secret.Literal(server.URL)
	r := newRig(t, config)
	bad := []string{
		``, `null`, `[]`, `{"query": `, `{"query": 1, "pod": 1}`, `{"query": "` + strings.Repeat("a", maxExpr+1) + `"}`,
		`{"query": "up", "minutes": -1, "namespace": "a", "pod": "a", "lines": 201}`,
		`{"query": "up", "minutes": 1e30, "namespace": "a", "pod": "a", "lines": "many"}`,
	}
	for _, name := range []string{"..", "../secrets/a", "a/exec", "a,involvedObject.kind=Secret", "a?watch=1", "a%2fb", `a\n`, "A", strings.Repeat("a", 254)} {
		bad = append(bad, `{"namespace": "a", "pod": "`+name+`"}`, `{"namespace": "`+name+`", "pod": "a"}`,
			`{"namespace": "a", "pod": "a", "container": "`+name+`"}`)
	}
	require.Len(t, r.Tools(), 4)
	for _, tool := range r.Tools() {
		for _, arguments := range bad {
			_, err := r.call(tool.Name, arguments)
			assert.ErrorContains(t, err, "bad arguments", "%s %s", tool.Name, arguments)
		}
	}
	assert.Zero(t, server.requests.Load())
}

func TestALogThatTheNodeCutLosesItsPartialLine(t *testing.T) {
	server := newStandIn(t, except("/log", answering(http.StatusOK, strings.Repeat("x", logReadSize)+"\nwhole line\npostgres://shop:hunter")))
	log := newRig(t, server.as(t, "kubernetes")).gather(both).Pods[0].Log.Text
	assert.Contains(t, log, "whole line\n[the later lines are too long to read]")
	assert.NotContains(t, log, "hunter")
	assert.LessOrEqual(t, len(log), maxLog)
}
