package source

import (
	"fmt"
	"hash/fnv"

	"github.com/prometheus/common/model"
)

// wellKnown reports whether the analyzer reads the label or annotation.
func wellKnown(lower string) bool {
	switch lower {
	case "alertname", "rulename", "severity", "priority", "cluster", "namespace", "pod", "container", "image", "reason",
		"persistentvolumeclaim", "deployment", "statefulset", "daemonset", "job_name",
		"node", "kubernetes_node", "host", "instance", "service", "job", "mountpoint", "device",
		"summary", "description", "message", "runbook", "runbook_url":
		return true
	}
	return false
}

// pairs reads labels or annotations. Well-known names are put in lower case and
// always kept. Others keep their case, since it matters to Prometheus. To
// Prometheus an empty value is no label, so it is none here.
//
// lost is a hash of what was cut or left out, whatever its order.
func (r *reader) pairs(expected, maxPairs, maxBytes int) (pairs map[string]string, lost uint64) {
	for isObject := r.enter('{'); isObject && r.more(); {
		name, lower := r.name()
		value := r.text()
		if name == "" || value == "" {
			continue
		}
		if name != lower && wellKnown(lower) && pairs[lower] == "" {
			name = lower
		}
		full := len(pairs) >= maxPairs && !wellKnown(name)
		if full || len(name) > maxNameBytes || len(value) > maxBytes {
			lost += hash(name + "\xff" + value)
		}
		if full {
			continue
		}
		if pairs == nil {
			pairs = make(map[string]string, expected)
		}
		pairs[cut(name, maxNameBytes)] = cut(value, maxBytes)
	}
	r.count(len(pairs))
	return pairs, lost
}

func (r *reader) count(fields int) {
	if r.fields += fields; r.fields > MaxFields {
		r.fail(fmt.Errorf("%w: it has more than %d labels and annotations", ErrTooLarge, MaxFields))
	}
}

// fingerprint is the one that Alertmanager gives the same labels. lost keeps
// apart alerts that differ only in what was cut from them.
func fingerprint(labels map[string]string, lost uint64) string {
	return model.Fingerprint(model.LabelsToSignature(labels) + lost).String()
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// set adds a pair unless its value is empty or its name is taken.
func set(pairs *map[string]string, name, value string) {
	if value == "" || (*pairs)[name] != "" {
		return
	}
	if *pairs == nil {
		*pairs = map[string]string{}
	}
	(*pairs)[name] = value
}
