package notice

import (
	"math"
	"slices"
	"strings"
)

// detail says how much of each part a body shows.
type detail struct {
	members   int // alerts named for each incident
	evidence  int // items of evidence
	caveats   int
	runbook   int // 0 or 1: a link is shown whole or not at all
	entries   int // incidents and notes
	expanded  int // entries that have their next step and links
	others    int // names of the incidents past the entries
	nameWidth int // bytes of a name
	itemWidth int // bytes of an item of evidence, or a caveat
	mainWidth int // bytes of a cause, a next step or a note
}

func detailOf(n int) detail { return detail{n, n, n, n, n, n, n, n, n, n} }

// Body returns the whole message as plain text, without its title.
func (n Notification) Body() string { return n.render(n.sections(), detailOf(math.MaxInt)) }

func (n Notification) render(sections []section, d detail) string {
	var blocks []string
	switch len(sections) {
	case 0:
	case 1:
		blocks = sections[0].inFull(d, n.Reason)
	default:
		blocks = append(blocks, join(" ", total(sections)+".", n.Reason))
		shown := first(sections, d.entries)
		for i := range shown {
			blocks = append(blocks, shown[i].inBrief(d, i < d.expanded))
		}
		blocks = append(blocks, rest(sections[len(shown):], d.others, d.nameWidth))
	}
	for _, note := range first(n.Notes, d.entries) {
		blocks = append(blocks, shorten(note, d.mainWidth))
	}
	if len(n.Notes) > d.entries {
		blocks = append(blocks, "Not shown: "+count(len(n.Notes)-d.entries, "change")+".")
	}
	return join("\n\n", append(blocks, labelled("Details: ", n.Link))...)
}

// inFull renders an incident that has a message to itself.
func (s *section) inFull(d detail, reason string) []string {
	var evidence, caveats, runbook string
	if !s.over() {
		evidence = labelled("Evidence:\n", bullets("- ", first(s.Evidence, d.evidence), d.itemWidth))
		caveats = bullets("Note: ", first(s.Caveats, d.caveats), d.itemWidth)
		runbook = s.runbook(d)
	}
	opening, state := s.cause(d.mainWidth), s.state()
	if s.resolved() == len(s.alerts) { // The news is the resolve.
		opening, state = join("\n", state, opening), ""
	}
	return []string{
		opening,
		evidence,
		join("\n", s.nextStep(d.mainWidth), runbook),
		join("\n", labelled("Analyst: ", s.analyst(d.nameWidth)), caveats, reason),
		join("\n", s.members(d.members, d.nameWidth), state),
	}
}

// inBrief renders an incident as an entry of a digest.
func (s *section) inBrief(d detail, expanded bool) string {
	var nextStep, runbook, link string
	analyst := string(s.Analyst)
	if expanded {
		nextStep, runbook, link, analyst = s.nextStep(d.mainWidth), s.runbook(d), s.Link, s.analyst(d.nameWidth)
	}
	return join("\n",
		s.heading(d.nameWidth)+", "+s.members(d.members, d.nameWidth),
		join(" ", s.state(), s.cause(d.mainWidth)),
		nextStep, runbook, labelled("Analyst: ", analyst), link)
}

func (s *section) runbook(d detail) string {
	if d.runbook == 0 || s.over() {
		return ""
	}
	return labelled("Runbook: ", s.Runbook)
}

func bullets(mark string, items []string, width int) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = mark + shorten(item, width)
	}
	return strings.Join(lines, "\n")
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
