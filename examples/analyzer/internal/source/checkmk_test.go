package source_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
)

func TestACheckmkRecoveryHasItsProblemsFingerprint(t *testing.T) {
	problem, recovery := parse(t, string(sample(t, "checkmk-problem")))[0], parse(t, string(sample(t, "checkmk-recovery")))[0]
	assert.Equal(t, alert.Alert{
		Source: alert.Checkmk, Fingerprint: recovery.Fingerprint, Name: "Filesystem /var", Severity: alert.Critical,
		Labels: map[string]string{"host": "db-1", "service": "Filesystem /var", "address": "192.0.2.10", "state": "CRITICAL"},
		Annotations: map[string]string{
			"summary":     "Used: 96.20% - 192 GiB of 200 GiB (warn/crit at 80.00%/90.00% used)",
			"description": "Used: 96.20%\ntrend per 1 day 0 hours: +11.3 GiB",
			"perf_data":   "fs_used=197018;163840;184320;0;204800",
		},
	}, problem)
	assert.True(t, recovery.Resolved)

	down := parse(t, string(sample(t, "checkmk-host-down")))[0]
	assert.Equal(t, "812", down.ProblemID)
	assert.Equal(t, "No IP packet received for 15.0 s", down.Annotations["summary"])
	assert.NotEqual(t, problem.Fingerprint, down.Fingerprint)
	up := parse(t, `{"NOTIFY_HOSTNAME":"db-1","NOTIFY_HOSTSTATE":"UP","NOTIFY_SERVICEDESC":"$SERVICEDESC$","problem_id":0}`)[0]
	assert.Equal(t, down.Fingerprint, up.Fingerprint)
	assert.True(t, up.Resolved)
	assert.Empty(t, up.ProblemID)
}

func TestCheckmkStatesComeInAnyForm(t *testing.T) {
	for _, c := range []struct {
		service  string
		states   []string
		name     string
		severity alert.Severity
	}{
		{"CPU", []string{"CRITICAL", "crit", "2"}, "CPU", alert.Critical},
		{"CPU", []string{"WARNING", "Warn", "1"}, "CPU", alert.Warning},
		{"CPU", []string{"UNKNOWN", "UNKN", "3"}, "CPU", alert.Warning},
		{"", []string{"DOWN", "down", "1"}, "Host down", alert.Critical},
		{"", []string{"UNREACHABLE", "UNREACH", "2"}, "Host unreachable", alert.Critical},
	} {
		for _, state := range c.states {
			a := parse(t, fmt.Sprintf(`{"Hostname":"h","service_description":%q,"service_state":%[2]q,"host_state":%[2]q}`, c.service, state))[0]
			assert.Equal(t, []any{c.name, c.severity, c.states[0], false}, []any{a.Name, a.Severity, a.Labels["state"], a.Resolved}, state)
		}
	}
}

func TestOnlyCheckmkProblemsAndRecoveriesCount(t *testing.T) {
	for kind, ignored := range map[string]bool{
		"PROBLEM": false, "problem": false, "RECOVERY": false, "": false, "A NEW TYPE": false,
		"ACKNOWLEDGEMENT (CRITICAL)": true, "FLAPPINGSTART": true, "flappingstop": true, "DOWNTIMESTART": true,
		"DOWNTIMEEND": true, "DOWNTIMECANCELLED": true, "CUSTOM": true, "ALERTHANDLER (OK)": true,
	} {
		assert.Equal(t, ignored, parse(t, `{"hostname":"h","host_state":"DOWN","notification_type":"`+kind+`"}`)[0].Ignored, kind)
	}
}

func TestCheckmkNeedsAHostname(t *testing.T) {
	for _, body := range []string{`{"hostname":null}`, `[]`, `{"alerts":[]}`} {
		_, err := source.Checkmk([]byte(body))
		assert.ErrorContains(t, err, `"hostname"`)
	}
	_, err := source.Any([]byte(`{"notification_type":"PROBLEM"}`))
	assert.ErrorContains(t, err, `"hostname"`)
}
