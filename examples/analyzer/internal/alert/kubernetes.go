package alert

import (
	"cmp"
	"strings"
)

// Pod returns the namespace and the pod that the alert is about. Either may be empty.
func (a *Alert) Pod() (namespace, pod string) {
	l := a.Labels
	// Prometheus renames a label to exported_… where the exporter's own is in its way.
	namespace = cmp.Or(l["exported_namespace"], l["namespace"], l["kubernetes_namespace"], l["k8s_namespace_name"])
	pod = cmp.Or(l["pod"], l["pod_name"], l["kubernetes_pod_name"], l["k8s_pod_name"])
	other := cmp.Or(l["deployment"], l["statefulset"], l["daemonset"], l["job_name"], l["node"], l["persistentvolumeclaim"])
	if l["exported_namespace"] != "" || other != "" && strings.Contains(pod, "kube-state-metrics") {
		pod = "" // It is the pod that reports, not one that is reported on.
	}
	return kubernetesName(namespace), kubernetesName(cmp.Or(l["exported_pod"], pod))
}

// Node returns the Kubernetes node that the alert names, if any.
func (a *Alert) Node() string {
	return kubernetesName(cmp.Or(a.Labels["node"], a.Labels["kubernetes_node"], a.Labels["k8s_node_name"]))
}

func kubernetesName(label string) string { return strings.ToLower(strings.TrimSpace(label)) }
