package evidence

import (
	"context"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/rules"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
	"github.com/breakwater/breakwater/internal/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// password is planted wherever a source could leak one.
const password = "hunter2-correct-horse"

// rig is a Gatherer whose tracker degrades a source at its first failure.
type rig struct {
	*Gatherer
	t       *testing.T
	tracker *degrade.Tracker
}

func newRig(t *testing.T, config Config) rig {
	t.Helper()
	tracker, err := degrade.New(degrade.Config{FailureThreshold: 1, ProbeInterval: time.Hour, MaxInterval: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, tracker.Stop(context.Background())) })
	config.Tracker, config.Redactor = tracker, secret.NewRedactor()
	gatherer, err := New(config)
	require.NoError(t, err)
	r := rig{gatherer, t, tracker}
	r.setTimeout(testserver.Patience)
	return r
}

func (r rig) setTimeout(timeout time.Duration) {
	for _, source := range r.readers {
		switch source := source.(type) {
		case *prometheus:
			source.timeout = timeout
		case *kubernetes:
			source.timeout = timeout
		}
	}
}

func (r rig) gather(alerts ...alert.Alert) incident.Evidence { return r.Gather(r.t.Context(), alerts) }

// analyze hands the evidence to the rules analyst as it would be stored: as JSON.
func (r rig) analyze(alerts ...alert.Alert) (incident.Evidence, incident.Analysis) {
	var evidence incident.Evidence
	require.NoError(r.t, json.Unmarshal([]byte(asJSON(r.t, r.gather(alerts...))), &evidence))
	return evidence, rules.Analyze(incident.Case{Alerts: alerts, Firing: len(alerts), Evidence: evidence}, time.Now())
}

func (r rig) call(name, arguments string) (string, error) {
	for _, tool := range r.Tools() {
		if tool.Name == name {
			return tool.Run(r.t.Context(), json.RawMessage(arguments))
		}
	}
	require.FailNow(r.t, "no such tool", name)
	return "", nil
}

func (r rig) level(subsystem string) degrade.Level { return r.tracker.Health(subsystem).Level }

// firing makes an alert from its rule, and its labels' names and values.
func firing(name, rule string, labels ...string) alert.Alert {
	a := alert.Alert{Source: alert.Alertmanager, Name: name, Labels: map[string]string{"alertname": name, "severity": "warning"}}
	for i := 0; i < len(labels); i += 2 {
		a.Labels[labels[i]] = labels[i+1]
	}
	if rule != "" {
		a.GeneratorURL = "/graph?g0.expr=" + url.QueryEscape(rule) + "&g0.tab=1"
	}
	return a
}

func podAlert(name, pod string) alert.Alert { return firing(name, "", "namespace", "shop", "pod", pod) }

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func kubeconfig(t *testing.T, server, authority, token string) string {
	t.Helper()
	return writeFile(t, "kubeconfig", `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
		"clusters": [{"name": "test", "cluster": {"server": "`+server+`", "certificate-authority": "`+authority+`"}}],
		"users": [{"name": "test", "user": {"token": "`+token+`"}}]}`)
}
