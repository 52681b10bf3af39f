package evidence

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/retry"
)

// validName matches the names that Kubernetes gives to objects. None of them
// can leave its place in a path or a field selector.
var validName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$`)

// kubernetes reads from the API server. It takes the credentials and TLS from
// client-go, but makes its own requests: client-go's retry, log, and read
// without limit.
type kubernetes struct {
	*guard
	server *url.URL
	client *http.Client
}

func newKubernetes(config Config) (*kubernetes, error) {
	origin, load := "the pod's service account", rest.InClusterConfig
	if config.Kubeconfig != "" {
		origin, load = "KUBECONFIG", func() (*rest.Config, error) { return loadKubeconfig(config.Kubeconfig) }
	}
	k := &kubernetes{}
	if err := k.connect(load); err != nil {
		return nil, fmt.Errorf("evidence: %s: %w", origin, err)
	}
	var err error
	k.guard, err = newGuard("kubernetes", config, k.ping)
	return k, err
}

// loadKubeconfig reads the given files alone. The usual loader would fall back
// on ~/.kube/config and on the pod's service account.
func loadKubeconfig(paths string) (*rest.Config, error) {
	rules := clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(paths)}
	if len(rules.Precedence) == 1 {
		rules.ExplicitPath = paths // so that a missing file is an error
	}
	merged, err := rules.Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*merged, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("%s has no current context that names a cluster", paths)
	}
	return config, err
}

func (k *kubernetes) connect(load func() (*rest.Config, error)) error {
	config, err := load()
	if err != nil {
		return err
	}
	config.UserAgent = "breakwater-analyzer"
	if k.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return err
	}
	transport, err := rest.TransportFor(config)
	k.client = newClient(transport)
	return err
}

// ping reads one pod. A refusal is worth reporting to someone who checks the
// configuration, but must not keep a server from recovering: an account may be
// bound to a few namespaces only.
func (k *kubernetes) ping(ctx context.Context) error {
	_, err := k.get(ctx, request{path: []string{"pods"}, query: url.Values{"limit": {"1"}}, accept: asTable})
	if answered(err, http.StatusForbidden) && k.tracker.Health(k.name).Level != degrade.Healthy {
		return nil
	}
	return err
}

// request is a GET below /api/v1.
type request struct {
	path   []string
	query  url.Values
	accept string
}

func (k *kubernetes) get(ctx context.Context, r request) ([]byte, error) {
	if err := checkNames(r.path...); err != nil {
		return nil, err
	}
	target := k.server.JoinPath("/api/v1").JoinPath(r.path...)
	target.RawQuery = r.query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, plainly(err)
	}
	request.Header.Set("Accept", cmp.Or(r.accept, "application/json, */*"))
	response, err := k.client.Do(request)
	if err != nil {
		return nil, plainly(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		var status struct{ Message string }
		_ = json.Unmarshal(body, &status) // A proxy's page has no message, and the code says enough.
		return nil, &statusError{response.StatusCode, status.Message}
	}
	if err != nil {
		return nil, plainly(err)
	}
	return body, nil
}

// read gets an object and decodes the fields that T declares.
func read[T any](ctx context.Context, k *kubernetes, r request) (object T, err error) {
	body, err := k.get(ctx, r)
	if err == nil {
		err = json.Unmarshal(body, &object)
	}
	return object, err
}

func checkNames(names ...string) error {
	for _, name := range names {
		if !validName.MatchString(name) {
			return retry.Permanent(fmt.Errorf(`%q is not a Kubernetes name: those have only a-z, 0-9, "-" and "."`, name))
		}
	}
	return nil
}

// statusError is an answer other than 200.
type statusError struct {
	code    int
	message string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s (%d)", cmp.Or(e.message, http.StatusText(e.code)), e.code)
}

// Permanent reports whether the server works, and refused this request alone.
func (e *statusError) Permanent() bool {
	return e.code == http.StatusBadRequest || e.code == http.StatusForbidden || e.code == http.StatusNotFound
}

func answered(err error, code int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.code == code
}
