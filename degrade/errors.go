package degrade

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/breakwater/breakwater/internal/fault"
)

// ErrUnavailable says that a subsystem takes no call now. Its Rejected method
// returns true. Match it with errors.Is: the error that is returned also names
// the subsystem and has a RetryAfter method.
var ErrUnavailable error = sentinelError{}

// ErrTooMany says that a new name could not be tracked: the Tracker has
// MaxSubsystems already, and found none to evict.
var ErrTooMany = errors.New("degrade: too many subsystems; raise MaxSubsystems")

type sentinelError struct{}

func (sentinelError) Error() string  { return "degrade: unavailable" }
func (sentinelError) Rejected() bool { return true }

type unavailableError struct {
	subsystem, state string
	wait             time.Duration
}

func (e *unavailableError) Error() string {
	return fmt.Sprintf("%v: %s is %s", ErrUnavailable, e.subsystem, e.state)
}

func (e *unavailableError) Unwrap() error             { return ErrUnavailable }
func (e *unavailableError) RetryAfter() time.Duration { return e.wait }

type stepError struct {
	name string
	err  error
}

// newStepError copies name. Were any part of a step to escape to the heap, every
// call would allocate the closures of all its steps.
func newStepError(name string, err error) error {
	return &stepError{name: strings.Clone(name), err: err}
}

func (e *stepError) Unwrap() error { return e.err }

func (e *stepError) Error() string {
	if e.name == "" {
		return e.err.Error()
	}
	return e.name + ": " + e.err.Error()
}

// chainError holds the error of each step that was reached, and the context's if
// that ended the chain.
type chainError struct {
	subsystem string
	errs      []error
}

func (e *chainError) Error() string {
	texts := make([]string, len(e.errs))
	for i, err := range e.errs {
		texts[i] = err.Error()
	}
	return fmt.Sprintf("degrade: no step served %s: %s", e.subsystem, strings.Join(texts, "; "))
}

func (e *chainError) Unwrap() []error { return e.errs }
func (e *chainError) Permanent() bool { return slices.ContainsFunc(e.errs, fault.Permanent) }

func (e *chainError) Rejected() bool {
	return !slices.ContainsFunc(e.errs, func(err error) bool { return !fault.Rejected(err) })
}

// RetryAfter is the smallest wait that a step asked for, or 0 if none did. It is
// also 0 if steps were called and only the skipped ones have a wait: those refuse
// calls by themselves, and must not hold the others back.
func (e *chainError) RetryAfter() time.Duration {
	called := errors.Join(slices.DeleteFunc(slices.Clone(e.errs), fault.Rejected)...)
	if _, asked := fault.RetryAfter(called); called != nil && !asked {
		return 0
	}
	wait, _ := fault.RetryAfter(errors.Join(e.errs...))
	return wait
}
