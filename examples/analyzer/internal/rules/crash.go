package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// lastWords match a log line that tells why a program ended, the surest first.
var lastWords = []*regexp.Regexp{
	regexp.MustCompile(`(?i)^panic:|\b(fatal|emerg|segmentation fault)\b|^F\d{4} `),
	regexp.MustCompile(`^(Caused by: |Exception in thread |[\w.$]*(Error|Exception)\b)`),
	regexp.MustCompile(`(?i)\b(error|exception|failed|cannot|unable to|refused|denied)\b`),
}

// failing finds what is wrong with a container that has started.
func (v view) failing(pod incident.Pod, c incident.Container) *ailment {
	exit := c.Exit
	if exit != nil && (c.Running && v.now.Sub(exit.At) > incident.Recent || exit.Code == 0 && !exit.Previous && exit.Reason != "OOMKilled") {
		exit = nil // It is long past, or the container's work is done.
	}
	name := "Container "
	if c.Init {
		name = "Init container "
	}
	a := &ailment{}
	report := func(kind, detail, advice string) *ailment {
		a.kind, a.cause = kind, sentence(name+c.Name+" of pod "+pod.Name+" "+kind+detail)
		a.next = advice + ": " + logs(pod.Namespace, pod.Name, c.Name, exit != nil && exit.Previous)
		return a
	}

	if exit != nil {
		a.evidence = []string{fmt.Sprintf("It exited with code %d%s, and has restarted %s.", exit.Code, v.ago(exit.At), plural(c.Restarts, "time"))}
		line, telling := lastLine(pod.Log, exit)
		probe := v.warning(pod, "Unhealthy", "Liveness", "Startup")
		// A container that the kubelet stops ends cleanly or by a signal. Any other code is its own.
		stopped := slices.Contains([]int{0, 137, 143}, exit.Code) || v.warning(pod, "Killing", "Container "+c.Name+" failed") != ""
		switch {
		case exit.Reason == "OOMKilled" && c.MemoryLimit != "":
			return report(outOfMemory, "; its limit is "+c.MemoryLimit, advice(outOfMemory)+". To see what it was doing")
		case exit.Reason == "OOMKilled":
			return report(outOfMemory, "; it has no memory limit of its own", "Check the node's memory, and give the container a request and a limit. To see what it was doing")
		case probe != "" && stopped:
			return report(failsLiveness, says("", probe), "Find why it does not answer. If it is only slow, give the probe more time")
		case telling:
			return report(crashes, fmt.Sprintf(" with exit code %d, saying: %s", exit.Code, line), advice(crashes))
		case exit.Code != 0:
			a.evidence = append(a.evidence, says("Its last log line", line))
			return report(crashes, fmt.Sprintf(" with exit code %d%s", exit.Code, meaning(exit.Code)), advice(crashes))
		case c.Waiting == "CrashLoopBackOff":
			return report(endsEarly, "", "Make its command stay in the foreground, or run it as a Job")
		}
	}
	if probe := v.warning(pod, "Unhealthy", "Readiness", "Startup"); probe != "" && c.Running && !c.Ready {
		return report(failsReady, says("", probe), "Check the probe's endpoint, and what that depends on")
	}
	return nil
}

// lastLine returns the line that best tells why a run ended, and whether it reads as an error.
func lastLine(log *incident.Log, exit *incident.Exit) (line string, telling bool) {
	if exit.Code == 0 {
		return "", false
	}
	if log == nil || log.Previous != exit.Previous {
		return brief(exit.Message), exit.Message != ""
	}
	lines := strings.Split(strings.TrimSpace(log.Text), "\n")
	// A killed program has no last words: an error in its log is beside the point.
	if exit.Code != 137 && exit.Code != 143 {
		for _, pattern := range lastWords {
			for _, line := range slices.Backward(lines) {
				if pattern.MatchString(line) {
					return brief(line), true
				}
			}
		}
	}
	return brief(lines[len(lines)-1]), false
}

func meaning(code int) string {
	switch code {
	case 126:
		return ", which a shell gives for a command that is not executable"
	case 127:
		return ", which a shell gives for a command that is not found"
	case 134:
		return " (SIGABRT)"
	case 137:
		return " (SIGKILL)"
	case 139:
		return " (a segmentation fault)"
	case 143:
		return " (SIGTERM)"
	}
	return ""
}

func logs(namespace, pod, container string, previous bool) string {
	words := []string{"logs", "pod/" + pod}
	if container != "" {
		words = append(words, "-c", container)
	}
	if previous {
		words = append(words, "--previous")
	}
	return kubectl(namespace, words...)
}
