package store

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A block is the searchable text of up to blockLines episodes, in lower case.
// Each incident in it has a heading, and then a line for each member:
//
//	\f ID \t severity name scope \n
//	position \t subject fingerprint \n
//
// Its filter has a bit set for each substring of up to three bytes, so a search
// reads few of the blocks that lack one of its words.
type block struct {
	id          int64 // 0 unless text has yet to be read from the database
	first, last int64 // the range of its incidents' IDs
	text        string
}

const (
	blockLines  = 256
	filterBytes = 1920 // Two fit a page of SQLite's, and PostgreSQL keeps it in the row.
)

// searchable is an episode with the text that search looks at.
type searchable struct {
	id, incident, position int64
	heading, line          string
}

// searchWords splits text at white space, and folds its case. Upper case comes
// first because some letters, such as the Greek sigma, have two lower cases.
func searchWords(text string) []string {
	return strings.Fields(strings.ToLower(strings.ToUpper(text)))
}

// pack gives a large incident blocks of its own, which a search can skip once it
// has found that incident. Each incident's blocks are in the order of its members.
func pack(episodes []searchable) (blocks []block) {
	slices.SortFunc(episodes, func(a, b searchable) int {
		return cmp.Or(cmp.Compare(a.incident, b.incident), cmp.Compare(a.position, b.position))
	})
	var small []searchable
	for len(episodes) > 0 {
		n := 1
		for n < len(episodes) && episodes[n].incident == episodes[0].incident {
			n++
		}
		if n >= blockLines/2 {
			blocks = appendBlocks(blocks, episodes[:n])
		} else {
			small = append(small, episodes[:n]...)
		}
		episodes = episodes[n:]
	}
	return appendBlocks(blocks, small)
}

func appendBlocks(blocks []block, episodes []searchable) []block {
	for chunk := range slices.Chunk(episodes, blockLines) {
		var text strings.Builder
		write := func(number int64, fields string) {
			text.WriteString(strconv.FormatInt(number, 10) + "\t" + strings.Join(searchWords(fields), " ") + "\n")
		}
		for n, e := range chunk {
			if n == 0 || e.incident != chunk[n-1].incident {
				text.WriteByte('\f')
				write(e.incident, e.heading)
			}
			write(e.position, e.line)
		}
		blocks = append(blocks, block{first: chunk[0].incident, last: chunk[len(chunk)-1].incident, text: text.String()})
	}
	return blocks
}

// matches yields the incident and position of each member that has every word.
func (b *block) matches(words []string) iter.Seq2[int64, int64] {
	return func(yield func(incident, position int64) bool) {
		if !hasAll(words, "", b.text) {
			return
		}
		for section := range strings.SplitSeq(b.text[1:], "\f") {
			if !hasAll(words, "", section) {
				continue
			}
			heading, lines, _ := strings.Cut(section, "\n")
			incident, heading := numbered(heading)
			for line := range strings.Lines(lines) {
				if position, line := numbered(line); hasAll(words, heading, line) && !yield(incident, position) {
					return
				}
			}
		}
	}
}

func hasAll(words []string, heading, line string) bool {
	for _, word := range words {
		if !strings.Contains(heading, word) && !strings.Contains(line, word) {
			return false
		}
	}
	return true
}

func numbered(line string) (number int64, rest string) {
	digits, rest, _ := strings.Cut(line, "\t")
	number, _ = strconv.ParseInt(digits, 10, 64) // pack wrote it.
	return number, rest
}

// grams yields the filter's bit for each substring of text that has up to three
// bytes and no white space. Stored filters depend on this hash.
func grams(text string) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for start := range len(text) {
			var gram uint32
			for end := start; end < min(start+3, len(text)) && text[end] > ' '; end++ {
				gram = gram<<8 | uint32(text[end])
				if !yield(uint32(uint64(gram*0x9e3779b1) * (8 * filterBytes) >> 32)) {
					return
				}
			}
		}
	}
}

func (b *block) filter() []byte {
	filter := make([]byte, filterBytes)
	for bit := range grams(b.text) {
		filter[bit/8] |= 1 << (bit % 8)
	}
	return filter
}

// sieve scans a filter, and notes whether it has all of bits.
type sieve struct {
	bits   []uint32
	passed *bool
}

func (s sieve) Scan(column any) error {
	filter, _ := column.([]byte)
	*s.passed = len(filter) != filterBytes ||
		!slices.ContainsFunc(s.bits, func(bit uint32) bool { return filter[bit/8]&(1<<(bit%8)) == 0 })
	return nil
}
