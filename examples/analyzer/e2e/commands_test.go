package e2e_test

import (
	"bytes"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDemoCountsWhatHappenedAndLosesNothing(t *testing.T) {
	// Settings that the demo must not pick up.
	stray := startBreakable(t, func(http.ResponseWriter, *http.Request) { t.Error("the demo used the environment's settings") })
	output, code := command(t, []string{"SLACK_WEBHOOK_URL=" + stray.URL, "PROMETHEUS_URL=" + stray.URL}, nil, "demo")
	require.Zero(t, code)
	total := func(name string) int {
		match := regexp.MustCompile(`(?m)^\s*` + name + ` +(\d+)`).FindStringSubmatch(output)
		require.NotNil(t, match, name)
		return must(strconv.Atoi(match[1]))
	}
	assert.Zero(t, total("alerts lost"))
	assert.Greater(t, total("alerts in"), 5*total("model calls"))
	assert.Greater(t, total("alerts in"), 5*total("notifications"))
	assert.Positive(t, total("notifications"))
}

func TestAnalyzePrintsTheResultAndStoresAndSendsNothing(t *testing.T) {
	in, dir := startInbox(t), t.TempDir()
	env := []string{in.env(), "DATA_DIR=" + dir}
	fromFile, code := command(t, env, nil, "analyze", "../testdata/group50-1.json")
	require.Zero(t, code)
	assert.Contains(t, fromFile, "KubePodCrashLooping")
	assert.Contains(t, fromFile, "deterministic")
	fromInput, _ := command(t, env, sample("group50-1.json"), "analyze", "-")
	assert.Equal(t, fromFile, fromInput)
	assert.Empty(t, in.find("", ""))
	assert.Empty(t, must(os.ReadDir(dir)))

	byModel, _ := command(t, []string{startModel(t).anthropic()}, sample("checkmk-problem.json"), "analyze", "-")
	assert.Contains(t, byModel, "imulated")

	output, code := command(t, nil, bytes.TrimSuffix(sample("single-1.json"), []byte("}\n")), "analyze", "-")
	assert.Equal(t, 1, code)
	assert.Contains(t, output, "JSON")
}

func TestCheckTriesEachDependencyAndFailsIfOneDoes(t *testing.T) {
	in, m := startInbox(t), startModel(t)
	env := []string{"WEBHOOK_SECRET=" + webhookSecret, in.env(), m.anthropic(), "ANTHROPIC_API_KEY=simulated"}
	output, code := command(t, env, nil, "check")
	assert.Zero(t, code)
	assert.Regexp(t, `ok +database\n(.*\n)*ok +llm:anthropic`, output)
	assert.Empty(t, in.find("", ""))

	m.Fail(http.StatusUnauthorized)
	output, code = command(t, env, nil, "check", "--notify")
	assert.Equal(t, 1, code)
	assert.Regexp(t, `FAILED +llm:anthropic: .*401`, output)
	assert.Len(t, in.find("", ""), 1)
}

func TestBadSettingStopsTheStartAndIsNamed(t *testing.T) {
	for setting, want := range map[string]string{
		"WEBHOOK_SECRET=":                "WEBHOOK_SECRET is required",
		"COOLDOWN_SECONDS=90000":         "COOLDOWN_SECONDS must be a whole number from 0 to 86400",
		"NTFY_PUBLISH_TOPIC=oncall":      "NTFY_PUBLISH_URL",
		"OPENAI_BASE_URL=http://[::1]:1": "OPENAI_MODEL",
		"DATA_DIR=/dev/null/x":           "DATA_DIR",
	} {
		output, code := command(t, newAnalyzer(t, setting).env, nil, "serve")
		assert.Equal(t, 1, code)
		assert.Contains(t, output, want)
	}
}
