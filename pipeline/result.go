package pipeline

import (
	"strconv"
	"time"
)

// Mode tells Call about the circumstances. Either field means "do it cheaply".
type Mode struct {
	Storm bool // the storm detector was active when Process began
	Probe bool // this call tests whether the dependency is back
}

// Phase is a step of Process.
type Phase uint8

// The phases, in order. A refusal belongs to PhaseCall, and a success ends in
// PhasePublish.
const (
	PhasePrepare Phase = iota
	PhaseCall
	PhasePublish
)

// String returns "prepare", "call" or "publish".
func (p Phase) String() string { return name(p, "prepare", "call", "publish") }

// Outcome says how one Process ended. A failed Publish does not change it.
type Outcome uint8

const (
	// Succeeded means that Call returned no error.
	Succeeded Outcome = iota
	// Failed means that Prepare or Call failed, timed out or panicked.
	Failed
	// Refused means that the breaker was open, or Call returned an error that is
	// rejected and not permanent.
	Refused
	// Interrupted means that the caller's context ended or the Pool stopped
	// before anyone was told. Result.Next holds the job.
	Interrupted
)

// String returns "succeeded", "failed", "refused" or "interrupted".
func (o Outcome) String() string { return name(o, "succeeded", "failed", "refused", "interrupted") }

func name[T ~uint8](value T, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return strconv.Itoa(int(value))
}

// Result is what came of one Process.
type Result[J, R any] struct {
	// Job is what Prepare returned, or the ticket's job if it did not get so far.
	Job J
	// Value is what Call returned.
	Value R
	// Err says why there is no value. It is never Publish's error.
	Err error
	// PublishErr is the error of Publish's last attempt.
	PublishErr error

	Outcome Outcome
	Phase   Phase
	Mode    Mode
	// Replayed reports that the job was refused before, and people were told so.
	Replayed bool
	// Digested reports that the result went to a digest instead of Publish.
	Digested bool

	// Next, if not nil, is the ticket to give to Process once RetryAfter has
	// passed. A Pool does so itself, unless the Outcome is Interrupted. Both
	// fields are set before Publish or a digest sees the result.
	Next       *Ticket[J]
	RetryAfter time.Duration
}
