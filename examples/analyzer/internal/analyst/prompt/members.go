package prompt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

const (
	maxSummary   = 6 << 10  // for the labels, and again for the annotations
	maxDetailed  = 12 << 10 // members with their labels; past it, names alone
	maxNames     = 32 << 10
	commonValues = 5
)

// alerts says once what the members share, tallies what differs over all of
// them, and then lists them.
func alerts(r *secret.Redactor, c incident.Case) string {
	var b strings.Builder
	first := &c.Alerts[0]
	fmt.Fprintf(&b, "Alert: %s\nSeverity: %s\nSource: %s\nFiring: %d\n",
		Line(r, first.Name, 200), first.Severity, first.Source, max(c.Firing, len(c.Alerts)))

	var starts []time.Time
	omitted := 0
	for i := range c.Alerts {
		omitted = max(omitted, c.Alerts[i].Omitted)
		if at := c.Alerts[i].StartsAt; !at.IsZero() {
			starts = append(starts, at)
		}
	}
	if unseen := max(c.Firing-len(c.Alerts), 0) + omitted; unseen > 0 {
		fmt.Fprintf(&b, "Not in view: %d members\n", unseen)
	}
	if len(starts) > 0 {
		fmt.Fprintf(&b, "First started: %s\nLast started: %s\n",
			stamp(slices.MinFunc(starts, time.Time.Compare)), stamp(slices.MaxFunc(starts, time.Time.Compare)))
	}

	labels, differing := summarise(r, c.Alerts, 200, func(a *alert.Alert) map[string]string { return a.Labels })
	annotations, _ := summarise(r, c.Alerts, 2000, func(a *alert.Alert) map[string]string { return a.Annotations })
	fmt.Fprintf(&b, "Labels:\n%s\nAnnotations:\n%s\n", labels, annotations)
	if len(c.Alerts) > 1 {
		b.WriteString("Members:\n" + cmp.Or(detailed(r, c.Alerts, differing), names(r, c.Alerts)))
	}
	return b.String()
}

// summarise writes a line for each key, and returns the keys whose values differ.
func summarise(r *secret.Redactor, members []alert.Alert, width int, of func(*alert.Alert) map[string]string) (text string, differing []string) {
	tallies := map[string]map[string]int{}
	for i := range members {
		for key, value := range of(&members[i]) {
			if tallies[key] == nil {
				tallies[key] = map[string]int{}
			}
			tallies[key][value]++
		}
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(tallies)) {
		tally := tallies[key]
		values := slices.SortedFunc(maps.Keys(tally), func(a, b string) int { return cmp.Or(tally[b]-tally[a], cmp.Compare(a, b)) })
		if tally[values[0]] == len(members) {
			lines = append(lines, "  "+Line(r, key+": "+values[0], width))
			continue
		}
		differing = append(differing, key)
		line := fmt.Sprintf("  %s differs (%d values):", Line(r, key, 100), len(values))
		for _, value := range values[:min(len(values), commonValues)] {
			line += fmt.Sprintf(" %q on %d;", Line(r, value, max(width/commonValues, 100)), tally[value])
		}
		lines = append(lines, line)
	}
	return cut(strings.Join(lines, "\n"), maxSummary), differing
}

// detailed lists each member with the labels that set it apart, or returns ""
// if that takes too much room.
func detailed(r *secret.Redactor, members []alert.Alert, keys []string) string {
	var b strings.Builder
	for i := range members {
		b.WriteString("-")
		for _, key := range keys {
			if value, ok := members[i].Labels[key]; ok {
				b.WriteString(" " + Line(r, key+"="+value, 200))
			}
		}
		if b.WriteString("\n"); b.Len() > maxDetailed {
			return ""
		}
	}
	return b.String()
}

// names lists every member. Long names lose their beginning, since the members
// of a group mostly differ at the end.
func names(r *secret.Redactor, members []alert.Alert) string {
	width := max(maxNames/len(members)-len("…\n"), 1)
	var b strings.Builder
	for i := range members {
		name := Line(r, members[i].Subject(), 400)
		if len(name) > width {
			name = "…" + strings.ToValidUTF8(name[len(name)-width:], "")
		}
		b.WriteString(name + "\n")
	}
	return b.String()
}
