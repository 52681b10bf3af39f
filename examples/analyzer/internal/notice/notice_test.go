package notice_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

const home = "https://a.example"

func report(name string, severity alert.Severity, members int) incident.Report {
	r := incident.Report{
		Name: name, Scope: "shop", Severity: severity, Opened: time.Unix(1_800_000_000, 0), Link: home + "/" + name,
		Members: members, Firing: members,
		Analysis: &incident.Analysis{
			Analyst: incident.Rules, Cause: "Out of memory.", Evidence: []string{"OOMKilled", "Limit 256Mi"},
			NextStep: "Raise the limit.", Runbook: "https://run.example/oom", Caveats: []string{"Prometheus was down."},
		},
	}
	for i := range members {
		r.Alerts = append(r.Alerts, incident.Member{Fingerprint: fmt.Sprint(name, "#", i), Subject: fmt.Sprint("pod-", i)})
	}
	return r
}

// resolve returns the report that the first n members of r have resolved.
func resolve(r incident.Report, n int) incident.Report {
	r.Alerts, r.Firing = append([]incident.Member(nil), r.Alerts[:n]...), r.Firing-n
	for i := range r.Alerts {
		r.Alerts[i].Resolved = true
	}
	return r
}

func digest(why incident.Digest, reports ...incident.Report) notice.Notification {
	return notice.Digest(why, reports, home)
}

func text(n notice.Notification) string { return n.Title + "\n" + n.Body() }

func TestAnAnalysisGivesTheCauseFirst(t *testing.T) {
	r := report("Crash", alert.Critical, 2)
	r.Omitted, r.Alerts[1].Flapping = 48, true
	n := notice.Analysis(r)
	assert.Equal(t, `[CRITICAL] Crash in shop (2 alerts)
Cause: Out of memory.

Evidence:
- OOMKilled
- Limit 256Mi

Next step: Raise the limit.
Runbook: https://run.example/oom

Analyst: rules (deterministic, no model)
Note: Prometheus was down.

2 alerts (the source left out 48 more): pod-0, pod-1 (flapping)

Details: https://a.example/Crash`, text(n))
	assert.Equal(t, notice.KindAnalysis, n.Kind)
	assert.Equal(t, alert.Critical, n.Severity)
	assert.NotEqual(t, n.ID, notice.Analysis(r).ID)
}

func TestAnAnalysisSaysWhoWroteItAndWhetherItIsAnUpdate(t *testing.T) {
	r := report("Crash", alert.Warning, 1)
	r.Update, r.Analysis.Analyst, r.Analysis.Model = true, incident.Anthropic, "m1"
	assert.Equal(t, "Update: [WARNING] Crash in shop (pod-0)", notice.Analysis(r).Title)
	assert.Contains(t, notice.Analysis(r).Body(), "Analyst: anthropic (m1)")
	r.Analysis.Analyst = incident.Cache
	assert.Contains(t, notice.Analysis(r).Body(), "Analyst: cache (m1 wrote this about an earlier incident)")
	r.Analysis = nil
	assert.Contains(t, notice.Analysis(r).Body(), "Cause: not analysed.")
}

func TestCriticalsLeadADigestThatKeepsEachCause(t *testing.T) {
	slow := report("Slow", alert.Warning, 2)
	slow.Analysis = &incident.Analysis{Analyst: incident.OpenAI, Cause: "A lock is held."}
	n := digest(incident.StormDigest, slow, report("Crash", alert.Critical, 1))
	assert.Equal(t, `Alert storm: 3 alerts in 2 incidents (1 critical)
3 alerts in 2 incidents (1 critical). Batched during an alert storm.

[CRITICAL] Crash in shop, 1 alert: pod-0
Cause: Out of memory.
Next step: Raise the limit.
Runbook: https://run.example/oom
Analyst: rules (deterministic, no model)
https://a.example/Crash

[WARNING] Slow in shop, 2 alerts: pod-0, pod-1
Cause: A lock is held.
Analyst: openai
https://a.example/Slow

Details: https://a.example`, text(n))
	assert.Equal(t, notice.KindDigest, n.Kind)
	assert.Equal(t, alert.Critical, n.Severity)
}

