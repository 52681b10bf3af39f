package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// minCrowd is how many pods on one node, and none elsewhere, suggest the node.
const minCrowd = 5

// spread counts the members on each node, and in all. Its noun says what was counted.
func (v view) spread() (nodes []incident.Share, total int, noun string) {
	if placement := v.Evidence.Placement; placement != nil {
		return placement.Nodes, placement.Pods, "pod"
	}
	pods := v.Evidence.Pods
	inspected := incident.Tally(pods, func(pod incident.Pod) string { return pod.Node })
	labelled := incident.Tally(v.Alerts, func(a alert.Alert) string { return a.Node() })
	switch _, pod := v.lead.Pod(); {
	case len(pods) >= len(v.Alerts):
		return inspected, len(pods), "pod"
	case len(labelled) == 0:
		return inspected, len(pods), "inspected pod"
	case pod == "":
		return labelled, len(v.Alerts), "alert"
	}
	return labelled, len(v.Alerts), "pod"
}

// deadNode blames the nodes that are down if they hold most of the members.
func (v view) deadNode() *finding {
	shares, total, noun := v.spread()
	var (
		found finding
		names []string
		held  int
	)
	for _, share := range shares {
		for _, node := range v.Evidence.Nodes {
			if ready, down := node.Down(); down && node.Name == share.Value {
				names, held = append(names, node.Name), held+share.Count
				found.evidence = append(found.evidence, incident.Join(": ",
					fmt.Sprintf("Node %s went Ready=%s%s", node.Name, ready.Status, v.ago(ready.Since)), ready.Reason, brief(ready.Message)))
			}
		}
	}
	// Of alerts about nodes, only a few nodes are read, and each is its own cause.
	if held == 0 || 2*held <= total && noun != "alert" {
		return nil
	}
	found.cause = "Node " + names[0] + " is down (NotReady)"
	where := "on it"
	if len(names) > 1 {
		found.cause, where = "Nodes "+strings.Join(names, ", ")+" are down (NotReady)", "on them"
	}
	switch {
	case noun == "alert":
	case total == 1:
		found.cause += ", and the " + noun + " runs " + where
	case held == total:
		found.cause += fmt.Sprintf(", and all %s run %s", plural(total, noun), where)
	default:
		found.cause += fmt.Sprintf(", and %d of %s run %s", held, plural(total, noun), where)
	}
	found.cause += "."
	found.next = "Check the machine, its kubelet and its network. If it is gone, drain it so that its pods move. Start with: " +
		describeNode(names[0])
	return &found
}

// pressedNode reports a node that is short of something, for alerts about nodes or failing pods.
func (v view) pressedNode() *finding {
	shares, total, noun := v.spread()
	if len(shares) == 0 || 2*shares[0].Count <= total || noun != "alert" && !v.aboutPods() {
		return nil
	}
	for _, node := range v.Evidence.Nodes {
		for _, condition := range node.Conditions {
			pressed := strings.HasSuffix(condition.Type, "Pressure") || condition.Type == "NetworkUnavailable"
			if pressed && condition.Status == "True" && node.Name == shares[0].Value {
				return &finding{
					cause:    fmt.Sprintf("Node %s came under %s%s.", node.Name, condition.Type, v.ago(condition.Since)),
					evidence: []string{says("Node "+node.Name, condition.Message)},
					next:     "Find what uses up the node, and cordon it if that goes on: " + describeNode(node.Name),
				}
			}
		}
	}
	return nil
}

// sharedNode points at a node that holds all of many pods, without claiming that it is down.
func (v view) sharedNode() *finding {
	shares, total, noun := v.spread()
	if noun != "pod" || total < minCrowd || len(shares) != 1 || shares[0].Count != total {
		return nil
	}
	name := shares[0].Value
	if slices.ContainsFunc(v.Evidence.Nodes, func(node incident.Node) bool { return node.Name == name }) {
		return nil // It was read, and reports no fault.
	}
	return &finding{
		cause: fmt.Sprintf("All %d pods are reported on node %s, which makes that node the first suspect. Its state was not read.", total, brief(name)),
		next:  "Check the node's conditions and events: " + describeNode(name),
	}
}

func describeNode(name string) string { return kubectl("", "describe", "node/"+name) }
