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
	fields  int // labels and annotations so far

	// The alerts of a group repeat most of their strings. Each is decoded once,
	// and shared until another takes its slot.
	seed   maphash.Seed
	recent [256]decoded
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
	}
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) check(err error) {
	var syntax *jsontext.SyntacticError
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		r.fail(errors.New("source: the body is empty"))
	case errors.As(err, &syntax): // Its own text has the path, which a sender can make huge.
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

// members yields each name of an object, as written and in lower case. The
// loop's body must read or skip the value.
func (r *reader) members(yield func(name, lower string) bool) {
	if !r.enter('{') {
		return
	}
	for r.more() {
		name := r.next()
		if name.lower == "" {
			name.lower = strings.ToLower(name.text)
		}
		if !yield(name.text, name.lower) {
			return
		}
	}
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
		var buffer [256]byte
		text, _ := jsontext.AppendUnquote(buffer[:0], raw) // It reports the invalid UTF-8 that it has replaced.
		slot.text = clean(string(text))
	default:
		slot.text = clean(strings.ToValidUTF8(string(raw), "\ufffd"))
	}
	return slot
}

// field gives the form in which the names of a payload's fields are compared:
// startsAt, StartsAt and starts_at are one.
func field(lower string) string { return strings.ReplaceAll(lower, "_", "") }
