package evidence

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

const (
	// asTable asks for the columns of kubectl get, a fiftieth of the pods' size.
	asTable   = "application/json;as=Table;g=meta.k8s.io;v=v1"
	maxListed = 10000
	maxShares = 10
)

// podNames gives, for the label that names a workload, the form of its pods'
// names. The parts that Kubernetes makes up have no vowels.
var podNames = map[string]*regexp.Regexp{
	"deployment":  regexp.MustCompile(`^(.+)-[^-aeiou]{5,10}-[^-aeiou]{5}$`),
	"statefulset": regexp.MustCompile(`^(.+)-\d+$`),
	"daemonset":   regexp.MustCompile(`^(.+)-[^-aeiou]{5}$`),
	"job_name":    regexp.MustCompile(`^(.+)-[^-aeiou]{5}$`),
}

// targets is what an incident's members name in the cluster.
type targets struct {
	namespace string
	pods      map[string]string  // with the UID, where the alert gives one
	workloads map[[2]string]bool // by label and name, for members that name no pod
	nodes     []string
}

func targetsOf(alerts []alert.Alert) targets {
	t := targets{pods: map[string]string{}, workloads: map[[2]string]bool{}}
	for _, a := range alerts {
		if node := a.Node(); node != "" {
			t.nodes = append(t.nodes, node)
		}
		namespace, pod := a.Pod()
		if t.namespace = cmp.Or(t.namespace, namespace); namespace == "" || namespace != t.namespace {
			continue
		}
		if pod != "" {
			// A pod that was replaced under the same name may have an alert for each UID.
			if uid, seen := t.pods[pod]; seen && uid != a.Labels["uid"] {
				t.pods[pod] = ""
			} else {
				t.pods[pod] = a.Labels["uid"]
			}
			continue
		}
		for label := range podNames {
			if name := a.Labels[label]; name != "" {
				t.workloads[[2]string{label, name}] = true
			}
		}
	}
	return t
}

// covers reports whether a pod is a member's, or an ailing one of a member's workload.
func (t targets) covers(pod row) bool {
	if _, named := t.pods[pod.name]; named {
		return true
	}
	ready, containers, _ := strings.Cut(pod.ready, "/")
	if len(t.workloads) == 0 || pod.status == "Completed" || pod.status == "Running" && ready == containers {
		return false
	}
	for label, form := range podNames {
		if match := form.FindStringSubmatch(pod.name); match != nil && t.workloads[[2]string{label, match[1]}] {
			return true
		}
	}
	return false
}

// row is a line of kubectl get pods.
type row struct{ name, ready, status, node string }

// list returns the members' pods, and whether the whole namespace was read.
func (k *kubernetes) list(ctx context.Context, t targets) (rows []row, complete bool, err error) {
	table, err := read[struct {
		Metadata          struct{ Continue string }
		ColumnDefinitions []struct{ Name string }
		Rows              []struct{ Cells []any }
	}](ctx, k, request{
		path: []string{"namespaces", t.namespace, "pods"}, accept: asTable,
		query: url.Values{"includeObject": {"None"}, "limit": {strconv.Itoa(maxListed)}},
	})
	for _, line := range table.Rows {
		cells := map[string]string{}
		for i, column := range first(table.ColumnDefinitions, len(line.Cells)) {
			cells[column.Name] = strings.TrimPrefix(fmt.Sprint(line.Cells[i]), "<none>")
		}
		if pod := (row{cells["Name"], cells["Ready"], cells["Status"], cells["Node"]}); t.covers(pod) {
			rows = append(rows, pod)
		}
	}
	return rows, table.Metadata.Continue == "" && len(table.ColumnDefinitions) > 0, err
}

func (k *kubernetes) placement(rows []row) *incident.Placement {
	tally := func(value func(row) string) []incident.Share {
		shares := first(incident.Tally(rows, value), maxShares)
		for i := range shares {
			shares[i].Value = k.text.name(shares[i].Value)
		}
		return shares
	}
	return &incident.Placement{
		Pods:     len(rows),
		Nodes:    tally(func(r row) string { return r.node }),
		Statuses: tally(func(r row) string { return r.status }),
	}
}

// representatives picks the pods to read in detail: one of each status, the
// commonest first, and then others, on other nodes where there are any.
func representatives(rows []row) []string {
	var picked []row
	pick := func(fits func(row) bool) {
		at := slices.IndexFunc(rows, func(r row) bool { return fits(r) && !slices.Contains(picked, r) })
		if at >= 0 && len(picked) < maxPods {
			picked = append(picked, rows[at])
		}
	}
	for _, status := range first(incident.Tally(rows, func(r row) string { return r.status }), maxPods) {
		pick(func(r row) bool { return r.status == status.Value })
	}
	for range maxPods {
		pick(func(r row) bool { return !slices.ContainsFunc(picked, func(p row) bool { return p.node == r.node }) })
	}
	for range maxPods {
		pick(func(row) bool { return true })
	}
	names := make([]string, len(picked))
	for i, pod := range picked {
		names[i] = pod.name
	}
	return names
}
