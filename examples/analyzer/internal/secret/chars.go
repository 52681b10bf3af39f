package secret

// class is a set of kinds of byte.
type class uint16

const (
	lower class = 1 << iota
	upper
	digit
	joiner  // - _
	dot     // .
	base64x // the rest of what tokens are written in
	blank   // space and tab
	stop    // ends any unquoted value: control bytes, space, quotes
	divider // ends an unquoted value in a list or a query

	letter    = lower | upper
	alnum     = letter | digit
	base64URL = alnum | joiner
	token68   = base64URL | dot | base64x
)

var classes = func() (table [256]class) {
	for c, members := range map[class]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789",
		joiner: "-_", dot: ".", base64x: "+/=~", blank: " \t", stop: " \"'`", divider: "&,;)]}",
	} {
		for _, b := range []byte(members) {
			table[b] |= c
		}
	}
	for b := range ' ' {
		table[b] |= stop
	}
	return table
}()

// is reports whether s has a byte at i, and of class c.
func is(s string, i int, c class) bool { return uint(i) < uint(len(s)) && classes[s[i]]&c != 0 }

// skip returns the index of the first byte from i on that is not of class c.
func skip(s string, i int, c class) int {
	for is(s, i, c) {
		i++
	}
	return i
}

// until returns the index of the first byte from i on that is of class c.
func until(s string, i int, c class) int {
	for i < len(s) && !is(s, i, c) {
		i++
	}
	return i
}

// isWord reports whether s could be a word of prose.
func isWord(s string) bool {
	return len(s) <= 14 && (skip(s, 1, lower) == len(s) && is(s, 0, letter) || skip(s, 0, upper) == len(s))
}

// isName reports whether s could be the name of a Kubernetes object, with or
// without its namespace. Generated suffixes have up to ten characters; a longer
// run with a digit in it is taken for a key.
func isName(s string) bool {
	for i := 0; i < len(s); i++ {
		end := skip(s, i, lower|digit)
		if end-i > 10 && skip(s, i, lower) != end || end-i > 24 {
			return false
		}
		if i = end; i < len(s) && !is(s, i, joiner|dot) && s[i] != '/' {
			return false
		}
	}
	return true
}
