package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// summary is an incident as a list shows it.
type summary struct {
	ID       int64               `json:"id"`
	Name     string              `json:"name"`
	Scope    string              `json:"scope,omitempty"`
	Subject  string              `json:"subject"`
	Severity alert.Severity      `json:"severity"`
	Status   string              `json:"status"` // firing, resolved or expired
	State    store.State         `json:"state"`
	Delivery store.DeliveryState `json:"delivery,omitempty"`
	Opened   time.Time           `json:"opened_at"`
	Seen     time.Time           `json:"seen_at"`
	Members  int                 `json:"members"`
	Firing   int                 `json:"firing"`
	Told     int                 `json:"told"`
	Omitted  int                 `json:"omitted,omitempty"`
	Cause    string              `json:"cause,omitempty"`
	Analyst  incident.Analyst    `json:"analyst,omitempty"`
}

func summarise(s *store.Summary) summary {
	out := summary{
		ID: s.ID, Name: s.Name, Scope: s.Scope, Subject: s.Subject, Severity: s.Severity, Status: "firing",
		State: s.State, Delivery: s.Delivery, Opened: s.Opened, Seen: s.Seen,
		Members: s.Members, Firing: s.Firing(), Told: named(&s.Incident), Omitted: s.Omitted,
	}
	if s.Firing() == 0 {
		out.Status = "resolved"
	} else if s.Expired(time.Now()) {
		out.Status = "expired"
	}
	if s.Analysis != nil {
		out.Cause, out.Analyst = s.Analysis.Cause, s.Analysis.Analyst
	}
	return out
}

// named counts the members that a notification has named. Those of a skipped
// incident are first named when their resolves are.
func named(i *store.Incident) int {
	if i.State == store.Skipped {
		return min(i.Told, i.ResolvedTold)
	}
	return i.Told
}

type listing struct {
	Incidents []summary `json:"incidents"`
	Next      int64     `json:"next,omitempty"`
	// Firing is set if the list has no resolved or expired incidents.
	Firing bool `json:"-"`
}

func list(found store.Listing) listing {
	out := listing{Incidents: make([]summary, len(found.Incidents)), Next: found.Next}
	for n := range found.Incidents {
		out.Incidents[n] = summarise(&found.Incidents[n])
	}
	return out
}

func (d *Dashboard) incidents(r *http.Request) (any, error) {
	q, errSearch := search(r)
	firing, errFiring := flag(r, "firing")
	before, errBefore := number("before", r.FormValue("before"))
	if err := cmp.Or(errSearch, errFiring, errBefore); err != nil {
		return nil, err
	}
	if firing && q != "" {
		return nil, &problemError{http.StatusBadRequest, "A search covers all incidents: leave out either q or firing."}
	}
	found, err := d.cfg.Store.Browse(r.Context(), store.Filter{Search: q, Firing: firing, Before: before, Limit: pageSize})
	out := list(found)
	out.Firing = firing
	return out, err
}

// dossier is an incident as its own page shows it.
type dossier struct {
	summary
	Verdict       verdict              `json:"verdict"`
	Analyses      []store.Finding      `json:"analyses,omitempty"`
	Decisions     []store.Ruling       `json:"decisions,omitempty"`
	Notifications []store.Notification `json:"notifications,omitempty"`
	Abridged      bool                 `json:"abridged,omitempty"`
	JobDue        time.Time            `json:"analysis_due_at,omitzero"`
	Digests       []store.Wait         `json:"digests,omitempty"`
	Alerts        []store.Member       `json:"alerts,omitempty"`
	Next          int64                `json:"next,omitempty"`
}

func (d *Dashboard) incident(r *http.Request) (any, error) {
	id, errID := number("An incident's ID", r.PathValue("id"))
	q, errSearch := search(r)
	after, errAfter := number("after", r.FormValue("after"))
	if err := cmp.Or(errID, errSearch, errAfter); err != nil {
		return nil, err
	}
	found, err := d.cfg.Store.Dossier(r.Context(), id, store.MemberFilter{Search: q, After: after, Limit: pageSize / 2})
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, &problemError{http.StatusNotFound, fmt.Sprintf("There is no incident %d. Finished ones are deleted after RETENTION.", id)}
	}
	return &dossier{
		summary: summarise(&found.Summary), Verdict: judge(found),
		Analyses: found.Analyses, Decisions: found.Decisions, Notifications: found.Notifications, Abridged: found.Abridged,
		JobDue: found.JobDue, Digests: found.Digests, Alerts: found.Page, Next: found.Next,
	}, nil
}

// moment is one entry of a timeline: a notification, or else a sentence.
type moment struct {
	At           time.Time
	Text         string
	Notification *store.Notification
}

// Timeline lists what happened, the oldest first. What shares a transaction
// shares a time, and is put in the order of cause and effect.
func (d *dossier) Timeline() []moment {
	moments := []moment{{At: d.Opened, Text: "The first alert arrived."}}
	for _, r := range slices.Backward(d.Decisions) {
		moments = append(moments, moment{At: r.At, Text: r.Reason})
	}
	for _, n := range slices.Backward(d.Notifications) {
		moments = append(moments, moment{At: n.Created, Notification: &n})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.At.Compare(b.At) })
	return moments
}
