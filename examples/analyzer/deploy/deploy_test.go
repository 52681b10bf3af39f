// Package deploy_test checks the files for Prometheus, Alertmanager and Grafana.
// The Kubernetes manifests are tested with the evidence that they allow.
package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/internal/testserver"
)

func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	output, err := exec.Command(testserver.Find(t, program), arguments...).CombinedOutput()
	require.NoError(t, err, string(output))
	return string(output)
}

func TestTheRulesFireOnLastingTroubleAlone(t *testing.T) {
	run(t, "promtool", "check", "rules", "--lint-fatal", "prometheus/rules.yml")
	run(t, "promtool", "test", "rules", "prometheus/rules_test.yml")
}

func TestTheRouteGivesAnAlertToTheAnalyzerAndStillToThePager(t *testing.T) {
	receivers := run(t, "amtool", "config", "routes", "test", "--config.file=alertmanager/alertmanager.yml", "alertname=Any")
	assert.Contains(t, strings.Split(receivers, "\n"), "analyzer,pager")
}

func TestEachQueryOfTheDashboardIsValidPromQL(t *testing.T) {
	text, err := os.ReadFile("grafana/dashboard.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	require.NotEmpty(t, dashboard.Panels)

	variables := strings.NewReplacer("$__rate_interval", "5m", "$job", "analyzer")
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets, panel.Title)
		for _, target := range panel.Targets {
			rules += "  - record: query\n    expr: |\n      " + variables.Replace(target.Expr) + "\n"
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o600))
	run(t, "promtool", "check", "rules", "--lint=none", path)
}
