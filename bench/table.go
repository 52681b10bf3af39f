package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// table returns Markdown with a line for each of our implementations in each row.
func table(rows []*row) string {
	var out strings.Builder
	out.WriteString("| Case | Mode | Ours, ns | Allocations | Peers, ns | Times faster | Target | Met | Other figures |\n")
	out.WriteString("|---|---|--:|--:|---|---|---|---|---|\n")
	for _, r := range rows {
		for _, ours := range r.impls {
			if suffix, ok := ours.variant(); ok {
				fmt.Fprintf(&out, "| %s | %s | %s |\n", r.name+suffix, r.mode, strings.Join(cells(r, ours), " | "))
			}
		}
	}
	return out.String()
}

// checks collects a line's targets, and which of them it misses.
type checks struct{ stated, missed []string }

func (c *checks) add(subject, bound string, met bool) {
	c.stated = append(c.stated, subject+" "+bound)
	if !met {
		c.missed = append(c.missed, subject)
	}
}

func (c *checks) verdict() string {
	switch {
	case len(c.missed) > 0:
		return "**no**: " + commas(c.missed)
	case len(c.stated) > 0:
		return "yes"
	}
	return ""
}

func cells(r *row, ours *impl) []string {
	var (
		times, speedups []string
		measured        = ratios{}
		fastestPeer     string
		result          checks
	)
	for _, peer := range r.peers() {
		times = append(times, peer.name+" "+number(r.ns(peer)))
		if peer.name != bare {
			measured[peer.name] = r.ns(peer) / r.ns(ours)
			fastestPeer = cmp.Or(fastestPeer, peer.name)
			// Rounded down, so that a miss never looks like its target.
			speedups = append(speedups, fmt.Sprintf("%.2fx", math.Floor(measured[peer.name]*100)/100))
		}
	}
	want := targets[r.name]
	wantRatios := want.ratiosFor(r.mode)
	for _, peer := range slices.Sorted(maps.Keys(wantRatios)) {
		// A peer that has a target and was not measured is a miss.
		if name := cmp.Or(peer, fastestPeer); name != "" {
			result.add(name, number(wantRatios[peer])+"x", measured[name] >= wantRatios[peer])
		}
	}
	for _, unit := range slices.Sorted(maps.Keys(want.atMost)) {
		value, ok := ours.median(unit)
		result.add(unit, "≤ "+number(want.atMost[unit]), ok && value <= want.atMost[unit])
	}
	allocations, _ := ours.median("allocs/op")
	return []string{
		number(r.ns(ours)), number(allocations), commas(times), commas(speedups),
		commas(result.stated), result.verdict(), commas(otherFigures(ours)),
	}
}

// peers returns the implementations that are not ours: the fastest first, and
// the bare one last.
func (r *row) peers() []*impl {
	peers := slices.DeleteFunc(slices.Clone(r.impls), func(i *impl) bool {
		_, ours := i.variant()
		return ours
	})
	rank := func(i *impl) float64 {
		if i.name == bare {
			return math.Inf(1)
		}
		return r.ns(i)
	}
	slices.SortStableFunc(peers, func(a, b *impl) int { return cmp.Compare(rank(a), rank(b)) })
	return peers
}

func otherFigures(i *impl) (figures []string) {
	for _, unit := range slices.Sorted(maps.Keys(i.figures)) {
		if value, _ := i.median(unit); !slices.Contains([]string{"ns/op", "B/op", "allocs/op"}, unit) {
			figures = append(figures, number(value)+" "+unit)
		}
	}
	return figures
}

// number writes three significant digits, or a whole number if that has more.
func number(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func commas(items []string) string { return strings.Join(items, ", ") }
