package evidence

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/internal/testserver"
)

// cluster is a real kube-apiserver and etcd. It has no controllers, so tests
// write each status themselves, and a stand-in for the kubelet serves the logs.
type cluster struct {
	t              *testing.T
	url, authority string
	admin          string // a kubeconfig
	client         *http.Client
	kubelet        *httptest.Server
	logs           sync.Map // by "pod/container", with "/previous" for the run before
}

const adminToken = "admin-token"

func startCluster(t *testing.T) *cluster {
	etcd, apiserver := testserver.Find(t, "etcd"), testserver.Find(t, "kube-apiserver")
	testserver.Find(t, "kubectl")
	c := &cluster{t: t}
	c.kubelet = httptest.NewTLSServer(http.HandlerFunc(c.serveLog))
	t.Cleanup(c.kubelet.Close)
	c.client = c.kubelet.Client()

	// The API server borrows httptest's certificate, which is valid for 127.0.0.1.
	certificate := c.kubelet.TLS.Certificates[0]
	c.authority = writePEM(t, "CERTIFICATE", certificate.Certificate[0])
	servingKey, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	signingKey, err := x509.MarshalECPrivateKey(signer)
	require.NoError(t, err)
	signing := writePEM(t, "EC PRIVATE KEY", signingKey)

	store, peer := "http://"+testserver.FreeAddr(t), "http://"+testserver.FreeAddr(t)
	testserver.Start(t, exec.Command(etcd, "--data-dir", t.TempDir(), "--unsafe-no-fsync",
		"--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	testserver.AwaitHTTP(t, store+"/health")

	address := testserver.FreeAddr(t)
	_, port, _ := net.SplitHostPort(address)
	c.url = "https://" + address
	testserver.Start(t, exec.Command(apiserver, "--etcd-servers", store,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", port, "--endpoint-reconciler-type=none",
		// It dials a node by its InternalIP alone, never by name, and addNode makes that 127.0.0.1.
		"--kubelet-preferred-address-types=InternalIP",
		"--tls-cert-file", c.authority, "--tls-private-key-file", writePEM(t, "PRIVATE KEY", servingKey),
		"--service-account-key-file", signing, "--service-account-signing-key-file", signing, "--service-account-issuer", c.url,
		"--service-cluster-ip-range=10.96.0.0/24", "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount",
		"--token-auth-file", writeFile(t, "tokens", adminToken+",admin,admin,system:masters\n")))
	testserver.Await(t, "kube-apiserver", func() bool {
		code, _ := c.send(adminToken, http.MethodGet, "/readyz", "")
		return code == http.StatusOK
	})
	c.admin = kubeconfig(t, c.url, c.authority, adminToken)
	return c
}

func writePEM(t *testing.T, kind string, content []byte) string {
	return writeFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
}

func (c *cluster) serveLog(w http.ResponseWriter, r *http.Request) {
	key := strings.TrimPrefix(r.URL.Path, "/containerLogs/shop/")
	if r.URL.Query().Get("previous") == "true" {
		key += "/previous"
	}
	if text, ok := c.logs.Load(key); ok {
		fmt.Fprint(w, text)
		return
	}
	http.Error(w, "the runtime is not answering", http.StatusInternalServerError)
}

// send returns the answer's code, or 0 if there was none.
func (c *cluster) send(token, method, path, body string) (int, string) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (c *cluster) write(method, path, body string) {
	code, text := c.send(adminToken, method, path, body)
	require.Equal(c.t, 2, code/100, text)
}

func (c *cluster) kubectl(arguments ...string) string {
	cmd := exec.Command("kubectl", append([]string{"--kubeconfig", c.admin, "--cache-dir", c.t.TempDir()}, arguments...)...)
	cmd.Env = append(os.Environ(), "KUBERC=off")
	output, err := cmd.CombinedOutput()
	require.NoError(c.t, err, string(output))
	return strings.TrimSpace(string(output))
}

func stamp(ago time.Duration) string { return time.Now().Add(-ago).UTC().Format(time.RFC3339) }

func (c *cluster) addNode(name, ready, reason, message string) {
	c.write(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q}, "status": {
		"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %d}},
		"conditions": [{"type": "Ready", "status": %q, "reason": %q, "message": %q, "lastTransitionTime": %q}]}}`,
		name, c.kubelet.Listener.Addr().(*net.TCPAddr).Port, ready, reason, message, stamp(10*time.Minute)))
}

// addPod adds a pod to the namespace shop, with a healthy sidecar and the container app in the given state.
func (c *cluster) addPod(name, node, state string) {
	c.write(http.MethodPost, "/api/v1/namespaces/shop/pods", fmt.Sprintf(`{
		"metadata": {"name": %q, "annotations": {"note": "unlisted-annotation"}}, "spec": {"nodeName": %q, "containers": [
			{"name": "proxy", "image": "proxy:1"},
			{"name": "app", "image": "shop/checkout:v42", "args": ["unlisted-argument"], "resources": {"limits": {"memory": "128Mi"}},
			 "env": [{"name": "GREETING", "value": "unlisted-value"}]}]}}`, name, node))
	status := `"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable",
		"message": "0/2 nodes are available: 2 Insufficient memory."}]`
	if node != "" {
		status = `"phase": "Running", "containerStatuses": [{"name": "proxy", "ready": true, "state": {"running": {}}},
			{"name": "app", ` + cmp.Or(state, `"ready": true, "state": {"running": {}}`) + `}]`
	}
	c.write(http.MethodPatch, "/api/v1/namespaces/shop/pods/"+name+"/status", `{"status": {`+status+`}}`)
}

func (c *cluster) addEvent(pod, uid, reason, message string) {
	c.write(http.MethodPost, "/api/v1/namespaces/shop/events", fmt.Sprintf(`{"metadata": {"generateName": "event-"},
		"involvedObject": {"kind": "Pod", "namespace": "shop", "name": %q, "uid": %q},
		"type": "Warning", "reason": %q, "message": %q, "count": 3, "lastTimestamp": %q}`, pod, uid, reason, message, stamp(time.Minute)))
}

func crashed(code int, reason string) string {
	return fmt.Sprintf(`"restartCount": 7, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
		"lastState": {"terminated": {"exitCode": %d, "reason": %q, "finishedAt": %q}}`, code, reason, stamp(2*time.Minute))
}
