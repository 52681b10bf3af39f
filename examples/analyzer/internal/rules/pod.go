package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// The kinds of trouble that a pod can have. Each is worded as it appears in a cause.
const (
	outOfMemory   = "ran out of memory (OOMKilled)"
	cannotPull    = "cannot pull its image"
	misconfigured = "cannot start, because its configuration is missing or wrong"
	cannotRun     = "cannot start its container"
	unschedulable = "cannot be scheduled"
	evicted       = "was evicted"
	cannotMount   = "cannot mount a volume"
	noSandbox     = "cannot get its network and sandbox"
	failsLiveness = "is restarted because it fails a probe"
	crashes       = "crashed"
	endsEarly     = "keeps ending with exit code 0, and being started again"
	failsReady    = "runs, but fails a probe"
)

var podAlert = regexp.MustCompile(`(?i)pod|container|oom|memory|restart|crash|replica|deployment|statefulset|daemonset|job|down`)

// ailment is what is wrong with one pod.
type ailment struct {
	finding
	kind string
}

func (v view) aboutPods() bool { return podAlert.MatchString(v.lead.Name) }

// ailingPod reports the trouble of the first pod that has any. The first pod has
// the commonest status.
func (v view) ailingPod() *finding {
	var (
		found *ailment
		alike int
	)
	for _, pod := range v.Evidence.Pods {
		// That a ready pod once crashed does not explain, say, its latency.
		if a := v.examine(pod); a != nil && (!pod.Ready || v.aboutPods()) {
			if found = cmp.Or(found, a); a.kind == found.kind {
				alike++
			}
		}
	}
	if found == nil {
		return nil
	}
	if inspected := len(v.Evidence.Pods); inspected > 1 {
		found.cause += fmt.Sprintf(" Seen in %d of the %d pods inspected.", alike, inspected)
	}
	return &found.finding
}

// suspect returns the pod's most troubled container.
func suspect(pod incident.Pod) incident.Container {
	if len(pod.Containers) == 0 {
		return incident.Container{}
	}
	return pod.Containers[0]
}

// warning returns the message of the latest recent warning with this reason that has one of the prefixes.
func (v view) warning(pod incident.Pod, reason string, prefixes ...string) string {
	for _, event := range pod.Events {
		fits := len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(event.Message, p) })
		if fits && event.Reason == reason && (event.At.IsZero() || v.now.Sub(event.At) < incident.Recent) {
			return event.Message
		}
	}
	return ""
}

// examine returns what is wrong with a pod, or nil.
func (v view) examine(pod incident.Pod) *ailment {
	if a := v.stuck(pod); a != nil {
		return a
	}
	return v.failing(pod, suspect(pod))
}

// stuck finds what keeps a pod from starting.
func (v view) stuck(pod incident.Pod) *ailment {
	c := suspect(pod)
	report := func(kind, detail, message, advice string) *ailment {
		return &ailment{kind: kind, finding: finding{
			cause:    sentence("Pod " + pod.Name + " " + kind + detail),
			evidence: []string{says("Kubernetes", message)},
			next:     advice + ": " + kubectl(pod.Namespace, "describe", "pod/"+pod.Name),
		}}
	}
	because := func(kind, message, advice string) *ailment {
		return report(kind, says("", message), "", advice)
	}
	starting := c.Waiting == "ContainerCreating" || c.Waiting == "PodInitializing"
	mount := cmp.Or(v.warning(pod, "FailedAttachVolume"), v.warning(pod, "FailedMount"))
	sandbox := v.warning(pod, "FailedCreatePodSandBox")

	switch kind := kindOf(cmp.Or(pod.Reason, c.Waiting)); {
	case kind == evicted, kind == unschedulable:
		return because(kind, pod.Message, advice(kind))
	case kind == misconfigured, kind == cannotRun:
		return because(kind, c.Message, advice(kind))
	case kind == cannotPull:
		message := cmp.Or(v.warning(pod, "Failed", "Failed to pull"), c.Message)
		why, fix := pullFailure(strings.ReplaceAll(message, c.Image, ""))
		return report(kind, " "+c.Image+" ("+c.Waiting+")"+why, message, fix)
	case starting && mount != "":
		return because(cannotMount, mount, "Check that the claim, Secret or ConfigMap exists, and that no other node holds the volume")
	case starting && sandbox != "":
		return because(noSandbox, sandbox, "Check the network plugin on the pod's node, and its free addresses")
	}
	return nil
}

// kindOf reads a reason that Kubernetes gives, or its stem in an alert's name, in any letter case.
func kindOf(reason string) string {
	switch strings.ToLower(strings.TrimSpace(reason)) {
	case "oomkilled", "oomkill":
		return outOfMemory
	case "imagepullbackoff", "imagepull", "errimagepull", "invalidimagename", "errimageneverpull":
		return cannotPull
	case "createcontainerconfigerror":
		return misconfigured
	case "createcontainererror", "runcontainererror":
		return cannotRun
	case "unschedulable":
		return unschedulable
	case "evicted":
		return evicted
	case "crashloopbackoff", "crashloop":
		return crashes
	}
	return ""
}

func advice(kind string) string {
	switch kind {
	case outOfMemory:
		return "Raise the memory limit, or roll back if a release made it use more"
	case cannotPull:
		return "Check the image's name and tag, the pull secret and the registry"
	case misconfigured:
		return "Create or correct what the message names, or roll back"
	case cannotRun:
		return "Check the container's command and mounts, then the node's runtime"
	case unschedulable:
		return "Add capacity, or relax the pod's requests, selectors or tolerations"
	case evicted:
		return "Free or add what the node lacked, and set the pod's requests to what it uses"
	}
	return "Read the log of the run that crashed, and roll back if a release came just before"
}

// pullFailure reads a registry's refusal.
func pullFailure(message string) (why, fix string) {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(message), word) })
	}
	switch {
	case has("toomanyrequests", "too many requests", "rate limit"):
		return ": the registry limits the rate of pulls", "Pull with credentials or from a mirror"
	case has("unauthorized", "denied", "forbidden", "authoriz", "no basic auth"):
		return ": the registry refuses access", "Check the pull secret, and that the repository exists"
	case has("not found", "manifest unknown"):
		return ": the registry does not have it", "Push that tag, correct it, or roll back"
	case has("no such host", "timeout", "connection refused", "unreachable"):
		return ": the registry cannot be reached", "Check the registry, and the node's DNS and network"
	}
	return "", advice(cannotPull)
}
