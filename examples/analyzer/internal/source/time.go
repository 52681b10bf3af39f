package source

import (
	"strconv"
	"strings"
	"time"
)

// parseTime reads a time in UTC. It is zero if the text gives none, or none
// that is beyond doubt: the alert is then undated, which loses nothing.
func parseTime(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		t = parseOtherTime(strings.ToUpper(text))
	}
	if t = t.UTC(); t.Unix() <= 0 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

func parseOtherTime(text string) time.Time {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		// Seconds since 1970, or as many thousandths as put it before the year 5000.
		for scale := 1.0; scale <= 1e9; scale *= 1000 {
			if 0 < seconds && seconds < 1e11*scale {
				return time.UnixMicro(int64(seconds * (1e6 / scale))).Round(time.Millisecond)
			}
		}
		return time.Time{}
	}
	if len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == 'T' {
		text = strings.Replace(text, "T", " ", 1)
	}
	for _, zone := range [...]string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " -0700 MST", " UTC", ""} {
		if t, err := time.Parse(time.DateTime+zone, text); err == nil {
			return t
		}
	}
	return time.Time{}
}
