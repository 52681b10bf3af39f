package cooldown

import (
	"strconv"
	"strings"
)

// Key joins parts into one key, such that different parts never give the same
// key: Key("a:b", "c") is "3:a:b,1:c", and Key("a", "b:c") is "1:a,3:b:c". If
// every part is empty it returns "", the key that never suppresses.
//
// It adds only digits, colons and commas, and its format is stable, so the
// result may be stored.
func Key(parts ...string) string {
	var content, framing int
	for _, part := range parts {
		content += len(part)
		framing += len("0:,")
		for n := len(part); n >= 10; n /= 10 {
			framing++
		}
	}
	if content == 0 {
		return ""
	}
	var (
		joined strings.Builder
		digits [20]byte
	)
	joined.Grow(content + framing - len(","))
	for i, part := range parts {
		if i > 0 {
			joined.WriteByte(',')
		}
		joined.Write(strconv.AppendInt(digits[:0], int64(len(part)), 10))
		joined.WriteByte(':')
		joined.WriteString(part)
	}
	return joined.String()
}
