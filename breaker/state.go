package breaker

import (
	"strconv"
	"time"
)

// State says what a breaker does with calls.
type State int

// The states. Their numbers are fixed, for use in a gauge.
const (
	Closed   State = iota // calls pass
	Open                  // calls are refused
	HalfOpen              // probes pass, and other calls are refused
)

// String returns "closed", "open" or "half-open".
func (s State) String() string {
	switch s {
	case Closed:
		return "closed"
	case Open:
		return "open"
	case HalfOpen:
		return "half-open"
	}
	return "State(" + strconv.Itoa(int(s)) + ")"
}

// Transition is a change of state. One that the clock causes is delivered when
// the breaker is next used or looked at.
type Transition struct {
	Key      string // in a Group; otherwise empty
	From, To State
	At       time.Time // when it took effect
	Err      error     // why calls opened the breaker; otherwise nil
}

// A change is a transition on its way to the callback that was set at the time.
type change struct {
	Transition
	onChange func(Transition)
}

func (c change) deliver() { c.onChange(c.Transition) }
