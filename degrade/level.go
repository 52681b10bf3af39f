package degrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Level is the health of a subsystem. The numbers are identifiers, for a gauge:
// order levels with [Level.Compare].
type Level int

// The levels.
const (
	Healthy    Level = iota // every call is admitted
	Degraded                // calls are refused, and fallbacks serve
	Recovering              // a probe has passed, and a growing share of calls is admitted
	Critical                // calls are refused, and no fallback serves
	Down                    // probes keep failing: it needs a person
)

// String returns the name in capitals, as in "HEALTHY".
func (l Level) String() string {
	if !l.valid() {
		return fmt.Sprintf("Level(%d)", int(l))
	}
	return [...]string{"HEALTHY", "DEGRADED", "RECOVERING", "CRITICAL", "DOWN"}[l]
}

// MarshalText returns the name, as String does.
func (l Level) MarshalText() ([]byte, error) {
	if !l.valid() {
		return nil, fmt.Errorf("degrade: %v is not a level", l)
	}
	return []byte(l.String()), nil
}

// UnmarshalText reads a name, whatever its letter case and the space around it.
func (l *Level) UnmarshalText(text []byte) error {
	for level := range Down + 1 {
		if strings.EqualFold(strings.TrimSpace(string(text)), level.String()) {
			*l = level
			return nil
		}
	}
	return fmt.Errorf("degrade: unknown level %q; want HEALTHY, DEGRADED, RECOVERING, CRITICAL or DOWN", text)
}

// Compare returns -1, 0 or +1 as l is better than, the same as or worse than
// other, in the order Healthy, Recovering, Degraded, Critical, Down.
func (l Level) Compare(other Level) int {
	order := []Level{Healthy, Recovering, Degraded, Critical, Down}
	return cmp.Compare(slices.Index(order, l), slices.Index(order, other))
}

func (l Level) valid() bool { return Healthy <= l && l <= Down }

// failing reports whether l admits nothing but probes.
func (l Level) failing() bool { return l != Healthy && l != Recovering }

func worse(a, b Level) Level {
	if a.Compare(b) < 0 {
		return b
	}
	return a
}
