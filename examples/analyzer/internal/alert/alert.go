// Package alert defines the one form that alerts from every source take.
package alert

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater/breakwater/cooldown"
)

// Source names the monitoring system that sent an alert.
type Source string

// The sources.
const (
	Alertmanager Source = "alertmanager"
	Grafana      Source = "grafana"
	Checkmk      Source = "checkmk"
)

// Alert is one firing or resolved alert. Its strings are valid UTF-8 without
// NUL bytes, and the label names that this package reads are in lower case.
type Alert struct {
	Source      Source   `json:"source"`
	Fingerprint string   `json:"fingerprint"` // the source's own, or derived from the labels
	Name        string   `json:"name"`
	Severity    Severity `json:"severity"`
	Resolved    bool     `json:"resolved,omitzero"`

	// StartsAt is in UTC, and zero if the source does not say. Such an undated
	// alert is matched to a firing episode by its fingerprint and ProblemID.
	StartsAt  time.Time `json:"starts_at,omitzero"`
	ProblemID string    `json:"problem_id,omitempty"`

	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`

	// GeneratorURL is the source's link to the rule. It is never requested.
	GeneratorURL string `json:"generator_url,omitempty"`

	// Omitted counts the alerts that the source cut from this alert's group.
	Omitted int `json:"omitted,omitzero"`
	// Test marks a press of a source's test button, which is never a repeat.
	Test bool `json:"test,omitzero"`
	// Ignored marks an alert that is dropped by rule, such as Watchdog.
	Ignored bool `json:"ignored,omitzero"`
}

// Key identifies an alert across its episodes. Severity is part of it, so that
// a warning never masks a critical.
func (a *Alert) Key() string {
	return key(string(a.Source), a.Fingerprint, string(a.Severity))
}

// Episode identifies one firing of a dated alert.
func (a *Alert) Episode() string {
	return strconv.FormatInt(a.StartsAt.UnixMilli(), 36) + " " + a.Key()
}

// Group identifies the alerts that make one incident.
func (a *Alert) Group() string {
	if a.Source == Checkmk {
		return key(string(a.Severity), string(Checkmk), a.Labels["host"], a.Labels["service"])
	}
	return key(string(a.Severity), "rule", a.Name, a.Labels["namespace"], a.Labels["cluster"])
}

// key joins parts into a key that is short enough for any index.
func key(parts ...string) string {
	joined := cooldown.Key(parts...)
	if len(joined) <= 256 {
		return joined
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(joined)))
}

// Scope says where the alert's group is, as in "prod/shop". It may be empty.
func (a *Alert) Scope() string {
	if a.Source == Checkmk {
		return a.Labels["host"]
	}
	return strings.Trim(a.Labels["cluster"]+"/"+a.Labels["namespace"], "/")
}

// Subject says what the alert is about, in a way that tells it from the other
// members of its group: a pod, a node or an instance, or else its fingerprint.
func (a *Alert) Subject() string {
	if _, pod := a.Pod(); pod != "" {
		return pod
	}
	for _, name := range [...]string{
		"persistentvolumeclaim", "deployment", "statefulset", "daemonset", "job_name",
		"node", "host", "instance", "service", "job",
	} {
		if value := a.Labels[name]; value != "" {
			if part := cmp.Or(a.Labels["mountpoint"], a.Labels["device"]); part != "" {
				return value + " " + part
			}
			return value
		}
	}
	return a.Fingerprint
}

// Runbook returns the link to the alert's runbook, if it has one.
func (a *Alert) Runbook() string {
	return cmp.Or(a.Annotations["runbook_url"], a.Annotations["runbook"])
}
