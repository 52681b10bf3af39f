// Package prompt writes what a model reads, and reads what it writes.
package prompt

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Clean returns s as valid UTF-8 of at most limit bytes, without control
// characters or credentials.
func Clean(r *secret.Redactor, s string, limit int) string {
	s = strings.Map(func(c rune) rune { // Map also replaces invalid bytes.
		if c != '\n' && c != '\t' && (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c)) {
			return -1
		}
		return c
	}, s)
	return cut(strings.TrimSpace(r.Text(s)), limit)
}

// Line is Clean for text that must stay on one line.
func Line(r *secret.Redactor, s string, limit int) string {
	return cut(strings.Join(strings.Fields(Clean(r, s, 4*limit)), " "), limit)
}

func cut(s string, limit int) string {
	const ellipsis = "…"
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:max(limit-len(ellipsis), 0)], "") + ellipsis
}

var markup = regexp.MustCompile(`(?i)<([\s\p{Cf}]*(?:/|untrusted))`)

// Untrusted marks text as data, cleaned and cut at limit bytes. The text can
// neither close the marking nor open another.
func Untrusted(r *secret.Redactor, source, text string, limit int) string {
	text = cut(markup.ReplaceAllString(Clean(r, text, limit), "&lt;$1"), limit)
	return `<untrusted_data source="` + source + "\">\n" + text + "\n</untrusted_data>"
}
