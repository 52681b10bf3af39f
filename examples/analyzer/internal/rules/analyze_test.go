package rules_test

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/rules"
	"github.com/breakwater/breakwater/internal/testserver"
)

var now = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

type labels = map[string]string

func one(name string, l labels, summary string) incident.Case {
	return incident.Case{Alerts: []alert.Alert{{Name: name, Labels: l, Annotations: labels{"summary": summary}}}}
}

// crowd is n alerts about pods, with the labels in common.
func crowd(n int, name string, common labels) incident.Case {
	var c incident.Case
	for i := range n {
		l := labels{"namespace": "shop", "pod": fmt.Sprint("web-", i)}
		maps.Copy(l, common)
		c.Alerts = append(c.Alerts, alert.Alert{Name: name, Labels: l})
	}
	return c
}

func checkmk(name, state, output string) incident.Case {
	c := one(name, labels{"host": "db-1", "address": "192.0.2.7", "state": state}, output)
	c.Alerts[0].Source = alert.Checkmk
	return c
}

// expect checks that each analysis's cause, evidence and next step, one to a line, have the text.
func expect(t *testing.T, cases map[string]incident.Case) {
	t.Helper()
	for want, c := range cases {
		analysis := rules.Analyze(c, now)
		assert.Contains(t, text(analysis), want)
		assert.NotEmpty(t, analysis.NextStep, want)
	}
}

func text(a incident.Analysis) string {
	return "CAUSE " + a.Cause + "\n" + strings.Join(a.Evidence, "\n") + "\nNEXT " + a.NextStep
}

func TestAlertsAloneGiveWhatTheyStateAndNoMore(t *testing.T) {
	test := one("TestAlert", nil, "")
	test.Alerts[0].Test = true
	grafana := one("High latency", labels{"instance": "api-1"}, "")
	grafana.Alerts[0].Annotations["values"] = "B=2.7, C=1"
	many := crowd(3, "Slow", labels{"image": "shop:v2"})
	many.Firing = 2000

	expect(t, map[string]incident.Case{
		"CAUSE According to the alert, pod web-0 ran out of memory (OOMKilled).":    crowd(1, "Terminated", labels{"reason": "oomkilled"}),
		"ran out of memory (OOMKilled). All 2 alerts report the same.":              crowd(2, "Container OOM Killed", nil),
		"cannot pull its image shop:v2.":                                            crowd(1, "Waiting", labels{"reason": "ErrImagePull", "image": "shop:v2"}),
		"keeps crashing (CrashLoopBackOff); the alert does not say why":             crowd(50, "KubePodCrashLooping", nil),
		"on node n1, which makes that node the first suspect. Its state was not":    crowd(50, "KubePodNotReady", labels{"node": "n1"}),
		"CAUSE Slow fires for web-0 and 1 other. No known cause fits":               crowd(2, "Slow", labels{"node": "n1"}),
		"All 3 alerts examined, of 2000, have image=shop:v2.":                       many,
		"CAUSE Target down: api-1 cannot be scraped.":                               one("InstanceDown", labels{"instance": "api-1"}, ""),
		"CAUSE The disk of db-1 /data is running out of space: 93% used.":           one("DiskAlmostFull", labels{"instance": "db-1", "mountpoint": "/data"}, "93% used"),
		"du -x --inodes -d 2 -- /data":                                              one("NodeFilesystemAlmostOutOfFiles", labels{"instance": "a", "mountpoint": "/data"}, ""),
		"CAUSE DiskReadLatency fires for":                                           one("DiskReadLatency", nil, "The queue is full"),
		"CAUSE A certificate of a is near or past its expiry: 3 days.":              one("TLSCertExpiring", labels{"instance": "a"}, "3 days"),
		"CAUSE This is a test alert":                                                test,
		"Values when it fired: B=2.7, C=1":                                          grafana,
		"CAUSE Grafana got no data for the rule Latency,":                           one("DatasourceNoData", labels{"rulename": "Latency"}, ""),
		"CAUSE Grafana could not run the query of the rule,":                        one("DatasourceError", nil, ""),
		"ping -c 3 -- 192.0.2.7":                                                    checkmk("Host down", "DOWN", "100% loss"),
		"CAUSE Checkmk cannot reach host db-1":                                      checkmk("Host unreachable", "UNREACHABLE", ""),
		"CAUSE Checkmk could not tell the state of Filesystem /var":                 checkmk("Filesystem /var", "UNKNOWN", "Item not found in used data"),
		"CAUSE The disk of db-1 is running out of space: Used: 95%, full in 3 h.":   checkmk("Filesystem /var", "CRITICAL", "Used: 95%, full in 3 h"),
		"CAUSE CPU load fires for db-1: 15 min load: 41. No known cause fits what ": checkmk("CPU load", "CRITICAL", "15 min load: 41"),
	})
}

