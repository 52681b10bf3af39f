package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/internal/testserver"
)

func TestFiftyPodsCostOneAnalysisAndPostingThemAgainCostsNothing(t *testing.T) {
	in, m := startInbox(t), startModel(t)
	a := serve(t, in.env(), m.anthropic())
	body := sample("group50-1.json")
	a.post(body)
	got := in.await("analysis", "KubePodCrashLooping")
	require.Len(t, got.Alerts, 50)
	var sent struct {
		Alerts []struct{ Fingerprint string }
	}
	require.NoError(t, json.Unmarshal(body, &sent))
	for n, alert := range sent.Alerts {
		assert.Equal(t, alert.Fingerprint, got.Alerts[n].Fingerprint)
	}
	assert.Contains(t, a.admin(http.MethodGet, regexp.MustCompile(`/incidents/\d+`).FindString(got.Body)), "checkout-7d9f8b6c5d-00000")

	a.post(body)
	a.stop() // This would send whatever the repeat had left waiting.
	a.start()
	a.post(body)
	a.stop()
	assert.Len(t, in.find("", ""), 1)
	assert.Equal(t, 1, m.Stats().Analyses)
}

func TestKillInAStormLosesNothing(t *testing.T) {
	in, m := startInbox(t), startModel(t)
	a := serve(t, in.env(), m.anthropic())
	sender := startLoad(t, a)
	for range 3 {
		sender.awaitMore(20, http.StatusAccepted)
		require.Equal(t, 1.0, a.metric("breakwater_storm_active"))
		a.Kill()
		a.start()
	}
	in.awaitAll(sender.finish())
}

func TestStopFinishesJobsAndFlushesDigests(t *testing.T) {
	in, m := startInbox(t), startModel(t)
	a := serve(t, in.env(), m.anthropic(), "STORM_MODE_NOTIFY_INTERVAL=1h")
	body, fingerprints := alerts(0, 100, 5)
	a.post(body)
	a.stop()
	assert.Empty(t, in.unnamed(fingerprints))
	assert.Len(t, in.find("", ""), 1)
}

func TestWithNoChannelNotificationsGoToStandardOutput(t *testing.T) {
	a := serve(t)
	a.post(sample("nonamespace-1.json"))
	a.stop()
	assert.Contains(t, a.Output(), "NodeFilesystemAlmostOutOfSpace")
	assert.Contains(t, a.Output(), "storm_threshold=50")
}

func TestEverySourceIsToldAndFollowedUp(t *testing.T) {
	in := startInbox(t)
	a := serve(t, in.env())
	for range 2 {
		a.post(sample("grafana-test.json"))
	}
	checkmk := func(name string) {
		status, body := request(http.MethodPost, a.url+"/webhook/checkmk", webhookSecret, sample(name))
		require.Equal(t, http.StatusAccepted, status, body)
	}
	checkmk("checkmk-problem.json")
	checkmk("checkmk-problem.json") // for a second contact
	a.post(sample("refire-1.json"))
	testserver.Await(t, "four analyses", func() bool { return len(in.find("analysis", "")) == 4 })
	assert.Len(t, in.find("analysis", "TestAlert"), 2)

	checkmk("checkmk-recovery.json")
	in.await("resolved", "")
	a.post(sample("refire-2.json"))
	in.await("resolved", "KubePodCrashLooping")
	a.post(sample("refire-3.json"))
	in.await("digest", "KubePodCrashLooping")
	a.stop()
	assert.Len(t, in.find("", ""), 7)
}

