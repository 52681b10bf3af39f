// Package secret holds the analyzer's own credentials so that they cannot be
// printed, and removes them and other people's from text.
package secret

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Placeholder stands where a secret was.
const Placeholder = "[redacted]"

const (
	rereadAfter  = time.Second
	maxFileBytes = 64 << 10
	maxRotations = 16 // values of one file that are still redacted
)

// Value is a secret that may be rotated while the program runs. The zero Value
// is unset. It prints, logs and marshals as Placeholder, and is safe for
// concurrent use.
type Value struct {
	source *source
}

type source struct {
	path    string // empty for a literal
	reading sync.Mutex
	latest  atomic.Pointer[history]
}

// history is never changed once it is published.
type history struct {
	values    []string // the current one first
	rotations int
	checked   time.Time
}

// Literal returns s, without surrounding space, as a Value. A blank s is unset.
func Literal(s string) Value {
	s = strings.TrimSpace(s)
	if s == "" {
		return Value{}
	}
	return newValue("", s)
}

// File returns the Value that the file at path holds. It is an error if the
// file cannot be read now, or is blank.
func File(path string) (Value, error) {
	s, err := read(path)
	if err != nil {
		return Value{}, err
	}
	return newValue(path, s), nil
}

func newValue(path, s string) Value {
	v := Value{&source{path: path}}
	v.source.latest.Store(&history{values: []string{s}, checked: time.Now()})
	return v
}

// IsSet reports whether there is a secret.
func (v Value) IsSet() bool { return v.source != nil }

// Get returns the secret, or "" if it is unset. A file is read again at most
// once a second; while it is missing or blank, the last good value stands.
func (v Value) Get() string {
	if v.source == nil {
		return ""
	}
	return v.source.load().values[0]
}

// String returns Placeholder, or "" if the secret is unset.
func (v Value) String() string {
	if v.source == nil {
		return ""
	}
	return Placeholder
}

// Format prints String under every verb.
func (v Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, v.String()) }

// LogValue logs String.
func (v Value) LogValue() slog.Value { return slog.StringValue(v.String()) }

// MarshalText marshals String.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// load never waits for another caller's read, so a slow disk holds up one
// request and not all of them.
func (s *source) load() *history {
	h := s.latest.Load()
	if s.path == "" || time.Since(h.checked) < rereadAfter || !s.reading.TryLock() {
		return h
	}
	defer s.reading.Unlock()

	next := *s.latest.Load()
	next.checked = time.Now()
	if value, err := read(s.path); err == nil && value != next.values[0] {
		next.values = slices.Concat([]string{value}, next.values[:min(len(next.values), maxRotations)])
		next.rotations++
	}
	s.latest.Store(&next)
	return &next
}

func read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("secret: %w", err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return "", fmt.Errorf("secret: %w", err)
	}
	if len(content) > maxFileBytes {
		return "", fmt.Errorf("secret: %s is over %d KiB; it should hold the secret alone", path, maxFileBytes>>10)
	}
	s := strings.TrimSpace(string(content))
	if s == "" {
		return "", fmt.Errorf("secret: %s is empty", path)
	}
	return s, nil
}
