package llm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// The most bytes that each part of the question may have.
const (
	maxShared   = 6 << 10
	maxMembers  = 12 << 10
	maxEvidence = 24 << 10
)

// untrusted marks text as data. No text can close the mark, since it has no "<".
func untrusted(source, text string) string {
	return fmt.Sprintf("<untrusted source=%q>\n%s\n</untrusted>\n", source, strings.ReplaceAll(strings.TrimSpace(text), "<", "&lt;"))
}

// question puts a case to a model.
func question(c *incident.Case, now time.Time) string {
	first := &c.Alerts[0]
	var b strings.Builder
	fmt.Fprintf(&b, "It is %s. Analyse this %s incident from %s. Alerts firing: %d.\n", stamp(now), first.Severity, first.Source, c.Firing)
	b.WriteString(untrusted("alerts", describeAlerts(c.Alerts)))

	var evidence strings.Builder
	for _, section := range c.Evidence.Sections() {
		fmt.Fprintf(&evidence, "%s:\n%s\n\n", section.Title, section.Text)
	}
	if evidence.Len() > 0 {
		b.WriteString(untrusted("evidence", clip(evidence.String(), maxEvidence)))
	}

	if h := c.History; !h.Previous.IsZero() {
		fmt.Fprintf(&b, "Earlier incidents of this alert: %d in the last day and %d in the last week, the latest at %s.\n", h.LastDay, h.LastWeek, stamp(h.Previous))
	}
	for _, earlier := range c.History.Analyses {
		b.WriteString(untrusted("analysis of "+stamp(earlier.At), earlier.Cause))
	}
	return b.String()
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// describeAlerts says once what the members share, then how the rest is spread,
// and then lists those that fit. So a large group stays in view at a small cost.
func describeAlerts(alerts []alert.Alert) string {
	spread := map[string]map[string]int{}
	start := alerts[0].StartsAt
	for _, a := range alerts {
		for name, value := range a.Labels {
			if spread[name] == nil {
				spread[name] = map[string]int{}
			}
			spread[name][value]++
		}
		if a.StartsAt.Before(start) {
			start = a.StartsAt
		}
	}
	first := &alerts[0]
	var shared, members strings.Builder
	fmt.Fprintf(&shared, "Name: %s\n", first.Name)
	if !start.IsZero() {
		fmt.Fprintf(&shared, "Firing since: %s\n", stamp(start))
	}
	var varying []string
	for _, name := range slices.Sorted(maps.Keys(spread)) {
		if value := first.Labels[name]; spread[name][value] == len(alerts) {
			fmt.Fprintf(&shared, "Label %s: %s\n", name, value)
			continue
		}
		varying = append(varying, name)
		counts := spread[name]
		commonest := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
		fmt.Fprintf(&shared, "Label %s has %d values. The commonest:", name, len(counts))
		for _, value := range commonest[:min(len(commonest), 5)] {
			fmt.Fprintf(&shared, " %q in %d;", value, counts[value])
		}
		shared.WriteByte('\n')
	}
	for _, name := range slices.Sorted(maps.Keys(first.Annotations)) {
		fmt.Fprintf(&shared, "Annotation %s of the first: %s\n", name, first.Annotations[name])
	}
	for n := 0; n < len(alerts) && len(varying) > 0 && members.Len() <= maxMembers; n++ {
		members.WriteString("Member:")
		for _, name := range varying {
			if value, ok := alerts[n].Labels[name]; ok {
				fmt.Fprintf(&members, " %s=%q", name, value)
			}
		}
		members.WriteByte('\n')
	}
	return clip(shared.String(), maxShared) + clip(members.String(), maxMembers)
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "… (cut)\n"
}
