package retry

import (
	"fmt"
	"time"
)

// Permanent marks err as the request's own fault: it is not retried, runs no
// fallback, and says nothing about the dependency's health. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error   { return e.error }
func (e *permanentError) Permanent() bool { return true }

// After marks err as not worth another try until wait has passed, as an HTTP
// Retry-After header does. After(nil, wait) is nil.
func After(err error, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return &delayedError{err, max(wait, 0)}
}

type delayedError struct {
	error
	wait time.Duration
}

func (e *delayedError) Unwrap() error             { return e.error }
func (e *delayedError) RetryAfter() time.Duration { return e.wait }

// interruptedError is a failure whose retry a guard or the context prevented.
type interruptedError struct{ failure, cause error }

func (e *interruptedError) Error() string {
	return fmt.Sprintf("retry: %v, after: %v", e.cause, e.failure)
}

func (e *interruptedError) Unwrap() []error { return []error{e.cause, e.failure} }

// Rejected hides the cause's own answer, since the dependency was called.
func (e *interruptedError) Rejected() bool { return false }
