package pipeline

import (
	"context"
	"errors"

	"github.com/breakwater/breakwater/breaker"
)

// settle gives the breaker its verdict, which may run the user's classifier.
func settle(permit *breaker.Permit, outcome Outcome, err error) {
	switch {
	case outcome == Interrupted, outcome == Refused:
		permit.Ignore()
	case errors.Is(err, context.Canceled):
		permit.Done(foreignCancelError{err})
	default:
		permit.Done(err)
	}
}

// foreignCancelError is a cancellation that was not our caller's, and so a
// failure. It matches all that err does but context.Canceled, which Done ignores.
type foreignCancelError struct{ err error }

func (e foreignCancelError) Error() string      { return e.err.Error() }
func (e foreignCancelError) As(target any) bool { return errors.As(e.err, target) }

func (e foreignCancelError) Is(target error) bool {
	return target != context.Canceled && errors.Is(e.err, target)
}
