package incident

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Placement says where the members' pods run, and how they are.
type Placement struct {
	Pods     int     `json:"pods"`               // how many were found
	Gone     int     `json:"gone,omitempty"`     // how many no longer exist
	Nodes    []Share `json:"nodes,omitempty"`    // the largest few shares
	Statuses []Share `json:"statuses,omitempty"` // likewise, as kubectl get pods words them
}

// Share counts how often a value occurs.
type Share struct {
	Value string `json:"value"`
	Count int    `json:"count"`
}

// Tally counts the items by a value of theirs, the commonest first. It leaves
// out the empty value.
func Tally[T any](items []T, value func(T) string) []Share {
	counts := map[string]int{}
	for _, item := range items {
		counts[value(item)]++
	}
	delete(counts, "")
	shares := make([]Share, 0, len(counts))
	for value, count := range counts {
		shares = append(shares, Share{value, count})
	}
	slices.SortFunc(shares, func(a, b Share) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Value, b.Value)) })
	return shares
}

func (p *Placement) String() string {
	lines := []string{fmt.Sprint("pods found: ", p.Pods), when(p.Gone > 0, fmt.Sprint("no longer exist: ", p.Gone))}
	for _, node := range p.Nodes {
		lines = append(lines, fmt.Sprintf("on node %s: %d", node.Value, node.Count))
	}
	for _, status := range p.Statuses {
		lines = append(lines, fmt.Sprintf("with status %s: %d", status.Value, status.Count))
	}
	return Join("\n", lines...)
}

// Node is what Kubernetes says of one node.
type Node struct {
	Name       string      `json:"name"`
	Cordoned   bool        `json:"cordoned,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
}

// Condition is one aspect of a node's health, such as Ready or DiskPressure.
type Condition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"` // True, False or Unknown
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

// Down returns the node's Ready condition if that is not true.
func (n Node) Down() (Condition, bool) {
	for _, condition := range n.Conditions {
		if condition.Type == "Ready" && condition.Status != "True" {
			return condition, true
		}
	}
	return Condition{}, false
}

func (n Node) String() string { return Join("\n", when(n.Cordoned, "cordoned"), Lines(n.Conditions)) }

func (c Condition) String() string {
	return Join(": ", Join(" ", c.Type+"="+c.Status, at(c.Since)), c.Reason, c.Message)
}