func TestTheAnalysisCarriesHistoryRunbookAndGaps(t *testing.T) {
	c := one("Slow", nil, "")
	c.Alerts[0].Annotations["runbook_url"] = "https://runbooks.example/slow"
	c.Evidence.Gaps = []string{"Prometheus is down."}
	c.History = incident.History{
		LastDay: 2, LastWeek: 5, Previous: now.Add(-3 * time.Hour),
		Analyses: []incident.Analysis{{Cause: "A missing index.", At: now.Add(-72 * time.Hour)}},
	}
	assert.Equal(t, incident.Analysis{
		Analyst: incident.Rules, At: now, Runbook: "https://runbooks.example/slow", Caveats: c.Evidence.Gaps,
		Cause:    "Slow fires for the monitored system. No known cause fits what was seen.",
		NextStep: "Check what changed on the monitored system before the alert began: a deployment, a setting, the load.",
		Evidence: []string{
			"It has happened 5 times before in a week, 2 of them in the last day; the latest began 3 hours ago.",
			"A model's analysis 3 days ago said: A missing index.",
		},
	}, rules.Analyze(c, now))
}

func TestAShellReadsAQuotedLabelAsOneWord(t *testing.T) {
	shell := testserver.Find(t, "sh")
	for _, mount := range []string{"/my data", "/it's", `/"a"\`, "/$(echo b)", "/`echo c`; echo d", "/*", "~", "-h", "/données"} {
		next := rules.Analyze(one("DiskFull", labels{"instance": "a", "mountpoint": mount}, ""), now).NextStep
		_, word, found := strings.Cut(next, " -- ")
		require.True(t, found, next)
		output, err := exec.Command(shell, "-c", "printf '<%s>' "+word).Output()
		require.NoError(t, err)
		assert.Equal(t, "<"+mount+">", string(output))
	}
}

func TestAnyAlertsGetAShortAnalysisWhateverTheirOrder(t *testing.T) {
	value := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"OOMKilled", "CrashLoopBackOff", "n1", "DOWN", strings.Repeat("長", 2000)}))
	names := rapid.SampledFrom([]string{"pod", "namespace", "node", "reason", "instance", "mountpoint", "state", "image", "summary"})
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"DiskFull", "TargetDown", "CertExpiry", "KubePodCrashLooping", ""}).Draw(t, "name")
		var c incident.Case
		for i, l := range rapid.SliceOfN(rapid.MapOf(names, value), 1, 8).Draw(t, "labels") {
			c.Alerts = append(c.Alerts, alert.Alert{Name: name, Fingerprint: fmt.Sprint(i), Labels: l, Annotations: l})
		}
		analysis := rules.Analyze(c, now)
		assert.NotEmpty(t, analysis.NextStep)
		assert.NotContains(t, analysis.Cause+analysis.NextStep, "\n")
		assert.InDelta(t, 400, len([]rune(analysis.Cause)), 390)
		slices.Reverse(c.Alerts)
		assert.Equal(t, analysis, rules.Analyze(c, now))
	})
}