func TestDailyBudgetSurvivesARestartAndKeepsAShareForCriticals(t *testing.T) {
	in, m := startInbox(t), startModel(t)
	a := serve(t, in.env(), m.anthropic(), "DAILY_TOKEN_BUDGET=100000", "STORM_MODE_THRESHOLD=0", "WORKERS=1")
	body, fingerprints := alerts(0, 200, 1)
	a.post(body)
	in.awaitAll(fingerprints)
	require.Positive(t, in.count("anthropic"))
	require.Positive(t, in.count("rules"))
	assert.LessOrEqual(t, a.metric("analyzer_llm_tokens_total"), 80_000.0)

	a.Kill()
	a.start()
	before := m.Stats().Analyses
	body, fingerprints = alerts(200, 1, 1)
	a.post(body)
	in.awaitAll(fingerprints)
	assert.Equal(t, before, m.Stats().Analyses)
	a.post(sample("nonamespace-1.json"))
	assert.Equal(t, "anthropic", in.await("analysis", "NodeFilesystemAlmostOutOfSpace").Alerts[0].Analyst)
}

func TestNoSecretReachesAPromptTheDatabaseALogAChannelOrTheAPI(t *testing.T) {
	in, m := startInbox(t), startModel(t)
	unreachable := "http://" + testserver.FreeAddr(t)
	a := serve(t, in.env(), m.anthropic(), "ANTHROPIC_API_KEY=hush-key-of-ours",
		"SLACK_WEBHOOK_URL="+unreachable+"/services/hush-slack-path", "PROMPT_URL="+unreachable+"/prompt?token=hush-prompt-token",
		"PROMETHEUS_URL="+strings.Replace(unreachable, "//", "//user:hush-prometheus@", 1))
	a.post(fmt.Appendf(nil, `{"alerts": [{"labels": {"alertname": "Leaky", "password": "hush-label"},
		"generatorURL": "http://prometheus/graph?g0.expr=up",
		"annotations": {"summary": "cannot reach postgres://app:hush-annotation@db/shop with hush-key-of-ours and %s"}}]}`, webhookSecret))
	in.await("analysis", "Leaky")
	a.awaitLevel("channel:slack", "DEGRADED", "DOWN")
	in.await("health", "channel:slack")

	_, metrics := request(http.MethodGet, a.metricsURL, "", nil)
	seen := map[string]string{"metrics": metrics, "channel": fmt.Sprint(in.find("", "")), "prompts": m.prompts()}
	for _, path := range []string{"/", "/health/degradation", "/incidents/1", "/api/incidents/1", "/dead-letters"} {
		seen[path] = a.admin(http.MethodGet, path)
	}
	a.stop()
	seen["log"], seen["database"] = a.Output(), string(must(os.ReadFile(filepath.Join(a.dir, "analyzer.db"))))
	seen["check"], _ = command(t, a.env, nil, "check", "--notify")
	assert.Contains(t, seen["database"], "cannot reach postgres://app:[redacted]@db/shop")
	assert.Contains(t, seen["prompts"], "cannot reach postgres")
	for place, text := range seen {
		assert.Empty(t, regexp.MustCompile(`hush-.{0,20}|`+webhookSecret+`|`+adminToken).FindString(text), place)
	}
}

func TestEveryMetricThatDeployAndTheDocsNameIsExported(t *testing.T) {
	in, m := startInbox(t), startModel(t)
	a := serve(t, in.env(), m.anthropic())
	a.post(sample("single-1.json"))
	in.await("analysis", "")
	_, exported := request(http.MethodGet, a.metricsURL, "", nil)

	texts := [][]byte{must(os.ReadFile("../../../docs/analyzer/metrics.md")), must(os.ReadFile("../../../docs/analyzer/runbook.md"))}
	require.NoError(t, filepath.WalkDir("../deploy", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			texts = append(texts, must(os.ReadFile(path)))
		}
		return err
	}))
	name := regexp.MustCompile(`\b(analyzer|breakwater)_[a-z_]*[a-z]\b`)
	for _, metric := range name.FindAllString(string(bytes.Join(texts, nil)), -1) {
		assert.True(t, regexp.MustCompile(`\b`+metric+`\b`).MatchString(exported), "%s is not exported", metric)
	}
	for _, match := range regexp.MustCompile(`# TYPE (analyzer_\w+)`).FindAllStringSubmatch(exported, -1) {
		assert.True(t, bytes.Contains(texts[0], []byte(match[1])), "the reference lacks %s", match[1])
	}
}
