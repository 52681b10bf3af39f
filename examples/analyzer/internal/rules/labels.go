package rules

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

var (
	reasonInName = regexp.MustCompile(`(?i)oomkill|imagepull|crashloop|unschedulable|evicted`)
	downName     = regexp.MustCompile(`(?i)^(target|instance|host|exporter|node_?exporter|scrape)[ _-]?(is)?[ _-]?(down|missing|failed)$|^PrometheusTargetMissing$`)
	downRule     = regexp.MustCompile(`^(up|probe_success)\s*(\{.*\})?$`)
)

// labelledKind returns the trouble that an alert's reason label, or else its name, states.
func labelledKind(a alert.Alert) string {
	if kind := kindOf(a.Labels["reason"]); kind != "" {
		return kind
	}
	return kindOf(reasonInName.FindString(strings.NewReplacer(" ", "", "_", "", "-", "").Replace(a.Name)))
}

// labelledReason goes by what the alerts themselves say of their pods, where no pod was read.
func (v view) labelledReason() *finding {
	namespace, pod := v.lead.Pod()
	kind := v.shared(labelledKind)
	if kind == "" || pod == "" || len(v.Evidence.Pods) > 0 {
		return nil
	}
	found := &finding{
		cause: "According to the alert, pod " + brief(pod) + " " + kind,
		next:  advice(kind) + ": " + kubectl(namespace, "describe", "pod/"+pod),
	}
	if image := v.lead.Labels["image"]; kind == cannotPull && image != "" {
		found.cause += " " + brief(image)
	}
	if kind == crashes {
		if node := v.sharedNode(); node != nil {
			return node
		}
		found.cause = "According to the alert, pod " + brief(pod) + " keeps crashing (CrashLoopBackOff); the alert does not say why"
		found.next = advice(kind) + ": " + logs(namespace, pod, v.lead.Labels["container"], true)
	}
	found.cause += "."
	if v.Firing > 1 {
		found.cause += " " + v.everyAlert() + " report the same."
	}
	return found
}

func (v view) testAlert() *finding {
	if !v.lead.Test {
		return nil
	}
	return &finding{cause: "This is a test alert, and it arrived.", next: "Nothing to do."}
}

// blindMonitor reports alerts which mean that the monitoring itself could not look.
func (v view) blindMonitor() *finding {
	rule := "the rule " + brief(v.lead.Labels["rulename"])
	switch {
	case v.lead.Name == "DatasourceNoData":
		return &finding{
			cause: "Grafana got no data for " + strings.TrimSpace(rule) + ", so what it watches is unobserved.",
			next:  "Check that the metric is still collected, and run the rule's query in Explore.",
		}
	case v.lead.Name == "DatasourceError":
		return &finding{
			cause:    "Grafana could not run the query of " + strings.TrimSpace(rule) + ", so what it watches is unobserved.",
			evidence: []string{says("Grafana", v.annotation("error", "Error"))},
			next:     "Test the data source in Grafana's settings.",
		}
	case v.lead.Source == alert.Checkmk && strings.HasPrefix(v.lead.Labels["state"], "UNKN"):
		return &finding{
			cause: sentence(incident.Join(": ", "Checkmk could not tell the state of "+brief(v.lead.Name)+" on "+v.subject(), v.summary())),
			next:  "Run the host's checks by hand on the Checkmk site: " + command("cmk", "-nv", "--", v.lead.Labels["host"]),
		}
	}
	return nil
}

// downTarget reports something that does not answer the monitoring.
func (v view) downTarget() *finding {
	if state := v.lead.Labels["state"]; v.lead.Source == alert.Checkmk {
		switch {
		case state == "DOWN":
			return &finding{
				cause: sentence(incident.Join(": ", "Host "+v.subject()+" does not answer Checkmk", v.summary())),
				next: "Check the host's power and network, starting with: " +
					command("ping", "-c", "3", "--", cmp.Or(v.lead.Labels["address"], v.lead.Labels["host"])),
			}
		case strings.HasPrefix(state, "UNREACH"):
			return &finding{
				cause: "Checkmk cannot reach host " + v.subject() + ", because the parent hosts on the way to it are down.",
				next:  "Look at the host's parents, such as its router or switch, first.",
			}
		}
		return nil
	}
	var watched string
	if query := v.Evidence.Query; query != nil {
		if query.Cleared {
			return nil
		}
		if match := downRule.FindStringSubmatch(query.Measured); match != nil && len(query.Series) > 0 && query.Series[0].Value == "0" {
			watched = match[1]
		}
	}
	switch {
	case watched == "probe_success":
		return &finding{
			cause: "The probe of " + v.subjects() + " fails.",
			next:  "Try the address yourself. The blackbox exporter's page has the log of each failed probe.",
		}
	case watched == "up" || downName.MatchString(v.lead.Name):
		return &finding{
			cause: "Target down: " + v.subjects() + " cannot be scraped. The process or its host has stopped, or the way to it is blocked.",
			next:  "Read the scrape error on Prometheus's Targets page, then check the process on " + v.subject() + ".",
		}
	}
	return nil
}
