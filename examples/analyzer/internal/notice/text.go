package notice

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "…"

// line makes outside text safe to put in a line: it cannot start another, drive
// a terminal or reorder what follows it.
func line(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsControl(r), r == '\u2028', r == '\u2029':
			return ' '
		case unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, text))
}

// paragraph is line for text whose line breaks matter, such as commands. Later
// lines are indented, so that none passes for a part of the message.
func paragraph(text string) string {
	var lines []string
	for l := range strings.Lines(text) {
		if l = line(l); l != "" {
			lines = append(lines, l)
		}
	}
	return strings.Join(lines, "\n  ")
}

func paragraphs(texts []string) (kept []string) {
	for _, text := range texts {
		if text = paragraph(text); text != "" {
			kept = append(kept, text)
		}
	}
	return kept
}

// shorten cuts text to at most width bytes and an ellipsis.
func shorten(text string, width int) string {
	if len(text)-len(ellipsis) <= width {
		return text
	}
	for width > 0 && !utf8.RuneStart(text[width]) {
		width--
	}
	return text[:width] + ellipsis
}

// count gives a number with its noun, as in "1 alert" and "5000 alerts".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
