package evidence

import (
	"regexp"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// Caps on text, in bytes.
const (
	maxName    = 320 // a Kubernetes name has at most 253
	maxMessage = 600
	maxLog     = 4000
	maxAnswer  = 8000 // of a tool
)

const ellipsis = "…"

// unprintable matches a terminal's escape sequences, and control characters
// other than tab and newline.
var unprintable = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]`)

// scrubber makes a source's text fit to leave the package. It redacts before it
// cuts, because half of a credential no longer looks like one.
type scrubber struct{ redactor *secret.Redactor }

func (s scrubber) whole(text string) string {
	return s.redactor.Text(unprintable.ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), ""))
}

func (s scrubber) name(text string) string    { return s.line(text, maxName) }
func (s scrubber) message(text string) string { return s.line(text, maxMessage) }

// line returns the start of text, on one line.
func (s scrubber) line(text string, limit int) string {
	return head(strings.Join(strings.Fields(s.whole(text)), " "), limit)
}

// tail returns the last lines of a log, each cut so that no one line crowds out the rest.
func (s scrubber) tail(log string, count, limit int) string {
	lines := strings.Split(strings.TrimRight(s.whole(log), "\n"), "\n")
	first := len(lines)
	for first > max(len(lines)-count, 0) {
		lines[first-1] = head(lines[first-1], maxMessage)
		if limit -= len(lines[first-1]) + 1; limit < 0 {
			break
		}
		first--
	}
	return strings.Join(lines[first:], "\n")
}

func (s scrubber) error(err error) error {
	if err == nil {
		return nil
	}
	return &wordedError{s.message(err.Error()), err}
}

// wordedError is an error with other words.
type wordedError struct {
	text string
	err  error
}

func (w *wordedError) Error() string { return w.text }
func (w *wordedError) Unwrap() error { return w.err }

func head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// first returns at most n items.
func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }
