package incident

import (
	"fmt"
	"time"
)

// Recent is how long after it a crash or an event may still explain an alert.
const Recent = time.Hour

// Pod is what Kubernetes says of one pod. It holds nothing of the pod's
// environment, arguments or annotations.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node,omitempty"`
	Phase     string `json:"phase"`
	// Reason and Message explain the phase, as for an evicted or unschedulable pod.
	Reason      string      `json:"reason,omitempty"`
	Message     string      `json:"message,omitempty"`
	Ready       bool        `json:"ready,omitempty"`
	Terminating bool        `json:"terminating,omitempty"`
	Containers  []Container `json:"containers,omitempty"` // the most troubled first
	Events      []Event     `json:"events,omitempty"`     // the latest first
	Log         *Log        `json:"log,omitempty"`
}

// Container is the status of one container of a pod.
type Container struct {
	Name        string `json:"name"`
	Image       string `json:"image"`
	Init        bool   `json:"init,omitempty"`
	Ready       bool   `json:"ready,omitempty"`
	Restarts    int    `json:"restarts,omitempty"`
	MemoryLimit string `json:"memory_limit,omitempty"`
	Running     bool   `json:"running,omitempty"`
	// Waiting and Message say why it does not run, as in CrashLoopBackOff.
	Waiting string `json:"waiting,omitempty"`
	Message string `json:"message,omitempty"`
	// Exit is the end of its latest run that has ended.
	Exit *Exit `json:"exit,omitempty"`
}

// Exit says how a run of a container ended.
type Exit struct {
	Code    int       `json:"code"`
	Reason  string    `json:"reason,omitempty"` // as in OOMKilled
	Message string    `json:"message,omitempty"`
	At      time.Time `json:"at,omitzero"`
	// Previous is set if the container has been, or waits to be, started again.
	Previous bool `json:"previous,omitempty"`
}

// Event is a Kubernetes event.
type Event struct {
	Warning bool      `json:"warning,omitempty"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int       `json:"count,omitempty"`
	At      time.Time `json:"at,omitzero"` // when it was last seen
}

// Log is the end of a container's log.
type Log struct {
	Container string `json:"container"`
	Previous  bool   `json:"previous,omitempty"` // of the run before the current one
	Text      string `json:"text"`
}

// String gives the pod's status, without its events and its log.
func (p Pod) String() string {
	status := Join(", ", p.Phase, when(!p.Ready, "not ready"), when(p.Terminating, "being deleted"),
		when(p.Node != "", "on node "+p.Node), Join(": ", p.Reason, p.Message))
	return Join("\n", status, Lines(p.Containers))
}

func (c Container) String() string {
	var exit string
	if c.Exit != nil {
		exit = Join(": ", Join(" ", fmt.Sprint("last exited with code ", c.Exit.Code),
			when(c.Exit.Reason != "", "("+c.Exit.Reason+")"), at(c.Exit.At)), c.Exit.Message)
	}
	return when(c.Init, "init ") + "container " + c.Name + ": " + Join(", ",
		"image "+c.Image, when(c.Running, "running"), when(c.Running && !c.Ready, "not ready"),
		when(c.Waiting != "", "waiting ("+Join(": ", c.Waiting, c.Message)+")"),
		when(c.Restarts > 0, fmt.Sprint("restart count ", c.Restarts)),
		when(c.MemoryLimit != "", "memory limit "+c.MemoryLimit), exit)
}

func (e Event) String() string {
	return Join(" ", when(e.Warning, "Warning"), e.Reason, when(e.Count > 1, fmt.Sprintf("(%d times)", e.Count)), at(e.At)) +
		": " + e.Message
}

// Origin says whose log it is.
func (l *Log) Origin() string {
	return "container " + l.Container + when(l.Previous, ", previous run")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func at(t time.Time) string { return when(!t.IsZero(), "at "+t.UTC().Format(time.RFC3339)) }
