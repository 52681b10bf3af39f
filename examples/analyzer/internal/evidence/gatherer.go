// Package evidence reads what Prometheus and Kubernetes know about an incident,
// and offers the same reads to a model as tools.
//
// It only reads, and only from the servers that it is configured with. All text
// that leaves it is redacted, and then capped in size.
package evidence

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Timeout is the longest that Gather, or a tool, waits for a source.
const Timeout = 10 * time.Second

// Config says which sources to read. With none, there is no evidence.
type Config struct {
	// PrometheusURL may carry a user and password for basic authentication.
	PrometheusURL secret.Value
	// Kubeconfig is a path, or a list of them as in $KUBECONFIG. If it is empty
	// and InCluster is set, the pod's service account is used.
	Kubeconfig string
	InCluster  bool
	// Cluster is the value of the label "cluster" that the sources cover, if they
	// cover one of several. Another cluster may have pods of the same names.
	Cluster string

	Tracker  *degrade.Tracker
	Redactor *secret.Redactor
	// ProbeInterval paces the probes of a source that is down. The default is 30s.
	ProbeInterval time.Duration
	// Concurrency is the number of workers that gather at once. The default is 5.
	Concurrency int
}

// Gatherer collects evidence. It is safe for concurrent use.
type Gatherer struct {
	readers []reader
	cluster string
	text    scrubber
}

// reader is one configured source of evidence.
type reader interface {
	// gather fills in its own fields of found, and returns what it had to leave out.
	gather(ctx context.Context, alerts []alert.Alert, found *incident.Evidence) (gaps []string)
	tools() []incident.Tool
	dependency() dependency.Dependency
}

// New checks the configuration. It contacts nothing.
func New(config Config) (*Gatherer, error) {
	if config.Concurrency < 0 || config.ProbeInterval < 0 {
		return nil, errors.New("evidence: Concurrency and ProbeInterval must not be negative")
	}
	config.Concurrency = cmp.Or(config.Concurrency, 5)
	config.ProbeInterval = cmp.Or(config.ProbeInterval, 30*time.Second)

	g := &Gatherer{cluster: strings.TrimSpace(config.Cluster), text: scrubber{config.Redactor}}
	if config.PrometheusURL.IsSet() {
		source, err := newPrometheus(config)
		if err != nil {
			return nil, err
		}
		g.readers = append(g.readers, source)
	}
	if config.Kubeconfig != "" || config.InCluster {
		source, err := newKubernetes(config)
		if err != nil {
			return nil, config.Redactor.Error(err)
		}
		g.readers = append(g.readers, source)
	}
	return g, nil
}

// Gather reads the sources, in parallel, about the members of one incident. It
// never fails: what could not be read is named in the evidence's Gaps, and a
// source that is known to be down is not waited for.
func (g *Gatherer) Gather(ctx context.Context, alerts []alert.Alert) incident.Evidence {
	var found incident.Evidence
	if other := g.otherCluster(alerts); other != "" {
		found.Gaps = []string{g.text.message("No evidence was read: it covers cluster " + g.cluster + ", not " + other + ".")}
		return found
	}
	gaps := make([][]string, len(g.readers))
	var group sync.WaitGroup
	for i, source := range g.readers {
		group.Go(func() { gaps[i] = source.gather(ctx, alerts, &found) })
	}
	group.Wait()
	for _, gap := range slices.Concat(gaps...) {
		found.Gaps = append(found.Gaps, g.text.line(gap, maxMessage))
	}
	return found
}

// otherCluster returns the incident's cluster, if the sources are known not to cover it.
func (g *Gatherer) otherCluster(alerts []alert.Alert) string {
	if g.cluster == "" || len(g.readers) == 0 || len(alerts) == 0 || strings.EqualFold(alerts[0].Labels["cluster"], g.cluster) {
		return ""
	}
	return alerts[0].Labels["cluster"]
}

// Tools returns the questions that a model may put to the configured sources.
func (g *Gatherer) Tools() []incident.Tool {
	var tools []incident.Tool
	for _, source := range g.readers {
		tools = append(tools, source.tools()...)
	}
	return tools
}

// Dependencies returns the configured sources, as the subsystems "prometheus"
// and "kubernetes". The caller schedules their probes.
func (g *Gatherer) Dependencies() []dependency.Dependency {
	var dependencies []dependency.Dependency
	for _, source := range g.readers {
		dependencies = append(dependencies, source.dependency())
	}
	return dependencies
}
