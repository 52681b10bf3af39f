package notice

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// Merge makes one digest of a backlog, which is given oldest first. Each alert
// and each incident appears once, in its latest state. The same backlog always
// gets the same ID, and a backlog of one is returned as it is.
func Merge(backlog []Notification, link string) Notification {
	if len(backlog) == 1 {
		return backlog[0]
	}
	var ids, notes []string
	kind, heading := KindResolved, "Catching up"
	for _, n := range backlog {
		ids, notes = append(ids, n.ID), append(notes, n.Notes...)
		if n.Kind != KindResolved {
			kind = KindDigest
		}
	}
	sections := latest(backlog)
	if kind == KindResolved {
		heading = resolvedHeading(sections)
	}
	sum := sha256.Sum256([]byte(strings.Join(ids, " ")))
	n := compose(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:16]), kind, sections)
	n.Merged, n.Notes = ids, notes
	n.head(heading, fmt.Sprintf("Merged from %s that were waiting for this channel.", count(len(ids), "notification")), line(link))
	return n
}

func latest(backlog []Notification) []section {
	type incidentKey struct {
		name, scope, link string
		severity          alert.Severity
		opened            time.Time
	}
	type alertKey struct {
		section              int
		fingerprint, subject string
	}
	var merged []section
	incidents, alerts := map[incidentKey]int{}, map[alertKey]int{}
	for _, n := range backlog {
		for _, s := range n.sections() {
			key := incidentKey{s.Name, s.Scope, s.Link, s.Severity, s.Opened.UTC()}
			at, known := incidents[key]
			if !known {
				at, incidents[key] = len(merged), len(merged)
				merged = append(merged, section{})
			}
			into := &merged[at]
			into.update(s.Incident)
			for _, a := range s.alerts {
				key := alertKey{at, a.Fingerprint, a.Subject}
				if i, known := alerts[key]; known {
					a.Flapping = a.Flapping || into.alerts[i].Flapping
					a.Analyst = cmp.Or(a.Analyst, into.alerts[i].Analyst)
					into.alerts[i] = a
					continue
				}
				alerts[key] = len(into.alerts)
				into.alerts = append(into.alerts, a)
			}
		}
	}
	return merged
}

// update takes newer's counts, and its analysis unless that adds nothing: a
// digest repeats an analysis without its evidence.
func (s *section) update(newer Incident) {
	repeat := newer.Analyst == "" || newer.Cause == s.Cause && len(newer.Evidence) == 0
	if s.Analyst == "" || !repeat {
		s.Incident = newer
	}
	s.Members, s.Firing, s.Omitted = newer.Members, newer.Firing, newer.Omitted
}
