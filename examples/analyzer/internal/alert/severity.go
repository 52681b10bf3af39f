package alert

import (
	"cmp"
	"strings"
)

// Severity says how urgent an alert is.
type Severity string

// The severities.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Severities lists the severities, the least urgent first.
func Severities() []Severity { return []Severity{Info, Warning, Critical} }

// ParseSeverity reads a severity label in any letter case. A missing or unknown
// one is a warning: worth an analysis, and not worth skipping a digest.
func ParseSeverity(label string) Severity {
	switch strings.ToLower(strings.TrimSpace(label)) {
	case "critical", "crit", "page", "high", "error", "err", "fatal", "emergency", "disaster", "major", "urgent",
		"p0", "p1", "sev0", "sev1":
		return Critical
	case "info", "information", "informational", "notice", "low", "none", "debug", "p4", "p5", "sev4", "sev5":
		return Info
	}
	return Warning
}

// Rank orders severities: 0 for info, 1 for warning and 2 for critical.
func (s Severity) Rank() int {
	switch s {
	case Critical:
		return 2
	case Warning:
		return 1
	default:
		return 0
	}
}

// Compare is positive if s is more urgent than other.
func (s Severity) Compare(other Severity) int { return cmp.Compare(s.Rank(), other.Rank()) }
