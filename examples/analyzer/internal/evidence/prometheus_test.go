package evidence

import (
	"fmt"
	"math"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
	"github.com/breakwater/breakwater/internal/testserver"
)

// startPrometheus starts a real Prometheus that holds each series, given as a
// function of the minutes from now, from 70 minutes ago until 20 minutes ahead.
func startPrometheus(t *testing.T, series map[string]func(minutes float64) float64) string {
	program, promtool := testserver.Find(t, "prometheus"), testserver.Find(t, "promtool")
	var samples strings.Builder
	now := time.Now().Unix()
	for name, value := range series {
		for seconds := int64(-70 * 60); seconds <= 20*60; seconds += 30 {
			fmt.Fprintf(&samples, "%s %g %d\n", name, value(float64(seconds)/60), now+seconds)
		}
	}
	data := t.TempDir()
	output, err := exec.Command(promtool, "tsdb", "create-blocks-from", "openmetrics",
		writeFile(t, "samples", samples.String()+"# EOF\n"), data).CombinedOutput()
	require.NoError(t, err, string(output))

	address := testserver.FreeAddr(t)
	testserver.Start(t, exec.Command(program, "--web.listen-address", address, "--storage.tsdb.path", data,
		"--config.file", writeFile(t, "prometheus.yml", "")))
	testserver.AwaitHTTP(t, "http://"+address+"/-/ready")
	return "http://" + address
}

