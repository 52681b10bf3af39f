package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// How much of an incident is read in detail.
const (
	maxPods       = 3
	maxNodes      = 4
	maxConditions = 12
)

// survey is one look at the cluster. It keeps what it can get: a refusal leaves
// a gap, and only a failure of the server ends it.
type survey struct {
	*kubernetes
	targets
	found *incident.Evidence
	gaps  []string
}

func (k *kubernetes) gather(ctx context.Context, alerts []alert.Alert, found *incident.Evidence) []string {
	s := survey{kubernetes: k, targets: targetsOf(alerts), found: found}
	if len(s.pods)+len(s.workloads)+len(s.nodes) == 0 {
		return nil
	}
	if err := k.do(ctx, s.run); err != nil {
		return append(s.gaps, "Kubernetes could not be read: "+err.Error())
	}
	return s.gaps
}

func (s *survey) run(ctx context.Context) error {
	names, err := s.choosePods(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.readPod(ctx, name); err != nil {
			return err
		}
	}
	if err := s.readNodes(ctx); err != nil {
		return err
	}
	s.readLogs(ctx)
	return nil
}

// tolerate turns an error that is the request's own fault into a gap, and returns any other.
func (s *survey) tolerate(what string, err error) error {
	var fault interface{ Permanent() bool }
	if errors.As(err, &fault) && fault.Permanent() {
		s.gaps = append(s.gaps, fmt.Sprintf("Kubernetes did not give %s: %v", what, err))
		return nil
	}
	return err
}

// choosePods notes where all the pods run, and returns those to read in detail.
func (s *survey) choosePods(ctx context.Context) ([]string, error) {
	named := first(slices.Sorted(maps.Keys(s.pods)), maxPods)
	if len(s.pods) <= 1 && len(s.workloads) == 0 {
		return named, nil
	}
	rows, complete, err := s.list(ctx, s.targets)
	if err != nil {
		return named, s.tolerate("the list of pods", err)
	}
	if !complete {
		s.gaps = append(s.gaps, "Kubernetes listed only some of the namespace's pods.")
	}
	if len(rows) == 0 {
		return named, nil
	}
	s.found.Placement = s.placement(rows)
	if complete {
		s.found.Placement.Gone = max(len(s.pods)-len(rows), 0)
	}
	return representatives(rows), nil
}

func (s *survey) readPod(ctx context.Context, name string) error {
	pod, uid, err := s.pod(ctx, s.namespace, name)
	if answered(err, http.StatusNotFound) {
		s.gaps = append(s.gaps, fmt.Sprintf("Kubernetes has no pod %s/%s: it was deleted, or is in another cluster.", s.namespace, name))
		return nil
	}
	if err != nil {
		return s.tolerate("pod "+name, err)
	}
	if want := s.pods[name]; len(want) == len(uid) && want != uid {
		s.gaps = append(s.gaps, fmt.Sprintf("Kubernetes has another pod named %s/%s: the alert's was replaced, or is in another cluster.", s.namespace, name))
		return nil
	}
	pod.Events, err = s.events(ctx, s.namespace, name, uid)
	s.found.Pods = append(s.found.Pods, pod)
	return s.tolerate("the events of "+name, err)
}

func (s *survey) readNodes(ctx context.Context) error {
	var names []string
	if placement := s.found.Placement; placement != nil && len(placement.Nodes) > 0 {
		names = append(names, placement.Nodes[0].Value)
	}
	for _, pod := range s.found.Pods {
		names = append(names, pod.Node)
	}
	for _, node := range incident.Tally(s.nodes, func(name string) string { return name }) {
		names = append(names, node.Value)
	}
	seen := map[string]bool{"": true}
	for _, name := range names {
		if seen[name] || len(seen) > maxNodes {
			continue
		}
		seen[name] = true
		node, err := s.node(ctx, name)
		if err == nil {
			s.found.Nodes = append(s.found.Nodes, node)
		} else if err := s.tolerate("node "+name, err); err != nil {
			return err
		}
	}
	return nil
}

func (k *kubernetes) node(ctx context.Context, name string) (incident.Node, error) {
	object, err := read[struct {
		Spec   struct{ Unschedulable bool }
		Status struct{ Conditions []conditionObject }
	}](ctx, k, request{path: []string{"nodes", name}})
	node := incident.Node{Name: k.text.name(name), Cordoned: object.Spec.Unschedulable}
	// The kubelet's own conditions come last, after any that add-ons report.
	conditions := object.Status.Conditions
	for _, c := range conditions[max(len(conditions)-maxConditions, 0):] {
		node.Conditions = append(node.Conditions, incident.Condition{
			Type: k.text.name(c.Type), Status: k.text.name(c.Status), Reason: k.text.name(c.Reason),
			Message: k.text.message(c.Message), Since: c.LastTransitionTime,
		})
	}
	return node, err
}

// readLogs reads the log of each pod's most troubled container: that of its
// previous run, if it has just crashed.
func (s *survey) readLogs(ctx context.Context) {
	failures := make([]error, len(s.found.Pods))
	var group sync.WaitGroup
	for i := range s.found.Pods {
		pod := &s.found.Pods[i]
		if !s.hasLog(pod) {
			continue
		}
		container := pod.Containers[0]
		exit := container.Exit
		previous := exit != nil && exit.Previous && (!container.Running || time.Since(exit.At) < incident.Recent)
		group.Go(func() {
			var text string
			if text, failures[i] = s.log(ctx, pod.Namespace, pod.Name, container.Name, previous, logLines, maxLog); text != "" {
				pod.Log = &incident.Log{Container: container.Name, Previous: previous, Text: text}
			}
		})
	}
	group.Wait()
	if err := cmp.Or(failures...); err != nil {
		s.gaps = append(s.gaps, fmt.Sprintf("Kubernetes did not give the log of %s: %v", s.found.Pods[slices.Index(failures, err)].Name, err))
	}
}

// hasLog reports whether the pod has run, on a node that can still be asked.
func (s *survey) hasLog(pod *incident.Pod) bool {
	for _, node := range s.found.Nodes {
		if ready, _ := node.Down(); node.Name == pod.Node && ready.Status == "Unknown" {
			return false
		}
	}
	return len(pod.Containers) > 0 && (pod.Containers[0].Running || pod.Containers[0].Exit != nil)
}
