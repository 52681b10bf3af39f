package notify

import (
	"unicode/utf16"

	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

// fitEscaped returns the title and the body, cut so that they fit once escaped.
func fitEscaped(n notice.Notification, maxTitle, maxBody int, escape func(string) string) (title, body string) {
	size := func(text string) int { return characters(escape(text)) }
	return escape(notice.Limit{Max: maxTitle, Size: size}.Cut(n.Title)), escape(n.Fit(notice.Limit{Max: maxBody, Size: size}))
}

// characters counts UTF-16 units, the strictest sense that a chat service gives the word.
func characters(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}
