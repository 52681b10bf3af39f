package breaker

import (
	"errors"
	"time"
)

// ErrOpen matches, with [errors.Is], every refusal. A refusal has the methods
// Rejected() bool, which is true, and RetryAfter() time.Duration.
var ErrOpen error = openError{}

// These are the [Transition].Err of a breaker that opened though no call had
// returned an error.
var (
	// ErrSlow says that calls took longer than SlowCall.
	ErrSlow = errors.New("breaker: calls took longer than SlowCall")
	// ErrProbeTimeout says that a probe outlived MaxProbe.
	ErrProbeTimeout = errors.New("breaker: the probe outlived MaxProbe")
	// ErrPanic says that the function given to [Do] panicked or called
	// runtime.Goexit.
	ErrPanic = errors.New("breaker: the call panicked or ended its goroutine")
)

type openError struct{}

func (openError) Error() string  { return "breaker: open" }
func (openError) Rejected() bool { return true }

// A refusal is shared by all who are refused for the same reason. It reads the
// clock only when asked, so refusing takes no allocation and no clock.
type refusal struct {
	openError
	wait func() time.Duration
}

func (r *refusal) Unwrap() error             { return ErrOpen }
func (r *refusal) RetryAfter() time.Duration { return max(r.wait(), 0) }
