package alert_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

type labels = map[string]string

func TestSeverityIgnoresCaseAndKnowsTheUsualSynonyms(t *testing.T) {
	for want, spellings := range map[alert.Severity][]string{
		alert.Critical: {"critical", "PAGE", " Crit ", "high", "Error", "P1"},
		alert.Warning:  {"warning", "WARN", "", "unheard of"},
		alert.Info:     {"Info", "none", "low"},
	} {
		for _, label := range spellings {
			assert.Equal(t, want, alert.ParseSeverity(label), label)
		}
	}
}

func TestSubjectIsWhatIsReportedOnAndNotTheExporter(t *testing.T) {
	for want, l := range map[string]labels{
		"web-1":       {"pod": "kube-state-metrics-0", "exported_pod": "web-1"},
		"web":         {"pod": "kube-state-metrics-0", "deployment": "web"},
		"db:9100 /":   {"instance": "db:9100", "mountpoint": "/"},
		"fingerprint": nil,
	} {
		assert.Equal(t, want, (&alert.Alert{Fingerprint: "fingerprint", Labels: l}).Subject())
	}
}

func TestGroupsStayApartAndTheirKeysStayShort(t *testing.T) {
	long := strings.Repeat("x", 4000)
	groups := map[string]bool{}
	for _, l := range []labels{nil, {"namespace": "a"}, {"cluster": "a"}, {"namespace": long + "1"}, {"namespace": long + "2"}} {
		for _, severity := range alert.Severities() {
			group := (&alert.Alert{Name: "Crash", Severity: severity, Labels: l}).Group()
			assert.LessOrEqual(t, len(group), 256)
			groups[group] = true
		}
	}
	assert.Len(t, groups, 15)
}
