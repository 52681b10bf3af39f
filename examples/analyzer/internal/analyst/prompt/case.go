package prompt

import (
	"fmt"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Each part has a cap of its own, in bytes, so that none crowds out another.
const (
	maxAlerts   = 48 << 10
	maxEvidence = 24 << 10
	maxHistory  = 3 << 10
)

// Case writes the question about c, which must have an alert.
func Case(r *secret.Redactor, c incident.Case, now time.Time) string {
	parts := []string{
		fmt.Sprintf("Analyse this incident. The time is %s.", stamp(now)),
		Untrusted(r, "alerts", alerts(r, c), maxAlerts),
	}
	sections := c.Evidence.Sections()
	if len(sections) == 0 {
		parts = append(parts, "No evidence was gathered beyond the alerts.")
	}
	room := maxEvidence
	for i, section := range sections {
		// A section may take all but a small share for each of those after it.
		limit := room - (len(sections)-1-i)*maxEvidence/(2*len(sections))
		text := Clean(r, section.Title+"\n"+section.Text, limit)
		room -= len(text)
		parts = append(parts, Untrusted(r, "evidence", text, limit))
	}
	return strings.Join(append(parts, history(r, c.History)), "\n\n")
}

func history(r *secret.Redactor, h incident.History) string {
	if h.Previous.IsZero() && len(h.Analyses) == 0 {
		return "No earlier incident of this alert is on record."
	}
	var b strings.Builder
	fmt.Fprintf(&b, "Earlier incidents: %d in the last day, %d in the last week. The latest opened at %s.\n",
		h.LastDay, h.LastWeek, stamp(h.Previous))
	for _, a := range h.Analyses {
		fmt.Fprintf(&b, "Analysis of %s: %s Advice then: %s\n", stamp(a.At), Line(r, a.Cause, 500), Line(r, a.NextStep, 300))
	}
	return Untrusted(r, "history", b.String(), maxHistory)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
