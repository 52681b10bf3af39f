package prompt

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// The caps on an answer, in bytes but for maxFacts.
const (
	maxAnswer   = 32 << 10
	maxCause    = 600
	maxFact     = 300
	maxFacts    = 6
	maxNextStep = 600
)

var (
	// Local reasoning models think aloud before they answer.
	thinking = regexp.MustCompile(`(?s)^.*</think>|<think>.*$`)
	heading  = regexp.MustCompile(`(?i)^[\s#*_\d.)-]*(?:(?:(?:most|root|likely|probable)[ _])*(cause)|(evidence)|next[ _-]?steps?|(?:recommended )?actions?)[\s*_]*(?:[:：][*_]*|$)`)
	bullet   = regexp.MustCompile(`^(?:[-*•]|\d+[.)])\s+`)
	fence    = regexp.MustCompile("(?m)^\\s*```\\w*\\s*$")
)

// Answer reads a model's text into a cause, evidence and a next step. It takes
// the headings in any letter case and Markdown dress, or as the keys of a JSON
// object, and text without them as the cause. The cause is empty only if the
// text holds none.
func Answer(r *secret.Redactor, text string) incident.Analysis {
	text = fence.ReplaceAllString(Clean(r, thinking.ReplaceAllString(text, ""), maxAnswer), "")
	var preamble, cause, evidence, next []string
	section := &preamble
	for line := range strings.Lines(unfoldJSON(text)) {
		if match := heading.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			line = strings.TrimSpace(line)[len(match[0]):]
			switch {
			case match[1] != "":
				section = &cause
			case match[2] != "":
				section = &evidence
			default:
				section = &next
			}
		}
		if line = strings.TrimSpace(line); strings.Trim(line, "-*_") != "" {
			*section = append(*section, line)
		}
	}
	if len(cause) == 0 {
		cause = preamble
	}
	a := incident.Analysis{
		Cause:    Line(r, strings.Join(cause, " "), maxCause),
		NextStep: Clean(r, strings.Join(next, "\n"), maxNextStep),
	}
	for _, fact := range evidence[:min(len(evidence), maxFacts)] {
		a.Evidence = append(a.Evidence, Line(r, bullet.ReplaceAllString(fact, ""), maxFact))
	}
	return a
}

// unfoldJSON rewrites a JSON object with each key as a heading, and returns any
// other text as it is.
func unfoldJSON(text string) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &fields) != nil {
		return text
	}
	var b strings.Builder
	for key, raw := range fields {
		lines := make([]string, 1)
		if heading.MatchString(key) && (json.Unmarshal(raw, &lines[0]) == nil || json.Unmarshal(raw, &lines) == nil) {
			b.WriteString(key + ":\n" + strings.Join(lines, "\n") + "\n")
		}
	}
	return b.String()
}