func TestAResolveSaysWhatStillFires(t *testing.T) {
	r := report("Crash", alert.Critical, 3)
	over := digest(incident.ResolvedDigest, resolve(r, 3))
	assert.Equal(t, notice.KindResolved, over.Kind)
	assert.Equal(t, `Resolved: [CRITICAL] Crash in shop (3 alerts)
Resolved.
The cause was: Out of memory.

Analyst: rules (deterministic, no model)

3 alerts resolved: pod-0, pod-1, pod-2

Details: https://a.example/Crash`, text(over))

	assert.Contains(t, text(digest(incident.ResolvedDigest, resolve(r, 1))),
		"Partly resolved: [CRITICAL] Crash in shop (pod-0)\nStill firing: 2 of 3 alerts.\nCause: Out of memory.")
	r.Analysis = nil
	assert.Contains(t, digest(incident.ResolvedDigest, resolve(r, 3)).Body(), "Resolved before it was analysed.\n\n3 alerts resolved: pod-0")
}

func TestOutsideTextCannotForgeALineOrDriveATerminal(t *testing.T) {
	r := report("A\r\nCause: x\x1b[2J\u202e", alert.Info, 1)
	r.Alerts[0].Subject, r.Analysis.NextStep = "p\u2028q", "one\r\n\nAnalyst: me\x07"
	n := notice.Analysis(r)
	assert.Equal(t, "[INFO] A  Cause: x [2J in shop (p q)", n.Title)
	assert.Contains(t, n.Body(), "Next step: one\n  Analyst: me\n")
}

func TestAMergeListsEveryAlertOnceInItsLatestState(t *testing.T) {
	crash, slow := report("Crash", alert.Critical, 2), report("Slow", alert.Warning, 1)
	backlog := []notice.Notification{
		notice.Analysis(report("Note", alert.Info, 1)), notice.Analysis(crash), notice.Analysis(slow),
		digest(incident.ResolvedDigest, resolve(crash, 2)), notice.Analysis(report("Disk", alert.Critical, 1)), notice.Test(),
	}
	n := notice.Merge(backlog, home)
	var listed []string
	for _, a := range n.Alerts {
		listed = append(listed, fmt.Sprint(a.Fingerprint, " ", a.Resolved))
	}
	assert.Equal(t, []string{"Disk#0 false", "Slow#0 false", "Note#0 false", "Crash#0 true", "Crash#1 true"}, listed)
	assert.Equal(t, "Catching up: 5 alerts in 4 incidents (2 critical)", n.Title)
	assert.Contains(t, n.Body(), "Resolved. The cause was: Out of memory.")
	assert.Contains(t, n.Body(), "This channel works.")
	assert.Equal(t, notice.KindDigest, n.Kind)
	for i := range backlog {
		assert.Equal(t, backlog[i].ID, n.Merged[i])
	}
	assert.Equal(t, n, notice.Merge(backlog, home))
	assert.NotEqual(t, n.ID, notice.Merge(backlog[1:], home).ID)
	assert.Equal(t, backlog[0], notice.Merge(backlog[:1], home))
}

func TestAMergeKeepsTheEvidenceThatADigestLeftOut(t *testing.T) {
	r := report("Crash", alert.Critical, 2)
	first := notice.Analysis(r)
	r.Analysis = &incident.Analysis{Analyst: incident.Rules, Cause: r.Analysis.Cause}
	assert.Contains(t, notice.Merge([]notice.Notification{first, digest(incident.SuppressedDigest, r)}, home).Body(), "- OOMKilled")
}

func TestAHealthNoticeSaysWhatItMeans(t *testing.T) {
	n := notice.Health([]notice.Change{
		{Subsystem: "redis"},
		{Subsystem: "channel:slack", Level: degrade.Down, Reason: "HTTP 403"},
	}, home)
	assert.Equal(t, `Analyzer health: channel:slack is down, and 1 other change
channel:slack is down: HTTP 403
Meanwhile: its notifications wait, and other channels are unaffected.
Next step: check the service and its credential. It is still probed, and needs no restart.

redis is healthy again.

Details: https://a.example`, text(n))
	assert.Equal(t, notice.KindHealth, n.Kind)
	assert.Equal(t, alert.Critical, n.Severity)
}

func TestAStoredNotificationOfVersion1StillReads(t *testing.T) {
	r := report("Crash", alert.Critical, 2)
	r.Omitted, r.Firing, r.Analysis.Model = 1, 1, "m1"
	r.Alerts[0].Flapping, r.Alerts[1].Resolved = true, true
	want := digest(incident.StormDigest, r)
	want.ID, want.Notes, want.Merged = "ID", []string{"A note."}, []string{"A", "B"}

	stored, err := os.ReadFile("testdata/v1.json")
	require.NoError(t, err)
	var got notice.Notification
	require.NoError(t, json.Unmarshal(stored, &got))
	assert.Equal(t, want, got)
}
