package metrics

import (
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

// series is one number in a snapshot S, and the way to export it.
type series[S any] struct {
	name, help string
	labels     prometheus.Labels
	read       func(*S) float64
	// sparse leaves the series out while it is zero. It is for features that few
	// guards use, where there may be thousands of guards.
	sparse bool
}

// number describes a series. A name that ends in "_total" is a counter's.
func number[S any, N ~int | ~uint64](name, help string, read func(*S) N) series[S] {
	return series[S]{name: name, help: help, read: func(s *S) float64 { return float64(read(s)) }}
}

func flag[S any](name, help string, read func(*S) bool) series[S] {
	return number(name, help, func(s *S) int {
		if read(s) {
			return 1
		}
		return 0
	})
}

// with adds a label whose value is fixed.
func (s series[S]) with(label, value string) series[S] {
	if s.labels == nil {
		s.labels = prometheus.Labels{}
	}
	s.labels[label] = value
	return s
}

func (s series[S]) unlessZero() series[S] {
	s.sparse = true
	return s
}

// source says where snapshots come from, and how their series are labelled.
type source[S any] struct {
	name      *string // nil for no "name" label
	keyLabel  string  // empty for no label of the key
	snapshots iter.Seq2[string, S]
}

// single is the source of a guard that has no keys.
func single[S any](name string, stats func() S) source[S] {
	return source[S]{name: &name, snapshots: once(stats)}
}

func once[S any](stats func() S) iter.Seq2[string, S] {
	return func(yield func(string, S) bool) { yield("", stats()) }
}

// members is the source of a group's guards.
func members[G interface{ Stats() S }, S any](name string, all func() iter.Seq2[string, G]) source[S] {
	return source[S]{name: &name, keyLabel: "key", snapshots: func(yield func(string, S) bool) {
		for key, guard := range all() {
			if !yield(key, guard.Stats()) {
				return
			}
		}
	}}
}

// member is the source of a guard that shares its metrics with groups. Its key
// is empty, which to Prometheus is the same as none.
func member[S any](name string, stats func() S) source[S] {
	return source[S]{name: &name, keyLabel: "key", snapshots: once(stats)}
}

type collector[S any] struct {
	source[S]
	series []series[S]
	descs  []*prometheus.Desc
}

func collect[S any](from source[S], all ...series[S]) prometheus.Collector {
	c := &collector[S]{source: from, series: all}
	var variable []string
	if from.keyLabel != "" {
		variable = []string{from.keyLabel}
	}
	for _, s := range all {
		if from.name != nil {
			s = s.with("name", labelValue(*from.name))
		}
		c.descs = append(c.descs, prometheus.NewDesc("breakwater_"+s.name, s.help, variable, s.labels))
	}
	return c
}

func (c *collector[S]) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c *collector[S]) Collect(out chan<- prometheus.Metric) {
	for key, snapshot := range c.snapshots {
		var values []string
		if c.keyLabel != "" {
			values = []string{labelValue(key)}
		}
		for i, s := range c.series {
			kind := prometheus.GaugeValue
			if strings.HasSuffix(s.name, "_total") {
				kind = prometheus.CounterValue
			}
			if value := s.read(&snapshot); value != 0 || !s.sparse {
				out <- prometheus.MustNewConstMetric(c.descs[i], kind, value, values...)
			}
		}
	}
}

// labelValue makes text valid UTF-8. It never gives two texts the same value,
// since a repeated series fails a scrape as surely as an invalid one.
func labelValue(text string) string {
	if !utf8.ValidString(text) || strings.HasPrefix(text, `"`) {
		return strconv.Quote(text)
	}
	return text
}

// joined is several collectors as one.
type joined []prometheus.Collector

func (j joined) Describe(out chan<- *prometheus.Desc) {
	for _, c := range j {
		c.Describe(out)
	}
}

func (j joined) Collect(out chan<- prometheus.Metric) {
	for _, c := range j {
		c.Collect(out)
	}
}
