package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// resultLine captures a benchmark's case, mode, implementation and figures.
var resultLine = regexp.MustCompile(`^Benchmark(\S+)/(serial|parallel)/(\S+?)(?:-\d+)?\s+\d+\s+(.+)$`)

// results gathers the output of every round.
type results struct {
	cpu  string
	rows []*row // in the order first seen
}

// row is one case in one mode.
type row struct {
	name, mode string
	impls      []*impl
}

// impl holds one implementation's figures by unit, one for each round.
type impl struct {
	name    string
	figures map[string][]float64
}

// read takes in the output of "go test -bench", and reports whether it held a
// result.
func (r *results) read(out string) (found bool) {
	for line := range strings.Lines(out) {
		line = strings.TrimSpace(line)
		if cpu, ok := strings.CutPrefix(line, "cpu: "); ok {
			r.cpu = cpu
		}
		match := resultLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		found = true
		figures := r.row(match[1], match[2]).impl(match[3]).figures
		for fields := strings.Fields(match[4]); len(fields) >= 2; fields = fields[2:] {
			if value, err := strconv.ParseFloat(fields[0], 64); err == nil {
				figures[fields[1]] = append(figures[fields[1]], value)
			}
		}
	}
	return found
}

func (r *results) row(name, mode string) *row {
	if i := slices.IndexFunc(r.rows, func(r *row) bool { return r.name == name && r.mode == mode }); i >= 0 {
		return r.rows[i]
	}
	added := &row{name: name, mode: mode}
	r.rows = append(r.rows, added)
	return added
}

func (r *row) impl(name string) *impl {
	if i := slices.IndexFunc(r.impls, func(i *impl) bool { return i.name == name }); i >= 0 {
		return r.impls[i]
	}
	added := &impl{name: name, figures: map[string][]float64{}}
	r.impls = append(r.impls, added)
	return added
}

// variant returns what follows "breakwater" in the name of one of ours.
func (i *impl) variant() (suffix string, ours bool) { return strings.CutPrefix(i.name, "breakwater") }

// ns returns an implementation's time. Noise only adds to a serial time, so the
// best counts. It can cut a parallel one, since goroutines that lose a core stop
// contending, so there the median counts.
func (r *row) ns(i *impl) float64 {
	if r.mode == parallel {
		median, _ := i.median("ns/op")
		return median
	}
	return slices.Min(i.figures["ns/op"])
}

func (i *impl) median(unit string) (value float64, ok bool) {
	sorted := slices.Sorted(slices.Values(i.figures[unit]))
	if len(sorted) == 0 {
		return 0, false
	}
	return sorted[len(sorted)/2], true
}
