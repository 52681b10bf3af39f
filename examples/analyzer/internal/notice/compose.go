package notice

import (
	"cmp"
	"crypto/rand"
	"slices"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// Analysis tells people of one incident.
func Analysis(report incident.Report) Notification {
	s := sectionOf(report)
	n := compose(rand.Text(), KindAnalysis, []section{s})
	n.Title, n.Link = s.title(), s.Link
	if report.Update {
		n.Title = "Update: " + n.Title
	}
	return n
}

// Digest tells people of incidents that were held back to go out together. The
// link leads to a list of incidents, and may be empty.
func Digest(why incident.Digest, reports []incident.Report, link string) Notification {
	sections := make([]section, len(reports))
	for i, report := range reports {
		sections[i] = sectionOf(report)
	}
	kind := KindDigest
	var heading, reason string
	switch why {
	case incident.StormDigest:
		heading, reason = "Alert storm", "Batched during an alert storm."
	case incident.BreakerDigest:
		heading, reason = "Models unavailable", "No model could be asked. What still fires is analysed again when one is back."
	case incident.ReplayDigest:
		heading, reason = "Analysed again", "Analysed again after a model outage."
	case incident.SuppressedDigest:
		heading, reason = "More alerts", "These alerts joined incidents that were already reported."
	case incident.ResolvedDigest:
		kind, heading = KindResolved, resolvedHeading(sections)
	}
	n := compose(rand.Text(), kind, sections)
	n.head(heading, reason, line(link))
	return n
}

// Test is the message that shows that a channel works.
func Test() Notification {
	n := compose(rand.Text(), KindHealth, nil)
	n.Title = "Test from the alert analyzer"
	n.Notes = []string{"This channel works. Analyses of your alerts will arrive here."}
	return n
}

func resolvedHeading(sections []section) string {
	if slices.ContainsFunc(sections, func(s section) bool { return !s.over() }) {
		return "Partly resolved"
	}
	return "Resolved"
}

// head gives a digest its title, reason and link.
func (n *Notification) head(heading, reason, link string) {
	n.Reason, n.Link = reason, link
	sections := n.sections()
	if len(sections) == 1 {
		n.Title, n.Link = heading+": "+sections[0].title(), cmp.Or(sections[0].Link, link)
		return
	}
	n.Title = heading + ": " + total(sections)
}

// compose puts the most urgent section first. Outside a notice of resolves, an
// incident that is over is less urgent than any that fires.
func compose(id string, kind Kind, sections []section) Notification {
	urgency := func(s *section) int {
		if s.over() && kind != KindResolved {
			return s.Severity.Rank() - len(alert.Severities())
		}
		return s.Severity.Rank()
	}
	slices.SortStableFunc(sections, func(a, b section) int {
		return cmp.Or(cmp.Compare(urgency(&b), urgency(&a)), cmp.Compare(len(b.alerts), len(a.alerts)))
	})
	n := Notification{ID: id, Kind: kind, Severity: alert.Info, Alerts: []Alert{}}
	for i, s := range sections {
		if i == 0 {
			n.Severity = s.Severity
		}
		if len(sections) > 1 {
			s.Evidence, s.Caveats = nil, nil // Only the incident's page has room for them.
		}
		n.Incidents = append(n.Incidents, s.Incident)
		for _, a := range s.alerts {
			a.Incident = i
			n.Alerts = append(n.Alerts, a)
		}
	}
	return n
}

func sectionOf(r incident.Report) section {
	s := section{Incident: Incident{
		Name: line(r.Name), Scope: line(r.Scope), Severity: r.Severity, Opened: r.Opened.UTC(), Link: line(r.Link), Omitted: r.Omitted,
	}}
	if a := r.Analysis; a != nil {
		s.Analyst, s.Model, s.Runbook = a.Analyst, line(a.Model), line(a.Runbook)
		s.Cause, s.NextStep = line(a.Cause), paragraph(a.NextStep)
		s.Evidence, s.Caveats = paragraphs(a.Evidence), paragraphs(a.Caveats)
	}
	for _, m := range r.Alerts {
		s.alerts = append(s.alerts, Alert{
			Fingerprint: m.Fingerprint, Name: s.Name, Subject: line(cmp.Or(m.Subject, m.Fingerprint)),
			Severity: r.Severity, Analyst: s.Analyst, Resolved: m.Resolved, Flapping: m.Flapping,
		})
	}
	s.Members, s.Firing = max(r.Members, len(s.alerts)), r.Firing
	if r.Members == 0 {
		s.Firing = len(s.alerts) - s.resolved()
	}
	return s
}

func (s *section) resolved() (n int) {
	for i := range s.alerts {
		if s.alerts[i].Resolved {
			n++
		}
	}
	return n
}
