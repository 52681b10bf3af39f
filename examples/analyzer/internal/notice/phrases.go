package notice

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// titleWidth caps each name in a title, so that none crowds out the rest.
const titleWidth = 64

// title names the incident and says how much of it is covered.
func (s *section) title() string {
	title := s.heading(titleWidth)
	if len(s.alerts) != 1 {
		return title + " (" + count(len(s.alerts), "alert") + ")"
	}
	if a := s.alerts[0]; a.Subject != a.Fingerprint && a.Subject != s.Scope {
		return title + " (" + shorten(a.Subject, titleWidth) + ")"
	}
	return title
}

func (s *section) heading(width int) string {
	heading := "[" + strings.ToUpper(string(s.Severity)) + "] " + shorten(s.Name, width)
	if s.Scope != "" {
		heading += " in " + shorten(s.Scope, width)
	}
	return heading
}

// total counts all that sections cover, exactly.
func total(sections []section) string {
	var alerts, critical int
	for i := range sections {
		alerts += len(sections[i].alerts)
		if sections[i].Severity == alert.Critical {
			critical++
		}
	}
	text := count(alerts, "alert") + " in " + count(len(sections), "incident")
	if critical > 0 {
		text += fmt.Sprintf(" (%d critical)", critical)
	}
	return text
}

// state says how much of the incident still fires, unless that is plain from
// the alerts that are covered.
func (s *section) state() string {
	switch {
	case s.over() && s.Analyst == "":
		return "Resolved before it was analysed."
	case s.over():
		return "Resolved."
	case s.Firing < s.Members:
		return fmt.Sprintf("Still firing: %d of %s.", s.Firing, count(s.Members, "alert"))
	case s.Firing > len(s.alerts):
		return "Now firing: " + count(s.Firing, "alert") + " in all."
	}
	return ""
}

func (s *section) cause(width int) string {
	switch {
	case s.over() && s.Cause == "":
		return ""
	case s.over():
		return "The cause was: " + shorten(s.Cause, width)
	}
	return "Cause: " + shorten(cmp.Or(s.Cause, "not analysed."), width)
}

func (s *section) nextStep(width int) string {
	if s.over() {
		return ""
	}
	return labelled("Next step: ", shorten(s.NextStep, width))
}

func (s *section) analyst(width int) string {
	model := shorten(s.Model, width)
	switch {
	case s.Analyst == incident.Rules:
		return "rules (deterministic, no model)"
	case s.Analyst == incident.Cache:
		return "cache (" + cmp.Or(model, "a model") + " wrote this about an earlier incident)"
	case s.Analyst != "" && model != "":
		return string(s.Analyst) + " (" + model + ")"
	}
	return string(s.Analyst)
}

// members gives the exact number of alerts, and names the first few.
func (s *section) members(shown, width int) string {
	var b strings.Builder
	b.WriteString(count(len(s.alerts), "alert"))
	resolved := s.resolved()
	mixed := 0 < resolved && resolved < len(s.alerts)
	if resolved > 0 && !mixed {
		b.WriteString(" resolved")
	}
	if s.Omitted > 0 {
		fmt.Fprintf(&b, " (the source left out %d more)", s.Omitted)
	}
	separator := ": "
	for _, a := range first(s.alerts, shown) {
		b.WriteString(separator + shorten(a.Subject, width))
		if a.Flapping {
			b.WriteString(" (flapping)")
		}
		if a.Resolved && mixed {
			b.WriteString(" (resolved)")
		}
		separator = ", "
	}
	if 0 < shown && shown < len(s.alerts) {
		fmt.Fprintf(&b, " and %d more", len(s.alerts)-shown)
	}
	return b.String()
}

// rest sums up the incidents that there is no room for, and gives the first
// few of their distinct names.
func rest(sections []section, shown, width int) string {
	if len(sections) == 0 {
		return ""
	}
	var names []string
	seen := map[string]bool{}
	for i := 0; i < len(sections) && len(names) <= shown; i++ {
		if name := sections[i].Name; !seen[name] {
			seen[name], names = true, append(names, shorten(name, width))
		}
	}
	if len(names) > shown {
		names[shown] = ellipsis
	}
	if shown == 0 {
		return "Not shown: " + total(sections) + "."
	}
	return "Not shown: " + total(sections) + ": " + strings.Join(names, ", ")
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }
