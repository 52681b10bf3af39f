// Package rules is the analyst that needs no model, no key and no network. It
// holds an incident against the common causes, and reports the first that the
// evidence, or else the alerts' own labels, bear out. The same case always gets
// the same analysis, and where no cause fits, the analysis says so.
package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

const maxEvidence = 8 // lines of an analysis

// finding is a cause, what shows it, and what to do about it.
type finding struct {
	cause    string
	evidence []string
	next     string
}

// view is a case as the diagnoses read it.
type view struct {
	incident.Case
	lead alert.Alert // the member that speaks for the rest
	now  time.Time
}

// Analyze says what is most likely wrong in c, and what to do next.
func Analyze(c incident.Case, now time.Time) incident.Analysis {
	v := view{Case: c, now: now}
	v.Firing = max(c.Firing, len(c.Alerts))
	if len(c.Alerts) > 0 {
		v.lead = slices.MinFunc(c.Alerts, func(a, b alert.Alert) int {
			return cmp.Or(cmp.Compare(a.Subject(), b.Subject()), cmp.Compare(a.Fingerprint, b.Fingerprint))
		})
	}
	found := v.diagnose()

	var evidence []string
	for _, line := range slices.Concat(found.evidence, v.values(), v.common(), v.asides(found)) {
		if line != "" && !slices.Contains(evidence, line) && len(evidence) < maxEvidence-2 {
			evidence = append(evidence, line)
		}
	}
	return incident.Analysis{
		Analyst:  incident.Rules,
		Cause:    found.cause,
		Evidence: append(evidence, v.recurrence()...),
		NextStep: found.next,
		Runbook:  v.lead.Runbook(),
		Caveats:  slices.Clone(c.Evidence.Gaps),
		At:       now,
	}
}

// diagnose tries the causes in order. An alert that is plainly about a disk or a
// certificate comes first, since its pod is only the exporter. A dead node
// explains its pods, whatever they last reported. What was seen outranks what a
// label suggests.
func (v view) diagnose() finding {
	for _, diagnosis := range []func() *finding{
		v.testAlert, v.blindMonitor, v.fillingDisk, v.expiringCertificate,
		v.deadNode, v.ailingPod, v.pressedNode,
		v.labelledReason, v.sharedNode, v.downTarget,
	} {
		if found := diagnosis(); found != nil {
			return *found
		}
	}
	return v.unexplained()
}

// unexplained passes on what the alert says, and claims no cause.
func (v view) unexplained() finding {
	found := finding{
		cause: v.statement() + " No known cause fits what was seen.",
		next:  "Check what changed on " + v.subject() + " before the alert began: a deployment, a setting, the load.",
	}
	if namespace, pod := v.lead.Pod(); pod != "" {
		found.next = "Read the pod's state and events: " + kubectl(namespace, "describe", "pod/"+pod)
	}
	if query := v.Evidence.Query; query != nil && query.Cleared {
		found.next = "The rule no longer holds, so the alert should resolve. If it fires again: " + found.next
	}
	return found
}
