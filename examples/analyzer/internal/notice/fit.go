package notice

import (
	"sort"
	"unicode/utf8"
)

// Limit is the room that a channel has for a text.
type Limit struct {
	Max int
	// Size measures a text as the channel will, escapes included. It counts at
	// least one for each character.
	Size func(string) int
}

func (l Limit) holds(text string) bool {
	return len(text) <= l.maxBytes() && l.Size(text) <= l.Max
}

func (l Limit) maxBytes() int { return l.Max * utf8.UTFMax }

// Cut shortens text to fit, at a character boundary.
func (l Limit) Cut(text string) string {
	if l.holds(text) {
		return text
	}
	cut, _ := l.longest(0, min(len(text), l.maxBytes()), func(width int) string { return shorten(text, width) })
	return cut
}

// longest returns render(n) for the greatest n from floor to ceiling that fits.
func (l Limit) longest(floor, ceiling int, render func(int) string) (text string, ok bool) {
	if text = render(floor); !l.holds(text) {
		return "", false
	}
	sort.Search(ceiling-floor, func(i int) bool {
		longer := render(floor + 1 + i)
		if !l.holds(longer) {
			return true
		}
		text = longer
		return false
	})
	return text, true
}

// Fit returns as much of Body as fits, and gives up the least useful parts
// first. The total, the link, and the start of the first cause and next step
// always stay, given a Max of 1,200 and links of a usual length.
func (n Notification) Fit(l Limit) string {
	sections := n.sections()
	d := detailOf(l.maxBytes())
	if text := n.render(sections, d); l.holds(text) {
		return text
	}
	// No entry is shorter than this, so more of them cannot fit.
	const shortestEntry = 16
	d.entries = max(l.Max/shortestEntry, 1)
	for _, step := range []struct {
		knob  *int
		floor int
	}{
		{&d.members, 10},
		{&d.nameWidth, 100},
		{&d.itemWidth, 400},
		{&d.mainWidth, 1200},
		{&d.others, 12},
		{&d.members, 3},
		{&d.expanded, 1},
		{&d.entries, 5},
		{&d.evidence, 3},
		{&d.caveats, 2},
		{&d.itemWidth, 160},
		{&d.mainWidth, 500},
		{&d.entries, 1},
		{&d.members, 1},
		{&d.others, 0},
		{&d.evidence, 0},
		{&d.caveats, 0},
		{&d.runbook, 0},
		{&d.nameWidth, 24},
		{&d.members, 0},
		{&d.mainWidth, 16},
	} {
		text, ok := l.longest(step.floor, *step.knob, func(value int) string {
			*step.knob = value
			return n.render(sections, d)
		})
		if ok {
			return text
		}
	}
	return l.Cut(n.render(sections, d))
}
