package incident

import (
	"fmt"
	"strings"
)

// Evidence is what the configured sources showed. It is redacted, capped in
// size, stored as JSON, and untrusted.
type Evidence struct {
	// Query is the alert rule's expression, run against Prometheus.
	Query *Query `json:"query,omitempty"`
	// Placement covers the pods of all members, and Pods a few of them in detail.
	Placement *Placement `json:"placement,omitempty"`
	Pods      []Pod      `json:"pods,omitempty"`
	// Nodes are the nodes that the members name or that those pods run on.
	Nodes []Node `json:"nodes,omitempty"`
	// Gaps says, for each source that could not be read, what is missing and why.
	Gaps []string `json:"gaps,omitempty"`
}

// Section is one part of the evidence as plain text.
type Section struct {
	Title string
	Text  string
}

// Sections renders the evidence, gaps included, for a prompt or a page.
func (e *Evidence) Sections() []Section {
	var sections []Section
	add := func(title, text string) {
		if text != "" {
			sections = append(sections, Section{Title: title, Text: text})
		}
	}
	if e.Query != nil {
		add("The rule's expression", e.Query.String())
	}
	if e.Placement != nil {
		add("Where the pods run", e.Placement.String())
	}
	for _, node := range e.Nodes {
		add("Node "+node.Name, node.String())
	}
	for _, pod := range e.Pods {
		add("Pod "+pod.Namespace+"/"+pod.Name, pod.String())
		add("Events of "+pod.Name, Lines(pod.Events))
		if pod.Log != nil {
			add("Log of "+pod.Name+", "+pod.Log.Origin(), pod.Log.Text)
		}
	}
	for _, gap := range e.Gaps {
		add("Missing evidence", gap)
	}
	return sections
}

// Lines puts each finding on a line of its own.
func Lines[T fmt.Stringer](findings []T) string {
	lines := make([]string, len(findings))
	for i, finding := range findings {
		lines[i] = finding.String()
	}
	return strings.Join(lines, "\n")
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}
