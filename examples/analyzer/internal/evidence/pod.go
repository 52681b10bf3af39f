package evidence

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

const (
	maxContainers = 8
	maxEvents     = 10
	logLines      = 40
	// logMargin is how many more lines are read than kept, so that redaction sees
	// the start of a private key whose end is kept.
	logMargin   = 100
	logReadSize = 1 << 20
)

// podObject declares all that is decoded of a pod. Its environment, arguments
// and annotations may hold credentials, and so are not among the fields.
type podObject struct {
	Metadata struct {
		UID               string
		DeletionTimestamp time.Time
	}
	Spec struct {
		NodeName                   string
		InitContainers, Containers []containerSpec
	}
	Status struct {
		Phase, Reason, Message                   string
		Conditions                               []conditionObject
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type containerSpec struct {
	Name, Image string
	Resources   struct{ Limits struct{ Memory string } }
}

type containerStatus struct {
	Name             string
	Ready            bool
	RestartCount     int
	State, LastState struct {
		Running    *struct{}
		Waiting    struct{ Reason, Message string }
		Terminated *struct {
			ExitCode        int
			Reason, Message string
			FinishedAt      time.Time
		}
	}
}

type conditionObject struct {
	Type, Status, Reason, Message string
	LastTransitionTime            time.Time
}

// pod returns a pod's status, and its UID.
func (k *kubernetes) pod(ctx context.Context, namespace, name string) (incident.Pod, string, error) {
	object, err := read[podObject](ctx, k, request{path: []string{"namespaces", namespace, "pods", name}})
	if err != nil {
		return incident.Pod{}, "", err
	}
	status := object.Status
	pod := incident.Pod{
		Namespace: k.text.name(namespace), Name: k.text.name(name), Node: k.text.name(object.Spec.NodeName),
		Phase: k.text.name(status.Phase), Terminating: !object.Metadata.DeletionTimestamp.IsZero(),
	}
	for _, condition := range status.Conditions {
		pod.Ready = pod.Ready || condition.Type == "Ready" && condition.Status == "True"
		if condition.Type == "PodScheduled" && condition.Status == "False" {
			status.Reason, status.Message = condition.Reason, condition.Message
		}
	}
	pod.Reason, pod.Message = k.text.name(status.Reason), k.text.message(status.Message)

	statuses := slices.Concat(status.ContainerStatuses, status.InitContainerStatuses)
	for i, spec := range slices.Concat(object.Spec.Containers, object.Spec.InitContainers) {
		var status containerStatus
		if at := slices.IndexFunc(statuses, func(s containerStatus) bool { return s.Name == spec.Name }); at >= 0 {
			status = statuses[at]
		}
		container := k.container(spec, status)
		container.Init = i >= len(object.Spec.Containers)
		pod.Containers = append(pod.Containers, container)
	}
	slices.SortStableFunc(pod.Containers, func(a, b incident.Container) int {
		return cmp.Or(trouble(b)-trouble(a), exitTime(b).Compare(exitTime(a)))
	})
	pod.Containers = first(pod.Containers, maxContainers)
	return pod, object.Metadata.UID, nil
}

func (k *kubernetes) container(spec containerSpec, status containerStatus) incident.Container {
	container := incident.Container{
		Name: k.text.name(spec.Name), Image: k.text.name(spec.Image), MemoryLimit: k.text.name(spec.Resources.Limits.Memory),
		Ready: status.Ready, Restarts: status.RestartCount, Running: status.State.Running != nil,
		Waiting: k.text.name(status.State.Waiting.Reason), Message: k.text.message(status.State.Waiting.Message),
	}
	if exit := cmp.Or(status.State.Terminated, status.LastState.Terminated); exit != nil {
		container.Exit = &incident.Exit{
			Code: exit.ExitCode, Reason: k.text.name(exit.Reason), Message: k.text.message(exit.Message),
			At: exit.FinishedAt, Previous: status.State.Terminated == nil,
		}
	}
	return container
}

// trouble ranks a container by how likely it is to be what ails its pod.
func trouble(c incident.Container) int {
	switch {
	case c.Waiting == "PodInitializing", c.Exit != nil && c.Exit.Code == 0 && !c.Exit.Previous:
		return 0 // It waits for another, or has done its work.
	case c.Waiting != "" || c.Exit != nil && !c.Running:
		return 3
	case c.Running && !c.Ready:
		return 2
	}
	return 1
}

func exitTime(c incident.Container) time.Time {
	if c.Exit == nil {
		return time.Time{}
	}
	return c.Exit.At
}

// events returns a pod's latest events. A UID leaves out those of an earlier pod of that name.
func (k *kubernetes) events(ctx context.Context, namespace, name, uid string) ([]incident.Event, error) {
	if err := checkNames(name); err != nil {
		return nil, err
	}
	type eventObject struct {
		InvolvedObject           struct{ UID string }
		Type, Reason, Message    string
		Count                    int
		LastTimestamp, EventTime time.Time
		Series                   struct {
			Count            int
			LastObservedTime time.Time
		}
	}
	list, err := read[struct{ Items []eventObject }](ctx, k, request{
		path:  []string{"namespaces", namespace, "events"},
		query: url.Values{"fieldSelector": {"involvedObject.kind=Pod,involvedObject.name=" + name}, "limit": {"500"}},
	})
	var events []incident.Event
	for _, item := range list.Items {
		if of := item.InvolvedObject.UID; of == "" || uid == "" || of == uid {
			events = append(events, incident.Event{
				Warning: item.Type == "Warning", Reason: k.text.name(item.Reason), Message: k.text.message(item.Message),
				Count: max(item.Count, item.Series.Count),
				At:    cmp.Or(item.Series.LastObservedTime, item.LastTimestamp, item.EventTime),
			})
		}
	}
	slices.SortStableFunc(events, func(a, b incident.Event) int { return b.At.Compare(a.At) })
	return first(events, maxEvents), err
}

// log returns the end of a container's log. The API server fetches that from the
// pod's node, so a failure says nothing about the API server.
func (k *kubernetes) log(ctx context.Context, namespace, name, container string, previous bool, lines, limit int) (string, error) {
	if err := checkNames(container); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, k.timeout/2)
	defer cancel()
	body, err := k.get(ctx, request{path: []string{"namespaces", namespace, "pods", name, "log"}, query: url.Values{
		"container": {container}, "previous": {strconv.FormatBool(previous)},
		"tailLines": {strconv.Itoa(lines + logMargin)}, "limitBytes": {strconv.Itoa(logReadSize)},
	}})
	if err != nil {
		return "", retry.Permanent(err)
	}
	text := string(body)
	if len(text) >= logReadSize {
		// The node cut the last line, perhaps in the middle of a credential.
		text = text[:strings.LastIndexByte(text, '\n')+1] + "[the later lines are too long to read]"
	}
	return k.text.tail(text, lines, limit), nil
}
