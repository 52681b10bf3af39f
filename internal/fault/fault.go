// Package fault reads the three optional methods through which errors join the
// library's packages: RetryAfter, Permanent and Rejected. It also makes the errors
// that they have in common, for a panic and for a bad field.
package fault

import (
	"context"
	"errors"
	"time"
)

type (
	delayed   interface{ RetryAfter() time.Duration }
	permanent interface{ Permanent() bool }
	rejected  interface{ Rejected() bool }
)

// Permanent reports whether err is the request's own fault.
func Permanent(err error) bool {
	e, ok := find[permanent](err)
	return ok && e.Permanent()
}

// Rejected reports whether a local guard refused the call.
func Rejected(err error) bool {
	e, ok := find[rejected](err)
	return ok && e.Rejected()
}

// RetryAfter returns the wait that err asks for. Of a joined error's waits it
// returns the smallest.
func RetryAfter(err error) (wait time.Duration, ok bool) {
	for err != nil {
		if e, ok := as[delayed](err); ok {
			return max(e.RetryAfter(), 0), true
		}
		if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
			for _, branch := range joined.Unwrap() {
				if d, found := RetryAfter(branch); found && (!ok || d < wait) {
					wait, ok = d, true
				}
			}
			return wait, ok
		}
		err = errors.Unwrap(err)
	}
	return 0, false
}

// Blameless reports whether a non-nil err says nothing about the health of the
// dependency: it is a cancellation, permanent or rejected.
func Blameless(err error) bool {
	return !plain(err) && (errors.Is(err, context.Canceled) || Permanent(err) || Rejected(err))
}

// plain reports whether err is sure to be none of the special kinds. It spares
// the commonest failure three walks of its chain.
func plain(err error) bool {
	switch err.(type) { //nolint:errorlint // Looks at this link of the chain alone.
	case permanent, rejected, interface{ Unwrap() error }, interface{ Unwrap() []error },
		interface{ Is(error) bool }, interface{ As(any) bool }:
		return false
	}
	return err != context.Canceled //nolint:errorlint // err wraps nothing.
}

// find is errors.As without its reflection and allocation.
func find[T any](err error) (found T, ok bool) {
	for err != nil {
		if found, ok = as[T](err); ok {
			return found, true
		}
		if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
			for _, branch := range joined.Unwrap() {
				if found, ok = find[T](branch); ok {
					break
				}
			}
			return found, ok
		}
		err = errors.Unwrap(err)
	}
	return found, false
}

// as matches one link of a chain.
func as[T any](err error) (T, bool) {
	found, ok := err.(T)
	if ok {
		return found, true
	}
	if custom, isCustom := err.(interface{ As(any) bool }); isCustom {
		target := new(T)
		ok = custom.As(target)
		found = *target
	}
	return found, ok
}
