package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/rules"
)

func withPod(c incident.Container, events ...incident.Event) incident.Case {
	c.Name, c.Image = "app", "registry.example/denied/shop:v2"
	result := crowd(1, "KubePodNotReady", nil)
	result.Evidence.Pods = []incident.Pod{{Namespace: "shop", Name: "web-0", Node: "n1", Containers: []incident.Container{c}, Events: events}}
	return result
}

func event(reason, message string) incident.Event {
	return incident.Event{Warning: true, Reason: reason, Message: message, At: now.Add(-time.Minute)}
}

func crash(code int, reason, log string, events ...incident.Event) incident.Case {
	c := withPod(incident.Container{
		Waiting: "CrashLoopBackOff", Restarts: 4, Exit: &incident.Exit{Code: code, Reason: reason, At: now.Add(-time.Minute), Previous: true},
	}, events...)
	c.Evidence.Pods[0].Log = &incident.Log{Container: "app", Previous: true, Text: log}
	return c
}

func pull(message string) incident.Case {
	return withPod(incident.Container{Waiting: "ErrImagePull"}, event("Failed", `Failed to pull image "registry.example/denied/shop:v2": `+message))
}

func TestEachTroubleOfAPodIsNamed(t *testing.T) {
	liveness := event("Unhealthy", "Liveness probe failed: timeout")
	evicted := withPod(incident.Container{Exit: &incident.Exit{Code: 137}})
	evicted.Evidence.Pods[0].Reason, evicted.Evidence.Pods[0].Message = "Evicted", "The node was low on resource: memory."

	expect(t, map[string]incident.Case{
		"(OOMKilled); it has no memory limit of its own.":                crash(137, "OOMKilled", "error: unrelated", liveness),
		"is restarted because it fails a probe: Liveness probe failed":   crash(137, "Error", "", liveness),
		"crashed with exit code 2, saying: panic: nil map.":              crash(2, "Error", "panic: nil map\n\ngoroutine 1:\nerror.go:12", liveness),
		"saying: KeyError: 'DB_HOST'.":                                   crash(1, "Error", "Traceback (most recent call last):\n  raise error\nKeyError: 'DB_HOST'\n"),
		"crashed with exit code 137 (SIGKILL).":                          crash(137, "Error", "error: unrelated"),
		"Its last log line: sh: serve: not found":                        crash(127, "Error", "sh: serve: not found"),
		"keeps ending with exit code 0":                                  crash(0, "Completed", ""),
		"It exited with code 3 60 seconds ago, and has restarted 4 time": crash(3, "Error", ""),
		"kubectl -n shop logs pod/web-0 -c app --previous":               crash(1, "Error", ""),
		"the registry does not have it":                                  pull("not found"),
		"the registry refuses access":                                    pull("401 Unauthorized"),
		"the registry limits the rate":                                   pull("toomanyrequests"),
		"the registry cannot be reached":                                 pull("lookup: no such host"),
		"was evicted: The node was low on resource: memory.":             evicted,
		`missing or wrong: secret "db" not found.`:                       withPod(incident.Container{Waiting: "CreateContainerConfigError", Message: `secret "db" not found`}),
		"cannot mount a volume: no such claim.":                          withPod(incident.Container{Waiting: "ContainerCreating"}, event("FailedMount", "no such claim")),
		"cannot get its network and sandbox: no IP.":                     withPod(incident.Container{Waiting: "ContainerCreating"}, event("FailedCreatePodSandBox", "no IP")),
		"runs, but fails a probe: Readiness probe failed: 503.":          withPod(incident.Container{Running: true}, event("Unhealthy", "Readiness probe failed: 503")),
	})
}

func TestWhatIsOverOrBesideThePointIsNoCause(t *testing.T) {
	killed := func(ago time.Duration) incident.Case {
		c := withPod(incident.Container{Running: true, Ready: true, Exit: &incident.Exit{Code: 137, Reason: "OOMKilled", At: now.Add(-ago), Previous: true}})
		c.Evidence.Pods[0].Ready = true
		return c
	}
	assert.Contains(t, rules.Analyze(killed(time.Minute), now).Cause, "OOMKilled")
	latency := killed(time.Minute)
	latency.Alerts[0].Name = "HighLatency"
	assert.Contains(t, text(rules.Analyze(latency, now)), "Also seen: Container app of pod web-0 ran out of memory")

	for name, c := range map[string]incident.Case{
		"a kill of last week":      killed(7 * 24 * time.Hour),
		"an alert of another kind": latency,
		"a mount that now works":   withPod(incident.Container{Running: true, Ready: true}, event("FailedMount", "timeout")),
		"a probe that now passes":  withPod(incident.Container{Running: true, Ready: true}, event("Unhealthy", "Readiness probe failed")),
		"a job that completed":     withPod(incident.Container{Exit: &incident.Exit{Reason: "Completed"}}),
	} {
		assert.Contains(t, rules.Analyze(c, now).Cause, "No known cause", name)
	}
}

func TestANodeIsBlamedOnlyIfItHoldsMostOfThePods(t *testing.T) {
	on := func(held int, condition incident.Condition) incident.Case {
		c := crash(1, "Error", "")
		c.Evidence.Placement = &incident.Placement{Pods: 50, Nodes: []incident.Share{{Value: "n1", Count: held}}}
		c.Evidence.Nodes = []incident.Node{{Name: "n1", Conditions: []incident.Condition{condition}}}
		return c
	}
	down := incident.Condition{Type: "Ready", Status: "Unknown"}
	pressed := on(50, incident.Condition{Type: "DiskPressure", Status: "True", Since: now.Add(-5 * time.Minute)})
	pressed.Evidence.Pods = nil
	healthy := on(50, incident.Condition{Type: "Ready", Status: "True"})
	healthy.Evidence.Pods = nil
	expect(t, map[string]incident.Case{
		"No known cause fits": healthy,
		"CAUSE Node n1 is down (NotReady), and 40 of 50 pods run on it.": on(40, down),
		"CAUSE Container app of pod web-0 crashed":                       on(2, down),
		"\nNode n1 is not ready.":                                        on(2, down),
		"CAUSE Node n1 came under DiskPressure 5 minutes ago.":           pressed,
	})
}

func TestPodsThatDifferAreNotSaidToAgree(t *testing.T) {
	c := crash(137, "OOMKilled", "")
	c.Evidence.Pods = append(c.Evidence.Pods, c.Evidence.Pods[0], pull("not found").Evidence.Pods[0])
	expect(t, map[string]incident.Case{
		"Seen in 2 of the 3 pods inspected.":         c,
		"Also seen: Pod web-0 cannot pull its image": c,
		"The 3 pods inspected all use image":         c,
	})
}
