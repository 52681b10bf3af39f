package notice

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// Change is news of one of the analyzer's own subsystems.
type Change struct {
	Subsystem string
	Level     degrade.Level
	// Reason says what went wrong. With Healthy, it is set only if people have
	// not heard of the failure.
	Reason string
	// Paused is set if an operator took the subsystem out of use.
	Paused bool
}

// Health tells people of at least one change, the worst first.
func Health(changes []Change, link string) Notification {
	changes = slices.SortedFunc(slices.Values(changes), func(a, b Change) int {
		return cmp.Or(b.Level.Compare(a.Level), strings.Compare(a.Subsystem, b.Subsystem))
	})
	n := compose(rand.Text(), KindHealth, nil)
	n.Link = line(link)
	for _, c := range changes {
		n.Notes = append(n.Notes, c.note())
		if c.severity().Compare(n.Severity) > 0 {
			n.Severity = c.severity()
		}
	}
	n.Title = "Analyzer health: " + changes[0].headline()
	if len(changes) > 1 {
		n.Title += ", and " + count(len(changes)-1, "other change")
	}
	return n
}

// Probe tries a failed channel that has nothing else to send. It arrives only
// if what it says is true.
func Probe(subsystem string) Notification {
	return Health([]Change{{Subsystem: subsystem, Level: degrade.Healthy}}, "")
}

func (c Change) severity() alert.Severity {
	switch {
	case c.Level == degrade.Healthy, c.Paused:
		return alert.Info
	case c.Level == degrade.Degraded:
		return alert.Warning
	}
	return alert.Critical
}

func (c Change) headline() string {
	state := strings.ToLower(c.Level.String())
	switch {
	case c.Paused:
		state = "paused"
	case c.Level == degrade.Healthy:
		state = "healthy again"
	}
	return line(c.Subsystem) + " is " + state
}

func (c Change) note() string {
	const reasonWidth = 300
	reason := shorten(line(c.Reason), reasonWidth)
	if c.Level == degrade.Healthy {
		return c.headline() + "." + labelled(" It had failed: ", reason)
	}
	nextStep := "nothing yet. It is probed, and comes back by itself."
	switch {
	case c.Paused:
		nextStep = "resume it on the health page when it is ready."
	case c.Level != degrade.Degraded:
		nextStep = "check the service and its credential. It is still probed, and needs no restart."
	}
	return join("\n", c.headline()+cmp.Or(labelled(": ", reason), "."), labelled("Meanwhile: ", effect(c.Subsystem)), "Next step: "+nextStep)
}

// effect says what people will notice while a subsystem is out.
func effect(subsystem string) string {
	switch family, member, _ := strings.Cut(subsystem, ":"); family {
	case "llm":
		if member != "" {
			return "analyses come from the next analyst in line."
		}
		return "alerts still arrive, with an earlier analysis or the rules analyst's."
	case "channel":
		return "its notifications wait, and other channels are unaffected."
	case "prometheus", "kubernetes":
		return "analyses go on without that evidence."
	case "prompt":
		return "the last good prompt is used."
	case "redis":
		return "each replica uses its own state, so a notification may come twice."
	case "database":
		return "new alerts are refused, and nothing is analysed. Rely on the pager."
	}
	return ""
}
