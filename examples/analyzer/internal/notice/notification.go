// Package notice holds the words that people get: what a notification says, in
// which order, and what it gives up to fit a channel.
package notice

import (
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// Kind says what a notification is about.
type Kind string

// The kinds.
const (
	KindAnalysis Kind = "analysis"
	KindDigest   Kind = "digest"
	KindResolved Kind = "resolved"
	KindHealth   Kind = "health"
)

// Notification is one message, before it is fitted to a channel. Its JSON is a
// stored format. Its text has no control characters but line breaks.
type Notification struct {
	ID       string         `json:"id"`
	Kind     Kind           `json:"kind"`
	Title    string         `json:"title"`
	Severity alert.Severity `json:"severity"`
	Link     string         `json:"link,omitempty"`

	// Reason says why the incidents were held back to go out together.
	Reason string `json:"reason,omitempty"`
	// Incidents are in order of urgency.
	Incidents []Incident `json:"incidents,omitempty"`
	// Alerts lists every alert covered, however few a channel has room to show.
	Alerts []Alert `json:"alerts"`
	// Notes are about the analyzer itself, the most urgent first.
	Notes []string `json:"notes,omitempty"`
	// Merged lists the IDs of the notifications that this one stands for.
	Merged []string `json:"merged,omitempty"`
}

// Incident is what a notification says about one incident.
type Incident struct {
	Name     string         `json:"name"`
	Scope    string         `json:"scope,omitempty"`
	Severity alert.Severity `json:"severity"`
	Opened   time.Time      `json:"opened,omitzero"`
	Link     string         `json:"link,omitempty"`

	// Members and Firing count the whole incident, of which the notification
	// may cover a part. Omitted counts the alerts that the source cut.
	Members int `json:"members"`
	Firing  int `json:"firing"`
	Omitted int `json:"omitted,omitempty"`

	// Analyst is empty if the incident was not analysed.
	Analyst  incident.Analyst `json:"analyst,omitempty"`
	Model    string           `json:"model,omitempty"`
	Cause    string           `json:"cause,omitempty"`
	Evidence []string         `json:"evidence,omitempty"`
	NextStep string           `json:"next_step,omitempty"`
	Runbook  string           `json:"runbook,omitempty"`
	Caveats  []string         `json:"caveats,omitempty"`
}

func (i *Incident) over() bool { return i.Firing == 0 }

// Alert is one alert that a notification covers.
type Alert struct {
	Fingerprint string           `json:"fingerprint"` // the source's own
	Name        string           `json:"name"`
	Subject     string           `json:"subject"`
	Severity    alert.Severity   `json:"severity"`
	Analyst     incident.Analyst `json:"analyst,omitempty"`
	Resolved    bool             `json:"resolved,omitempty"`
	Flapping    bool             `json:"flapping,omitempty"`
	Incident    int              `json:"incident"` // an index into Notification.Incidents
}

// section is an incident with the alerts of it that are covered.
type section struct {
	Incident
	alerts []Alert
}

func (n Notification) sections() []section {
	sections := make([]section, len(n.Incidents))
	for i := range sections {
		sections[i].Incident = n.Incidents[i]
	}
	for _, a := range n.Alerts {
		sections[a.Incident].alerts = append(sections[a.Incident].alerts, a)
	}
	return sections
}
