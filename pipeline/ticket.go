package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/cooldown"
)

// Ticket is an admitted job, with its claim and the history of its attempts. It
// survives JSON if the job does, so any queue can carry it to Process, in this
// process or another. A Ticket with only a Job is valid and holds no claim.
type Ticket[J any] struct {
	// Job may be changed before Process. The claim stays as it was made.
	Job J

	claim    cooldown.Claim
	admitted time.Time
	attempts int
	refusals int
}

// Attempts returns how many attempts at the job have failed so far.
func (t Ticket[J]) Attempts() int { return t.attempts }

const ticketVersion = 1

type storedTicket[J any] struct {
	Version  int            `json:"version"`
	Job      J              `json:"job"`
	Claim    cooldown.Claim `json:"claim,omitzero"`
	Admitted time.Time      `json:"admitted,omitzero"`
	Attempts int            `json:"attempts,omitzero"`
	Refusals int            `json:"refusals,omitzero"`
}

// MarshalJSON writes the ticket with its format version.
func (t Ticket[J]) MarshalJSON() ([]byte, error) {
	// Through a pointer, so that a job's pointer-receiver MarshalJSON is used.
	return json.Marshal(&storedTicket[J]{ticketVersion, t.Job, t.claim, t.admitted.UTC(), t.attempts, t.refusals})
}

// UnmarshalJSON reads what MarshalJSON wrote. A ticket in a newer format gives
// an error that matches [errors.ErrUnsupported]. On any error t is unchanged.
func (t *Ticket[J]) UnmarshalJSON(data []byte) error {
	if t == nil {
		return errors.New("pipeline: cannot read into a nil Ticket")
	}
	var stored storedTicket[J]
	err := json.Unmarshal(data, &stored)
	if err != nil {
		// A newer format may be the cause, and decoding may not have reached its version.
		var header struct{ Version int }
		_ = json.Unmarshal(data, &header) // err already says what is wrong.
		stored.Version = header.Version
	}
	switch {
	case stored.Version > ticketVersion:
		return fmt.Errorf("pipeline: ticket has format version %d, and this release reads up to %d: %w",
			stored.Version, ticketVersion, errors.ErrUnsupported)
	case err != nil:
		return fmt.Errorf("pipeline: reading a ticket: %w", err)
	case stored.Version < 1:
		return errors.New("pipeline: not a ticket: it has no format version")
	case stored.Attempts < 0 || stored.Refusals < 0:
		return errors.New("pipeline: ticket has a negative count of attempts or refusals")
	}
	*t = Ticket[J]{stored.Job, stored.Claim, stored.Admitted, stored.Attempts, stored.Refusals}
	return nil
}
