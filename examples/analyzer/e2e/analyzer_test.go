package e2e_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/internal/testserver"
)

const (
	webhookSecret = "the-senders-word"
	adminToken    = "the-operators-word"
)

var client = &http.Client{Timeout: testserver.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// analyzer is the service, as a process that can be killed and started again.
type analyzer struct {
	*testserver.Process
	t               testing.TB
	env             []string
	url, metricsURL string
	dir             string
}

// newAnalyzer returns a service with short intervals, and then env as NAME=value.
func newAnalyzer(t testing.TB, env ...string) *analyzer {
	t.Helper()
	addr, metricsAddr := testserver.FreeAddr(t), testserver.FreeAddr(t)
	a := &analyzer{t: t, url: "http://" + addr, metricsURL: "http://" + metricsAddr + "/metrics", dir: t.TempDir()}
	a.env = slices.Concat([]string{
		"WEBHOOK_SECRET=" + webhookSecret, "ADMIN_TOKEN=" + adminToken, "DATA_DIR=" + a.dir,
		"PORT=" + port(addr), "METRICS_PORT=" + port(metricsAddr),
		"STORM_MODE_NOTIFY_INTERVAL=1s", "CIRCUIT_BREAKER_NOTIFY_INTERVAL=1s", "CIRCUIT_BREAKER_OPEN_SECONDS=1",
		"HEALTH_NOTIFY_INTERVAL=1s", "LLM_PROBE_INTERVAL=200ms", "PROBE_INTERVAL=200ms",
	}, env)
	return a
}

func serve(t testing.TB, env ...string) *analyzer {
	t.Helper()
	a := newAnalyzer(t, env...)
	a.start()
	return a
}

func port(addr string) string {
	_, p, _ := net.SplitHostPort(addr)
	return p
}

func (a *analyzer) launch() {
	cmd := exec.Command(binary, "serve")
	cmd.Env = a.env
	process := testserver.Start(a.t, cmd)
	a.t.Cleanup(func() { assert.NotContains(a.t, process.Output(), "DATA RACE") })
	a.Process = process
}

func (a *analyzer) start() {
	a.t.Helper()
	a.launch()
	testserver.AwaitHTTP(a.t, a.url+"/ready")
}

func (a *analyzer) stop() {
	a.t.Helper()
	a.Signal(syscall.SIGTERM)
	require.Zero(a.t, a.Wait())
}

// request returns the answer's status and body, or 0 if there was none.
func request(method, url, token string, body []byte) (int, string) {
	r := must(http.NewRequest(method, url, bytes.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // The status is what counts.
	return response.StatusCode, string(text)
}

func (a *analyzer) try(body []byte) int {
	status, _ := request(http.MethodPost, a.url+"/webhook", webhookSecret, body)
	return status
}

func (a *analyzer) post(body []byte) {
	a.t.Helper()
	require.Equal(a.t, http.StatusAccepted, a.try(body))
}

func (a *analyzer) admin(method, path string) string {
	a.t.Helper()
	status, body := request(method, a.url+path, adminToken, nil)
	require.Less(a.t, status, 300, body)
	require.NotZero(a.t, status, body)
	return body
}

type health struct {
	Level  string
	Paused bool
	Probes struct{ Success int }
}

func (a *analyzer) health(subsystem string) health {
	a.t.Helper()
	var all struct{ Subsystems map[string]health }
	require.NoError(a.t, json.Unmarshal([]byte(a.admin(http.MethodGet, "/health/degradation")), &all))
	return all.Subsystems[subsystem]
}

func (a *analyzer) awaitLevel(subsystem string, levels ...string) {
	a.t.Helper()
	testserver.Await(a.t, subsystem+" to be "+strings.Join(levels, " or "), func() bool {
		return slices.Contains(levels, a.health(subsystem).Level)
	})
}

// metric returns the sum of the series that start with prefix.
func (a *analyzer) metric(prefix string) (sum float64) {
	a.t.Helper()
	_, text := request(http.MethodGet, a.metricsURL, "", nil)
	series := regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(prefix)+`.* (\S+)$`).FindAllStringSubmatch(text, -1)
	require.NotEmpty(a.t, series, "no metric starts with %s", prefix)
	for _, match := range series {
		sum += must(strconv.ParseFloat(match[1], 64))
	}
	return sum
}

// command runs the binary to its end, and returns its output and exit code.
func command(t *testing.T, env []string, stdin []byte, args ...string) (string, int) {
	t.Helper()
	cmd := exec.Command(binary, args...)
	cmd.Env, cmd.Stdin, cmd.WaitDelay = append([]string{"HOME=" + t.TempDir()}, env...), bytes.NewReader(stdin), time.Second
	process := testserver.Start(t, cmd)
	code := process.Wait()
	return process.Output(), code
}
