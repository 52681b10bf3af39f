package secret

import "strings"

// span is the part of a text that holds a credential. It is never empty.
type span struct{ start, end int }

// openings marks each pair of bytes at which a matcher has something to check,
// so that the scan costs one load for nearly every byte of ordinary text.
var openings = func() *[1 << 16]bool {
	var table [1 << 16]bool
	for next := range 256 {
		table[':'<<8|next], table['='<<8|next] = true, true
	}
	for _, opening := range []string{"--", "Be", "be", "BE", "Ba", "ba", "BA", "ey"} {
		table[pair(opening, 0)] = true
	}
	for _, format := range keyFormats {
		table[pair(format.prefix, 0)] = true
	}
	return &table
}()

func pair(s string, i int) uint16 { return uint16(s[i])<<8 | uint16(s[i+1]) }

// find returns the first credential whose marker is at or after from.
//
// A whole scan takes linear time because a matcher that fails has read either a
// bounded number of bytes, or a run in which it cannot start again.
func find(s string, from int) (span, bool) {
	table := openings
	for i := from; i < len(s)-1; i++ {
		if !table[pair(s, i)] {
			continue
		}
		var at span
		switch c := s[i]; {
		case strings.HasPrefix(s[i:], "://"):
			at = urlPassword(s, i+len("://"))
		case c == ':' || c == '=':
			at = assigned(s, i)
		case strings.HasPrefix(s[i:], pemBegin):
			at = privateKey(s, i)
		case !startsWord(s, i):
		case c == '-':
			at = flagValue(s, i)
		case c == 'b' || c == 'B':
			at = schemeToken(s, i)
		case c == 'e':
			at = jwt(s, i)
		default:
			at = prefixedKey(s, i)
		}
		if at.end > at.start {
			return at, true
		}
	}
	return span{}, false
}

// startsWord takes an escape such as \n or %20 for the space that it stands for.
func startsWord(s string, i int) bool {
	return !is(s, i-1, base64URL) || i >= 2 && s[i-2] == '\\' || i >= 3 && s[i-3] == '%'
}

// replace puts Placeholder over each span that next finds. It returns s itself
// if there is none.
func replace(s string, next func(s string, from int) (span, bool)) string {
	at, ok := next(s, 0)
	if !ok {
		return s
	}
	var b strings.Builder
	b.Grow(len(s) + len(Placeholder))
	done := 0
	for ; ok; at, ok = next(s, done) {
		b.WriteString(s[done:at.start])
		b.WriteString(Placeholder)
		done = at.end
	}
	b.WriteString(s[done:])
	return b.String()
}
