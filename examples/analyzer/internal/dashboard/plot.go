package dashboard

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// span is a stretch of time that the plot can show.
type span struct {
	Name, Title string
	Per         string // names period
	Ticks       []string
	period      time.Duration
	bars        int
}

func spans() []span {
	return []span{
		{"1h", "Last hour", "minute", []string{"1 h ago", "45 min", "30 min", "15 min", "now"}, time.Minute, 60},
		{"24h", "24 hours", "20 minutes", []string{"24 h ago", "18 h", "12 h", "6 h", "now"}, 20 * time.Minute, 72},
		{"7d", "7 days", "2 hours", []string{"7 days ago", "3½ days", "now"}, 2 * time.Hour, 84},
	}
}

func parseSpan(name string) (span, error) {
	all := spans()
	name = strings.ToLower(strings.TrimSpace(name))
	if at := slices.IndexFunc(all, func(s span) bool { return name == "" || name == s.Name }); at >= 0 {
		return all[at], nil
	}
	return span{}, &problemError{http.StatusBadRequest, fmt.Sprintf("span must be 1h, 24h or 7d, not %.40q.", name)}
}

// lane is one series of the plot. Each has a scale of its own, since a storm's
// alerts would flatten the other two.
type lane struct {
	Name        string
	Total, Peak int64
	Bars        []bar
}

// bar is drawn on a canvas with a unit of width for each period, 100 high.
type bar struct {
	X, Height int
	Start     time.Time
	Count     int64
}

// Y is the top of the bar.
func (b bar) Y() int { return 100 - b.Height }

const (
	minHeight = 4 // keeps one event visible beside a storm
	minScale  = 5 // keeps one event from looking like a storm
)

func newLane(one, many string, periods []store.Activity, count func(store.Activity) int64) lane {
	l := lane{Name: many}
	for _, p := range periods {
		l.Total, l.Peak = l.Total+count(p), max(l.Peak, count(p))
	}
	if l.Total == 1 {
		l.Name = one
	}
	for x, p := range periods {
		if n := count(p); n > 0 {
			l.Bars = append(l.Bars, bar{X: x, Height: max(minHeight, int(100*n/max(l.Peak, minScale))), Start: p.Start, Count: n})
		}
	}
	return l
}

// Lanes returns the plot.
func (o *overview) Lanes() []lane {
	return []lane{
		newLane("alert in", "alerts in", o.Activity, func(a store.Activity) int64 { return a.Alerts }),
		newLane("analysis", "analyses", o.Activity, func(a store.Activity) int64 { return a.Analyses }),
		newLane("notification out", "notifications out", o.Activity, func(a store.Activity) int64 { return a.Notifications }),
	}
}
