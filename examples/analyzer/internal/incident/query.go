package incident

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Query is what an alert rule's expression gave when the incident was analysed.
type Query struct {
	Rule string `json:"rule"`
	// Measured is the rule without its filter: x, where the rule is x > 90.
	// Above and Below say on which side of its limit x alerts, if on either.
	Measured string `json:"measured"`
	Above    bool   `json:"above,omitempty"`
	Below    bool   `json:"below,omitempty"`
	// Cleared is set if the rule no longer holds for any member.
	Cleared bool `json:"cleared,omitempty"`
	// Series are the values of Measured for a few members, the worst first.
	Series []Series `json:"series,omitempty"`
}

// Series is the recent history of one time series.
type Series struct {
	Subject string `json:"subject,omitempty"` // of the member that it belongs to
	Labels  string `json:"labels"`            // as in up{job="api"}
	// Value is the current value, which may be NaN or +Inf. It is empty if the
	// series has ended.
	Value string `json:"value,omitempty"`
	// Points are the finite values, oldest first.
	Points []Point `json:"points,omitempty"`
}

// Point is one value of a series.
type Point struct {
	At    time.Time `json:"at"`
	Value float64   `json:"value"`
}

func (q *Query) String() string {
	lines := []string{"rule: " + q.Rule}
	if q.Cleared {
		lines = append(lines, "The rule no longer holds for any member.")
	}
	if q.Measured != q.Rule {
		lines = append(lines, "values of: "+q.Measured)
	}
	return Join("\n", append(lines, Lines(q.Series))...)
}

// String gives the current value and about seven of the points.
func (s Series) String() string {
	text := s.Labels + " = " + s.Value
	if s.Value == "" {
		text = s.Labels + " has no current value"
	}
	if len(s.Points) < 2 {
		return text
	}
	last := len(s.Points) - 1
	steps := min(last, 6)
	shown := make([]string, steps+1)
	for i := range shown {
		point := s.Points[i*last/steps]
		shown[i] = Number(point.Value) + " at " + point.At.UTC().Format(time.TimeOnly)
	}
	return fmt.Sprintf("%s; history (UTC): %s", text, strings.Join(shown, ", "))
}

// Number writes a value for people: a large one whole, a small one to four digits.
func Number(value float64) string {
	if size := math.Abs(value); size >= 1000 && size < 1e15 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 4, 64)
}
