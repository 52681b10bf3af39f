package rules

import (
	"fmt"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// values quotes the numbers behind the alert.
func (v view) values() []string {
	query := v.Evidence.Query
	if query == nil || len(query.Series) == 0 {
		return []string{says("Values when it fired", v.annotation("values", "value_string", "perf_data"))}
	}
	series := query.Series[0]
	line := "Prometheus: " + brief(query.Measured) + " is " + series.Value
	if series.Value == "" {
		line = "Prometheus: " + brief(query.Measured) + " has no current value"
	}
	if series.Subject != "" {
		line += " for " + series.Subject
	}
	if points := series.Points; len(points) > 1 {
		line += ", " + course(points)
	}
	if query.Cleared {
		line += "; the rule no longer holds"
	}
	return []string{line + "."}
}

// course says how a series came to its last value.
func course(points []incident.Point) string {
	start, end := points[0], points[len(points)-1]
	low, high := start.Value, start.Value
	for _, point := range points {
		low, high = min(low, point.Value), max(high, point.Value)
	}
	period := span(end.At.Sub(start.At))
	switch from := incident.Number(start.Value); {
	case incident.Number(low) == incident.Number(high):
		return "unchanged for " + period
	case high-low > 2*max(end.Value-start.Value, start.Value-end.Value):
		return fmt.Sprintf("between %s and %s over %s", incident.Number(low), incident.Number(high), period)
	case end.Value > start.Value:
		return fmt.Sprintf("up from %s in %s", from, period)
	default:
		return fmt.Sprintf("down from %s in %s", from, period)
	}
}

// shared returns the value that every member in view has, if there is one.
func (v view) shared(value func(alert.Alert) string) string {
	if shares := incident.Tally(v.Alerts, value); len(shares) == 1 && shares[0].Count == len(v.Alerts) {
		return shares[0].Value
	}
	return ""
}

// everyAlert is as in "All 50 alerts".
func (v view) everyAlert() string {
	if v.Firing > len(v.Alerts) {
		return fmt.Sprintf("All %d alerts examined, of %d,", len(v.Alerts), v.Firing)
	}
	return fmt.Sprintf("All %d alerts", len(v.Alerts))
}

// common says what the members have in common.
func (v view) common() []string {
	var lines []string
	if placement := v.Evidence.Placement; placement != nil && placement.Pods > 1 {
		lines = append(lines, placed(placement))
	}
	if pods := v.Evidence.Pods; len(pods) > 1 {
		images := incident.Tally(pods, func(pod incident.Pod) string { return suspect(pod).Image })
		if len(images) == 1 && images[0].Count == len(pods) {
			lines = append(lines, fmt.Sprintf("The %d pods inspected all use image %s.", len(pods), images[0].Value))
		}
	}
	if len(v.Alerts) < 2 {
		return lines
	}
	var labels []string
	for _, name := range []string{
		"node", "host", "instance", "image", "version", "zone", "region", "deployment", "statefulset", "daemonset",
		"app", "service", "container", "mountpoint", "reason",
	} {
		value := v.shared(func(a alert.Alert) string { return a.Labels[name] })
		// Every alert from kube-state-metrics has that exporter's instance and service.
		exporters := (name == "instance" || name == "service") && strings.Contains(v.lead.Labels["job"], "kube-state-metrics")
		if value != "" && !exporters {
			labels = append(labels, name+"="+value)
		}
	}
	if len(labels) > 0 {
		lines = append(lines, v.everyAlert()+" have "+brief(strings.Join(labels, ", "))+".")
	}
	return lines
}

func placed(placement *incident.Placement) string {
	list := func(shares []incident.Share, joint string) string {
		var parts []string
		for _, share := range shares[:min(len(shares), 3)] {
			parts = append(parts, fmt.Sprint(share.Count, joint, share.Value))
		}
		if len(shares) > 3 {
			parts = append(parts, "others")
		}
		return strings.Join(parts, ", ")
	}
	return fmt.Sprintf("Of %d pods: %s.", placement.Pods,
		incident.Join("; ", list(placement.Statuses, " "), list(placement.Nodes, " on node ")))
}

// asides are the troubles that were seen, and the alert's own words, where the
// finding does not hold them.
func (v view) asides(found finding) []string {
	var lines []string
	for _, node := range v.Evidence.Nodes {
		if _, down := node.Down(); down && !strings.Contains(found.cause, node.Name) {
			lines = append(lines, "Node "+node.Name+" is not ready.")
		}
	}
	for _, pod := range v.Evidence.Pods {
		if ailment := v.examine(pod); ailment != nil && !strings.Contains(found.cause, ailment.kind) {
			lines = append(lines, "Also seen: "+ailment.cause)
			break
		}
	}
	if text := brief(v.annotation("description", "message", "summary")); !strings.Contains(found.cause, text) {
		lines = append(lines, says("The alert says", text))
	}
	return lines
}

func (v view) recurrence() []string {
	var lines []string
	if history := v.History; history.LastWeek > 0 {
		lines = append(lines, fmt.Sprintf("It has happened %s before in a week, %d of them in the last day; the latest began%s.",
			plural(history.LastWeek, "time"), history.LastDay, v.ago(history.Previous)))
	} else if !history.Previous.IsZero() {
		lines = append(lines, "It last happened"+v.ago(history.Previous)+".")
	}
	if earlier := v.History.Analyses; len(earlier) > 0 {
		lines = append(lines, "A model's analysis"+v.ago(earlier[0].At)+" said: "+brief(earlier[0].Cause))
	}
	return lines
}
