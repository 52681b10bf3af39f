package source

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// reader walks a body once, and builds only what its caller asks for, so that
// memory follows what is kept and not what was sent. Its first error sticks,
// and ends every loop.
type reader struct {
	decoder *jsontext.Decoder
	err     error
	scratch []byte
	fields  int // labels and annotations so far

	// The alerts of a group repeat most of their strings. Each is decoded once,
	// and shared until another takes its slot.
	seed   maphash.Seed
	recent []decoded
}

type decoded struct {
	raw   []byte // within the body, which the decoder neither copies nor changes
	text  string
	lower string // filled when the text is used as a name
}

func newReader(body []byte) *reader {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	return &reader{
		decoder: jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
		seed:    maphash.MakeSeed(),
		recent:  make([]decoded, min(len(body)/256+1, 512)),
	}
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) check(err error) {
	if err == nil {
		return
	}
	switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, io.EOF):
		r.fail(errors.New("source: the body is empty"))
	case isSyntax: // Its own text has the path, which a sender can make huge.
		r.fail(fmt.Errorf("source: the body is not valid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err))
	default:
		r.fail(fmt.Errorf("source: reading the body: %w", err))
	}
}

// finish returns the first error. Text after the payload is one.
func (r *reader) finish() error {
	if r.err == nil && len(bytes.TrimSpace(r.decoder.UnreadBuffer())) > 0 {
		r.fail(fmt.Errorf("source: the body goes on after the JSON value that ends at byte %d: send one payload at a time", r.decoder.InputOffset()))
	}
	return r.err
}

func (r *reader) peek() jsontext.Kind { return r.decoder.PeekKind() }

func (r *reader) raw() jsontext.Value {
	value, err := r.decoder.ReadValue()
	r.check(err)
	return value
}

func (r *reader) skip() { r.raw() }

// enter steps into an object or array. It skips a value of any other kind.
func (r *reader) enter(opening jsontext.Kind) bool {
	if r.peek() != opening {
		r.skip()
		return false
	}
	_, err := r.decoder.ReadToken()
	r.check(err)
	return true
}

// more reports whether the object or array goes on, and steps out if not.
func (r *reader) more() bool {
	if kind := r.peek(); kind == '}' || kind == ']' {
		_, err := r.decoder.ReadToken()
		r.check(err)
		return false
	}
	return r.err == nil
}

// name reads the name of an object's next member, as written and in lower case.
// The caller must then read or skip its value.
func (r *reader) name() (name, lower string) {
	d := r.next()
	if d.lower == "" {
		d.lower = strings.ToLower(d.text)
	}
	return d.text, d.lower
}

// text reads any value as clean text: null is empty, and what is no string is
// its JSON.
func (r *reader) text() string { return r.next().text }

func (r *reader) next() *decoded {
	raw := r.raw()
	slot := &r.recent[maphash.Bytes(r.seed, raw)%uint64(len(r.recent))]
	if bytes.Equal(slot.raw, raw) {
		return slot
	}
	*slot = decoded{raw: raw}
	switch raw.Kind() {
	case 0, 'n':
	case '"':
		r.scratch, _ = jsontext.AppendUnquote(r.scratch[:0], raw) // It reports the invalid UTF-8 that it has replaced.
		slot.text = clean(string(r.scratch))
	default:
		slot.text = clean(strings.ToValidUTF8(string(raw), "\ufffd"))
	}
	return slot
}

// field reads a name in the form in which a payload's fields are compared:
// startsAt, StartsAt and starts_at are one.
func (r *reader) field() string {
	_, lower := r.name()
	return strings.ReplaceAll(lower, "_", "")
}
