package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

const maxQuote = 240 // characters

// bare matches the words that mean the same to a shell without quotes.
var bare = regexp.MustCompile(`^[\w/.:@,+-][\w/.:@,+=-]*$`)

// command writes a command line in which each word stays one word of text.
func command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = flat(word); !bare.MatchString(quoted[i]) {
			quoted[i] = "'" + strings.ReplaceAll(quoted[i], "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// kubectl writes a kubectl command. Callers give a name as kind/name or as a
// flag's value, so that it cannot be read as a flag.
func kubectl(namespace string, words ...string) string {
	if namespace != "" {
		words = append([]string{"-n", namespace}, words...)
	}
	return "kubectl " + command(words...)
}

func flat(text string) string { return strings.Join(strings.Fields(text), " ") }

// brief fits other people's text into a line.
func brief(text string) string {
	runes := []rune(flat(text))
	if len(runes) > maxQuote {
		runes = append(runes[:maxQuote-1], '…')
	}
	return string(runes)
}

// sentence ends text with a full stop, unless it ends with one.
func sentence(text string) string {
	if text == "" || strings.ContainsAny(text[len(text)-1:], ".!?") || strings.HasSuffix(text, "。") {
		return text
	}
	return text + "."
}

// says attributes text to its origin. It is empty if text is.
func says(origin, text string) string {
	if text = brief(text); text == "" {
		return ""
	}
	return origin + ": " + text
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// span rounds a duration to what a person would say.
func span(d time.Duration) string {
	round := func(unit time.Duration, name string) string { return plural(int(d.Abs().Round(unit)/unit), name) }
	switch d := d.Abs(); {
	case d < 90*time.Second:
		return round(time.Second, "second")
	case d < 100*time.Minute:
		return round(time.Minute, "minute")
	case d < 48*time.Hour:
		return round(time.Hour, "hour")
	}
	return round(24*time.Hour, "day")
}

// ago is as in " 5 minutes ago", and empty for an unknown time.
func (v view) ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return " " + span(max(v.now.Sub(t), 0)) + " ago"
}

// annotation returns the first of these annotations that the lead member has.
func (v view) annotation(names ...string) string {
	for _, name := range names {
		if text := strings.TrimSpace(v.lead.Annotations[name]); text != "" {
			return text
		}
	}
	return ""
}

func (v view) summary() string { return brief(v.annotation("summary", "description", "message")) }

// subject names the lead member in a sentence.
func (v view) subject() string {
	if subject := v.lead.Subject(); subject != v.lead.Fingerprint {
		return brief(subject)
	}
	return cmp.Or(brief(v.lead.Scope()), "the monitored system")
}

// subjects names all the members in a sentence.
func (v view) subjects() string {
	if v.Firing > 1 {
		return v.subject() + " and " + plural(v.Firing-1, "other")
	}
	return v.subject()
}

// statement is what the alert itself reports.
func (v view) statement() string {
	return sentence(incident.Join(": ", brief(v.lead.Name)+" fires for "+v.subjects(), v.summary()))
}
