package notice_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

func bytesUpTo(n int) notice.Limit {
	return notice.Limit{Max: n, Size: func(text string) int { return len(text) }}
}

func TestMembersGoBeforeEvidence(t *testing.T) {
	n := notice.Analysis(report("Crash", alert.Critical, 500))
	assert.Equal(t, n.Body(), n.Fit(bytesUpTo(len(n.Body()))))
	fitted := n.Fit(bytesUpTo(300))
	assert.Contains(t, fitted, "- Limit 256Mi")
	assert.Contains(t, fitted, "500 alerts: pod-0, pod-1, pod-2, pod-3, pod-4, pod-5, pod-6 and 493 more")
}

func TestAHugeDigestFitsWithAnExactTotal(t *testing.T) {
	var reports []incident.Report
	for i := range 9_999 {
		reports = append(reports, report(fmt.Sprint("Slow", i), alert.Warning, 2))
	}
	n := digest(incident.StormDigest, append(reports, report("Crash", alert.Critical, 2))...)
	assert.Len(t, n.Alerts, 20_000)
	assert.Equal(t, 20_000, strings.Count(n.Body(), "pod-"))

	fitted := n.Fit(bytesUpTo(3000))
	assert.InDelta(t, 2900, len(fitted), 100, "the room is used")
	assert.Contains(t, fitted, "20000 alerts in 10000 incidents (1 critical). Batched during an alert storm.\n\n"+
		"[CRITICAL] Crash in shop, 2 alerts: pod-0, pod-1\nCause: Out of memory.\nNext step: Raise the limit.")
	hidden := 10_000 - strings.Count(fitted, "Cause:")
	assert.Contains(t, fitted, fmt.Sprintf("Not shown: %d alerts in %d incidents: Slow", 2*hidden, hidden))
}

func FuzzFit(f *testing.F) {
	f.Add("满🔥<&", uint16(900), uint8(1), uint8(200), uint16(0))
	f.Add("&", uint16(5000), uint8(40), uint8(3), uint16(2000))
	f.Add("a\n\xff", uint16(3), uint8(255), uint8(255), uint16(100))
	f.Fuzz(func(t *testing.T, unit string, repeat uint16, incidents, members uint8, room uint16) {
		long := strings.Repeat(unit, min(int(repeat), 6000/(len(unit)+1)))
		var reports []incident.Report
		for range 1 + incidents%40 {
			r := report("N"+long, alert.Critical, 1+int(members))
			r.Scope, r.Link, r.Alerts[0].Subject = long, home+"/1", long
			r.Analysis = &incident.Analysis{
				Analyst: incident.Cache, Model: long, Cause: "because " + long, NextStep: "do this " + long, Runbook: long,
				Evidence: []string{long, long}, Caveats: []string{long},
			}
			reports = append(reports, r)
		}
		n := digest(incident.BreakerDigest, reports...)
		size := func(text string) int { return len(text) + 4*strings.Count(text, "&") }

		limit := notice.Limit{Max: 1200 + int(room%4000), Size: size}
		fitted := n.Fit(limit)
		require.LessOrEqual(t, size(fitted), limit.Max)
		require.True(t, utf8.ValidString(fitted))
		for _, essential := range []string{fmt.Sprint(len(n.Alerts), " alert"), "Cause: because", "Next step: do this", "Analyst: cache", "Details: " + home} {
			require.Contains(t, fitted, essential)
		}

		limit.Max = int(room % 300)
		for _, cut := range []string{n.Fit(limit), limit.Cut(n.Title)} {
			require.LessOrEqual(t, size(cut), limit.Max)
			require.True(t, utf8.ValidString(cut))
		}
	})
}
