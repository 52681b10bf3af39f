package degrade

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/breakwater/breakwater/internal/fault"
)

// Outcome is what a result says about a subsystem's health.
type Outcome int

// The outcomes that [Config].Classify may give.
const (
	// Default ignores context.Canceled and permanent or rejected errors, and takes
	// any other error, a deadline included, as a failure.
	Default Outcome = iota
	Success
	Failure
	Ignored
)

// maxReason is the length in bytes at which a reason is cut.
const maxReason = 256

// result is all that the state machine needs of an error. An error's methods are
// user code, so they are called before any lock is taken.
type result struct {
	outcome    Outcome // never Default
	reason     string
	retryAfter time.Duration
}

func failure(reason string) result { return result{outcome: Failure, reason: reason} }

// judge reads err. callerLive says that the caller's context is known not to be
// cancelled, so that context.Canceled is the dependency's doing.
func (t *Tracker) judge(err error, callerLive bool) result {
	if err == nil {
		return result{outcome: Success}
	}
	if panicked, ok := err.(*fault.PanicError); ok { //nolint:errorlint // Only a panic that this package caught.
		reason, _, _ := strings.Cut(panicked.Error(), "\n")
		return failure(clip(reason))
	}
	outcome := Default
	if t.classify != nil {
		outcome = t.classify(err)
	}
	switch {
	case outcome == Success || outcome == Ignored:
		return result{outcome: outcome}
	case outcome == Failure:
	case fault.Permanent(err) || fault.Rejected(err) || !callerLive && errors.Is(err, context.Canceled):
		return result{outcome: Ignored}
	}
	retryAfter, _ := fault.RetryAfter(err)
	return result{outcome: Failure, reason: clip(err.Error()), retryAfter: retryAfter}
}

// clip returns reason as valid UTF-8 of bounded length.
func clip(reason string) string {
	if len(reason) > maxReason {
		reason = reason[:maxReason-len("…")] + "…"
	}
	return strings.ToValidUTF8(reason, "")
}
