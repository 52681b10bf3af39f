package source

import (
	"strings"
	"unicode/utf8"
)

// The most that is kept of one alert.
const (
	maxLabels      = 64
	maxAnnotations = 32

	maxNameBytes  = 256 // of an alert, a label or an annotation
	maxLabelBytes = 1024
	maxTextBytes  = 16 << 10 // of an annotation or a URL
)

func clean(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\x00", "")) }

// cut shortens text to limit bytes. It drops the word that it would split, if
// a word ends near, since redaction may not know half a credential.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const ellipsis = "…"
	end := limit - len(ellipsis)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	if boundary := strings.LastIndexAny(text[:end], " \t\n&"); boundary > end/2 {
		end = boundary
	}
	return text[:end] + ellipsis
}
