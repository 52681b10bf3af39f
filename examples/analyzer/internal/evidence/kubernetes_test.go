package evidence

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/internal/testserver"
)

func TestRealKubernetes(t *testing.T) {
	c := startCluster(t)
	applied := c.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", "../../deploy/kubernetes")
	token := c.kubectl("-n", "analyzer", "create", "token", "analyzer")
	c.write(http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": "shop"}}`)
	c.addNode("good-node", "True", "KubeletReady", "kubelet is posting ready status")
	c.addNode("dead-node", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")
	c.addPod("oom", "good-node", crashed(137, "OOMKilled"))
	c.logs.Store("oom/app/previous", "connecting to postgres://shop:"+password+"@db/shop\nloading the catalogue\n")
	c.logs.Store("oom/app", "the current run\n")
	testserver.Await(t, "the role to take effect", func() bool {
		code, _ := c.send(token, http.MethodGet, "/api/v1/pods", "")
		return code == http.StatusOK
	})
	as := func(t *testing.T, token string) rig {
		return newRig(t, Config{Kubeconfig: kubeconfig(t, c.url, c.authority, token)})
	}

	t.Run("the manifests apply, and their pod meets the restricted standard", func(t *testing.T) {
		assert.Contains(t, applied, "statefulset.apps/analyzer created")
		c.write(http.MethodPatch, "/apis/apps/v1/namespaces/analyzer/statefulsets/analyzer",
			`{"spec": {"template": {"spec": {"volumes": [{"name": "data"}, {"name": "tmp"}, {"name": "secrets"}]}}}}`)
		spec := c.kubectl("-n", "analyzer", "get", "statefulset/analyzer", "-o", "jsonpath={.spec.template.spec}")
		code, text := c.send(adminToken, http.MethodPost, "/api/v1/namespaces/analyzer/pods", `{"metadata": {"name": "ours"}, "spec": `+spec+`}`)
		assert.Equal(t, http.StatusCreated, code, text)
		_, text = c.send(adminToken, http.MethodPost, "/api/v1/namespaces/analyzer/pods",
			`{"metadata": {"name": "lax"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}`)
		assert.Contains(t, text, "violates PodSecurity")
	})

	t.Run("the account can neither write nor read a Secret", func(t *testing.T) {
		for _, request := range [][2]string{
			{http.MethodGet, "secrets"}, {http.MethodGet, "secrets/any"}, {http.MethodGet, "configmaps"},
			{http.MethodPost, "pods"}, {http.MethodDelete, "pods/oom"}, {http.MethodPatch, "pods/oom"},
			{http.MethodPost, "events"}, {http.MethodGet, "pods/oom/exec"}, {http.MethodPost, "pods/oom/eviction"},
		} {
			code, _ := c.send(token, request[0], "/api/v1/namespaces/shop/"+request[1], "{}")
			assert.Equal(t, http.StatusForbidden, code, request)
		}
	})

	t.Run("an OOM-killed pod is named, with the log of its previous run", func(t *testing.T) {
		evidence, analysis := as(t, token).analyze(podAlert("KubePodCrashLooping", "oom"))
		assert.Empty(t, evidence.Gaps)
		assert.Equal(t, "Container app of pod oom ran out of memory (OOMKilled); its limit is 128Mi.", analysis.Cause)
		assert.Contains(t, analysis.NextStep, "kubectl -n shop logs pod/oom -c app --previous")
		assert.Contains(t, asJSON(t, evidence.Sections()), "loading the catalogue")
		assert.NotContains(t, asJSON(t, evidence), password)
		assert.NotContains(t, asJSON(t, evidence), "unlisted")
	})

	t.Run("a failing pull is named, without the events of an earlier pod", func(t *testing.T) {
		c.addPod("pull", "good-node", `"state": {"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling image"}}`)
		c.addEvent("pull", "an-earlier-pod", "Failed", "Failed to pull image: unauthorized")
		c.addEvent("pull", c.kubectl("-n", "shop", "get", "pod/pull", "-o", "jsonpath={.metadata.uid}"),
			"Failed", `Failed to pull image "shop/checkout:v42": manifest unknown`)
		evidence, analysis := as(t, token).analyze(podAlert("KubeContainerWaiting", "pull"))
		assert.Empty(t, evidence.Gaps)
		assert.Len(t, evidence.Pods[0].Events, 1)
		assert.Equal(t, "Pod pull cannot pull its image shop/checkout:v42 (ImagePullBackOff): the registry does not have it.", analysis.Cause)
	})

	t.Run("50 pods on one dead node blame the node", func(t *testing.T) {
		var alerts []alert.Alert
		for i := range 50 {
			c.addPod(fmt.Sprint("web-", i), "dead-node", "")
			alerts = append(alerts, podAlert("KubePodNotReady", fmt.Sprint("web-", i)))
		}
		evidence, analysis := as(t, token).analyze(append(alerts, podAlert("KubePodNotReady", "deleted"))...)
		assert.Empty(t, evidence.Gaps, "a dead node is not asked for logs")
		assert.Equal(t, &incident.Placement{
			Pods: 50, Gone: 1, Nodes: []incident.Share{{Value: "dead-node", Count: 50}}, Statuses: []incident.Share{{Value: "Running", Count: 50}},
		}, evidence.Placement)
		assert.Len(t, evidence.Pods, maxPods)
		assert.Equal(t, "Node dead-node is down (NotReady), and all 50 pods run on it.", analysis.Cause)
		assert.Contains(t, analysis.Evidence[0], "Kubelet stopped posting node status.")
	})

	t.Run("an alert about a node is not about the exporter's pod", func(t *testing.T) {
		evidence, analysis := as(t, token).analyze(
			firing("KubeNodeNotReady", "", "node", "dead-node", "namespace", "monitoring", "pod", "kube-state-metrics-0"))
		assert.Empty(t, evidence.Gaps)
		assert.Equal(t, "Node dead-node is down (NotReady).", analysis.Cause)
	})

	t.Run("an alert about a deployment finds its ailing pods", func(t *testing.T) {
		c.addPod("api-7d9f8b6c5d-bbbbb", "good-node", "")
		c.addPod("api-7d9f8b6c5d-x7k2p", "", "")
		c.addPod("api-gateway-x7k2p", "good-node", crashed(1, "Error"))
		evidence, analysis := as(t, token).analyze(firing("KubeDeploymentReplicasMismatch", "", "namespace", "shop", "deployment", "api"))
		assert.Len(t, evidence.Pods, 1)
		assert.Equal(t, "Pod api-7d9f8b6c5d-x7k2p cannot be scheduled: 0/2 nodes are available: 2 Insufficient memory.", analysis.Cause)
	})

	t.Run("a failing kubelet, a missing pod and a bad name leave gaps and trip nothing", func(t *testing.T) {
		c.addPod("no-log", "good-node", crashed(2, "Error"))
		r := as(t, token)
		for pod, gap := range map[string]string{
			"no-log": "did not give the log of no-log", "deleted": "has no pod shop/deleted", "../secrets": "is not a Kubernetes name",
		} {
			evidence, analysis := r.analyze(podAlert("KubePodCrashLooping", pod))
			require.Len(t, evidence.Gaps, 1)
			assert.Contains(t, evidence.Gaps[0], gap)
			assert.Equal(t, evidence.Gaps, analysis.Caveats)
		}
		_, err := r.call("pod_logs", `{"namespace": "shop", "pod": "no-log"}`)
		assert.ErrorContains(t, err, "500")
		_, err = r.call("pod_logs", `{"namespace": "shop", "pod": "oom", "container": "other"}`)
		assert.ErrorContains(t, err, "container other is not valid")
		_, err = r.call("pod_status", `{"namespace": "shop", "pod": "deleted"}`)
		assert.ErrorContains(t, err, "not found")
		assert.Equal(t, degrade.Healthy, r.level("kubernetes"))
	})

	t.Run("another pod of the same name is not taken for the alert's", func(t *testing.T) {
		a := podAlert("KubePodCrashLooping", "oom")
		a.Labels["uid"] = c.kubectl("-n", "shop", "get", "pod/oom", "-o", "jsonpath={.metadata.uid}")
		assert.Len(t, as(t, token).gather(a).Pods, 1)
		a.Labels["uid"] = "00000000-0000-0000-0000-000000000000"
		evidence := as(t, token).gather(a)
		assert.Empty(t, evidence.Pods)
		assert.Contains(t, evidence.Gaps[0], "another pod named shop/oom")
	})

	t.Run("the tools answer, and show no environment", func(t *testing.T) {
		c.addEvent("oom", "", "BackOff", "restarting with password="+password)
		r := as(t, token)
		for _, call := range [][3]string{
			{"pod_status", "", "last exited with code 137 (OOMKilled)"},
			{"pod_events", "", "Warning BackOff (3 times)"},
			{"pod_logs", "", "the current run"},
			{"pod_logs", `, "previous": true, "lines": "2"`, "postgres://shop:"},
		} {
			answer, err := r.call(call[0], `{"namespace": "shop", "pod": "oom"`+call[1]+`}`)
			require.NoError(t, err)
			assert.Contains(t, answer, call[2])
			assert.NotContains(t, answer, password)
			assert.NotContains(t, answer, "unlisted")
		}
		assert.NoError(t, r.Dependencies()[0].Probe(t.Context()))
	})

	t.Run("a missing role is reported but trips nothing, and a bad token degrades", func(t *testing.T) {
		c.kubectl("-n", "shop", "create", "serviceaccount", "unbound")
		r := as(t, c.kubectl("-n", "shop", "create", "token", "unbound"))
		assert.Contains(t, r.gather(podAlert("Any", "oom")).Gaps[0], "forbidden")
		assert.Equal(t, degrade.Healthy, r.level("kubernetes"))
		assert.ErrorContains(t, r.Dependencies()[0].Probe(t.Context()), "forbidden")
		r.tracker.Report("kubernetes", degrade.Degraded, "an outage")
		assert.NoError(t, r.Dependencies()[0].Probe(t.Context()), "a narrow role must not prevent recovery")

		r = as(t, "expired")
		assert.Contains(t, r.gather(podAlert("Any", "oom")).Gaps[0], "Unauthorized")
		assert.Equal(t, degrade.Degraded, r.level("kubernetes"))
	})
}
