package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// spellings lists the ways in which our own secrets can show up in text.
type spellings struct {
	rotations int      // of all the values, when the list was made
	distinct  []string // the longest first, so that a URL goes before its parts
	// words are secrets such as "postgres", which ordinary alerts hold by chance.
	words []string
}

func spell(values []string, rotations int) *spellings {
	var all []string
	for _, value := range values {
		for _, part := range parts(value) {
			quoted, _ := json.Marshal(part) // A string always marshals.
			all = append(all, part, url.QueryEscape(part), url.PathEscape(part), string(quoted[1:len(quoted)-1]))
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })

	s := &spellings{rotations: rotations}
	for _, spelling := range slices.Compact(all) {
		switch {
		case strings.Contains(Placeholder, spelling):
		case len(spelling) < 6 || isWord(spelling):
			s.words = append(s.words, spelling)
		default:
			s.distinct = append(s.distinct, spelling)
		}
	}
	return s
}

// parts returns a secret, and what is secret in it if it is a URL or a
// connection string: a server's error often quotes only that.
func parts(value string) []string {
	found := []string{value}
	for at, ok := find(value, 0); ok; at, ok = find(value, at.end) {
		found = append(found, value[at.start:at.end])
	}
	u, err := url.Parse(value)
	if err != nil || u.Host == "" {
		return found
	}
	if password, ok := u.User.Password(); ok {
		found = append(found, password)
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return found
	}
	pieces := strings.Split(u.Path, "/")
	for _, values := range u.Query() {
		pieces = append(pieces, values...)
	}
	for _, piece := range pieces {
		if len(piece) >= 12 && !isName(piece) || len(piece) >= 20 {
			found = append(found, piece)
		}
	}
	return found
}

// replaceWord replaces word wherever no letter or digit touches it.
func replaceWord(s, word string) string {
	return replace(s, func(s string, from int) (span, bool) {
		for {
			i := strings.Index(s[from:], word)
			if i < 0 {
				return span{}, false
			}
			at := span{from + i, from + i + len(word)}
			if !is(s, at.start-1, alnum) && !is(s, at.end, alnum) {
				return at, true
			}
			from = at.start + 1
		}
	})
}
