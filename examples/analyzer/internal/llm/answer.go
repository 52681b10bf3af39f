package llm

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// heading matches the form that was asked for, and the Markdown that models
// dress it in.
var heading = regexp.MustCompile(`(?i)^[\s#*_\d.)]*(?:(?:root|likely) )?(cause|evidence|next[ _]steps?)[*_ ]*(?::[*_]*|$)`)

var bullet = regexp.MustCompile(`^\s*(?:[-*•]|\d+[.)])\s+`)

// parseAnswer reads a model's answer. One with no headings is all cause.
func parseAnswer(answer string) (a incident.Analysis) {
	var preamble string
	section := ""
	for line := range strings.Lines(answer) {
		if match := heading.FindStringSubmatch(strings.TrimRight(line, "\r\n")); match != nil {
			section, line = strings.ToLower(match[1][:1]), line[len(match[0]):]
		}
		switch line = bullet.ReplaceAllString(line, ""); section {
		case "c":
			a.Cause += line
		case "e":
			if fact := tidy(line, 400); fact != "" && len(a.Evidence) < 8 {
				a.Evidence = append(a.Evidence, fact)
			}
		case "n":
			a.NextStep += line
		default:
			preamble += line
		}
	}
	a.Cause = cmp.Or(tidy(a.Cause, 800), tidy(preamble, 2000), "The model named no cause.")
	a.NextStep = tidy(a.NextStep, 800)
	return a
}

// tidy makes text one line of at most size bytes and an ellipsis.
func tidy(text string, size int) string {
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, "\x00", " ")), " ")
	if len(text) > size {
		text = text[:size] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
