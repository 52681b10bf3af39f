package secret

import (
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// Redactor replaces credentials with Placeholder: our own wherever they stand,
// and other people's where their form or their key gives them away. It takes
// linear time, allocates nothing for clean text, and is safe for concurrent
// use. A nil Redactor knows no secrets of our own, and still removes the rest.
type Redactor struct {
	sources []*source
	known   atomic.Pointer[spellings]
}

// NewRedactor returns a Redactor that also removes own, and the values that
// they had before a rotation. Unset ones are skipped.
func NewRedactor(own ...Value) *Redactor {
	r := &Redactor{}
	for _, v := range own {
		if v.IsSet() {
			r.sources = append(r.sources, v.source)
		}
	}
	return r
}

// Text returns s without credentials. Redact before cutting text to size: half
// a credential may not be recognised.
func (r *Redactor) Text(s string) string { return r.spellings().text(s) }

// Error returns err with its message redacted, or nil for nil. errors.Is and
// errors.As see through the result.
func (r *Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	if clean := r.spellings().diagnostic(message); clean != message {
		return &redactedError{clean, err}
	}
	return err
}

type redactedError struct {
	message string
	cause   error
}

func (e *redactedError) Error() string { return e.message }
func (e *redactedError) Unwrap() error { return e.cause }

// Alert redacts a's name, label and annotation values and generator URL in
// place. Its fingerprint stays, so it is still the same alert.
func (r *Redactor) Alert(a *alert.Alert) {
	own := r.spellings()
	a.Name = own.text(a.Name)
	own.values(a.Labels)
	own.values(a.Annotations)
	a.GeneratorURL = own.link(a.GeneratorURL)
}

var noSpellings spellings

func (r *Redactor) spellings() *spellings {
	if r == nil {
		return &noSpellings
	}
	rotations := 0
	for _, s := range r.sources {
		rotations += s.load().rotations
	}
	if known := r.known.Load(); known != nil && known.rotations == rotations {
		return known
	}
	// These values are at least as new as the count, so at worst the next call
	// makes the list again.
	var values []string
	for _, s := range r.sources {
		values = append(values, s.latest.Load().values...)
	}
	known := spell(values, rotations)
	r.known.Store(known)
	return known
}

func (own *spellings) text(s string) string {
	for _, spelling := range own.distinct {
		if len(spelling) <= len(s) && strings.Contains(s, spelling) {
			s = strings.ReplaceAll(s, spelling, Placeholder)
		}
	}
	return replace(s, find)
}

// diagnostic redacts a log line or an error. There a word that equals one of
// our secrets may be that secret; in an alert it is a namespace or a job.
func (own *spellings) diagnostic(s string) string {
	s = own.text(s)
	for _, word := range own.words {
		s = replaceWord(s, word)
	}
	return s
}

func (own *spellings) values(m map[string]string) {
	for key, value := range m {
		if k := secrecyOf(key); k.hides(value) && (k != unlessName || !isName(value)) {
			m[key] = Placeholder
		} else if clean := own.text(value); clean != value {
			m[key] = clean
		}
	}
}

// link also looks inside the escaped parameters of a URL, where a rule's
// expression is.
func (own *spellings) link(s string) string {
	s = own.text(s)
	base, query, _ := strings.Cut(s, "?")
	if !mayEscapeCredential(query) {
		return s
	}
	params := strings.Split(query, "&")
	for i, param := range params {
		name, escaped, _ := strings.Cut(param, "=")
		if value, err := url.QueryUnescape(escaped); err == nil {
			if clean := own.text(value); clean != value {
				params[i] = name + "=" + url.QueryEscape(clean)
			}
		}
	}
	return base + "?" + strings.Join(params, "&")
}

// mayEscapeCredential looks for an escaped @, or = after a telling key, so that
// ordinary links are not decoded.
func mayEscapeCredential(query string) bool {
	for i := range len(query) - 2 {
		if query[i] != '%' {
			continue
		}
		if code := query[i+1 : i+3]; code == "40" || (code == "3D" || code == "3d") && secrecyOf(query[:i]) != public {
			return true
		}
	}
	return false
}