func TestRealPrometheus(t *testing.T) {
	const oddValue = `C:\ "a" $1 > 5 or ) 盘`
	steady := func(value float64) func(float64) float64 { return func(float64) float64 { return value } }
	expiry := float64(time.Now().Add(5 * 24 * time.Hour).Unix())
	series := map[string]func(float64) float64{
		`node_filesystem_avail_bytes{instance="db-1",mountpoint="/var/lib"}`: func(m float64) float64 { return 6e9 - m*1e9/60 },
		`node_filesystem_size_bytes{instance="db-1",mountpoint="/var/lib"}`:  steady(100e9),
		`node_filesystem_avail_bytes{instance="db-1",mountpoint="/"}`:        steady(1e9),
		`node_filesystem_size_bytes{instance="db-1",mountpoint="/"}`:         steady(100e9),
		`node_uname_info{instance="db-1",nodename="db"}`:                     steady(1),
		`up{instance="api-1",job="api"}`:                                     steady(0),
		`up{instance="api-2",job="api"}`:                                     steady(1),
		`probe_ssl_earliest_cert_expiry{instance="shop.example"}`:            steady(expiry),
		`undefined{instance="a"}`:                                            steady(math.NaN()),
		`leaky{instance="a",dsn="postgres://shop:` + password + `@db/shop"}`: steady(1),
		fmt.Sprintf(`odd{path=%q}`, oddValue):                                steady(3),
	}
	for i := range 30 {
		series[fmt.Sprintf(`queue_depth{queue="q%d"}`, i)] = func(m float64) float64 {
			if m < -10 {
				return 2
			}
			return float64(100 + i)
		}
	}
	address := startPrometheus(t, series)
	start := func(t *testing.T) rig { return newRig(t, Config{PrometheusURL: secret.Literal(address + "/")}) }

	t.Run("a filling disk gets its time to full, however its rule is written", func(t *testing.T) {
		for _, rule := range []string{
			`(node_filesystem_avail_bytes{mountpoint!=""} / node_filesystem_size_bytes * 100 < 15
				and predict_linear(node_filesystem_avail_bytes[6h], 24 * 60 * 60) < 0)`,
			`100 - node_filesystem_avail_bytes / node_filesystem_size_bytes * 100 > 90`,
			`1 - node_filesystem_avail_bytes / node_filesystem_size_bytes >= 0.9`,
			`predict_linear(node_filesystem_avail_bytes[1h], 86400) < 0`,
			`(node_filesystem_avail_bytes * 100 / node_filesystem_size_bytes < 10) * on (instance) group_left (nodename) node_uname_info`,
			`10e9 > node_filesystem_avail_bytes`,
		} {
			evidence, analysis := start(t).analyze(firing("NodeFilesystemSpaceFillingUp", rule,
				"instance", "db-1", "mountpoint", "/var/lib", "cluster", "an-external-label"))
			require.Empty(t, evidence.Gaps, rule)
			assert.Len(t, evidence.Query.Series, 1, "the other mount point is no member")
			assert.Regexp(t, `^The disk of db-1 /var/lib is filling up \(.*\), and will be full in about 6 hours at`, analysis.Cause, rule)
			assert.Contains(t, analysis.NextStep, "du -xh -d 2 -- /var/lib")
		}
	})

	t.Run("the trend shows what the rule's filter hides, for the worst members", func(t *testing.T) {
		var alerts []alert.Alert
		for i := range 20 {
			alerts = append(alerts, firing("QueueLong", "queue_depth > 90", "queue", fmt.Sprint("q", i), "service", fmt.Sprint("s", i)))
		}
		evidence, analysis := start(t).analyze(alerts...)
		assert.Len(t, evidence.Query.Series, maxSeries)
		assert.False(t, evidence.Query.Cleared)
		assert.Contains(t, analysis.Evidence, "Prometheus: queue_depth is 119 for s19, up from 2 in 60 minutes.")
	})

	t.Run("a rule that no longer holds still has its values", func(t *testing.T) {
		evidence, _ := start(t).analyze(firing("QueueLong", "queue_depth > 900", "queue", "q7", "team", "added-by-the-rule"))
		assert.True(t, evidence.Query.Cleared)
		require.Len(t, evidence.Query.Series, 1)
		assert.Equal(t, "107", evidence.Query.Series[0].Value)
	})

	t.Run("a target that is down and a certificate's time left are named", func(t *testing.T) {
		_, analysis := start(t).analyze(firing("ApiGone", "up == 0", "instance", "api-1", "job", "api"))
		assert.Contains(t, analysis.Cause, "api-1 cannot be scraped")
		for _, rule := range []string{"probe_ssl_earliest_cert_expiry - time() < 86400 * 30", "(probe_ssl_earliest_cert_expiry - time()) / 86400 < 30"} {
			_, analysis = start(t).analyze(firing("Renew", rule, "instance", "shop.example"))
			assert.Equal(t, "The certificate of shop.example expires in 5 days.", analysis.Cause)
		}
	})

	t.Run("unusual rules, labels and values are read", func(t *testing.T) {
		for value, a := range map[string]alert.Alert{
			"3":    firing("Odd", fmt.Sprintf("odd{path=%q} > 1 # or not", oddValue), "path", oddValue),
			"NaN":  firing("Undefined", "undefined != 0", "instance", "a"),
			"3435": firing("Total", "sum(queue_depth) > 1"),
			"1":    firing("Absent", `absent(missing{job="x"})`, "job", "x"),
			"0":    firing("Either", "up == 0 or absent(up)", "instance", "api-1"),
			"100":  firing("Joined", "queue_depth > on (queue) group_left () (queue_depth / 2)", "queue", "q0"),
		} {
			evidence, _ := start(t).analyze(a)
			require.Empty(t, evidence.Gaps, a.Name)
			assert.Equal(t, value, evidence.Query.Series[0].Value, a.Name)
			assert.NotEqual(t, 1, len(evidence.Query.Series[0].Points), "%s has its current value alone", a.Name)
		}
	})

	t.Run("another server's alert gets no one else's values", func(t *testing.T) {
		evidence, _ := start(t).analyze(firing("QueueLong", "queue_depth > 90", "queue", "elsewhere"))
		assert.Empty(t, evidence.Query.Series)
		assert.False(t, evidence.Query.Cleared)
		assert.Contains(t, evidence.Gaps[0], "no series")
	})

	t.Run("credentials in labels are redacted", func(t *testing.T) {
		r := start(t)
		answer, err := r.call("prometheus_query", `{"query": "leaky"}`)
		require.NoError(t, err)
		for _, text := range []string{answer, asJSON(t, r.gather(firing("Leaky", "leaky > 0", "instance", "a")))} {
			assert.Contains(t, text, "postgres://")
			assert.NotContains(t, text, password)
		}
	})

	t.Run("the tool answers, and a bad query trips nothing", func(t *testing.T) {
		r := start(t)
		for arguments, want := range map[string]string{
			`{"query": "queue_depth"}`:                    "30 series, 20 shown",
			`{"query": "max(queue_depth)", "minutes":30}`: "{} = 129; history (UTC): 2 at ",
			`{"query": "up[2m]"}`:                         `up{instance="api-1", job="api"} = 0; history`,
			`{"query": "6 * 7", "minutes": null}`:         "= 42",
			`{"query": "missing"}`:                        "0 series",
			`{"query": "sum(("}`:                          "parse error",
			`{"query": "\"text\""}`:                       "gives a string",
			`{"query": "up + on () queue_depth"}`:         "many-to-many",
		} {
			answer, err := r.call("prometheus_query", arguments)
			assert.Contains(t, fmt.Sprint(answer, err), want)
		}
		assert.Contains(t, r.gather(firing("Loki", `count_over_time({app="a"} |= "x" [5m]) > 0`)).Gaps[0], "parse error")
		assert.Equal(t, degrade.Healthy, r.level("prometheus"))
		assert.NoError(t, r.Dependencies()[0].Probe(t.Context()))
	})
}
