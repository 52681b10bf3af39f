package fault_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/internal/fault"
)

type waitError time.Duration

func (waitError) Error() string               { return "wait" }
func (e waitError) RetryAfter() time.Duration { return time.Duration(e) }

type permanentError bool

func (permanentError) Error() string     { return "permanent" }
func (e permanentError) Permanent() bool { return bool(e) }

type rejectedError bool

func (rejectedError) Error() string    { return "rejected" }
func (e rejectedError) Rejected() bool { return bool(e) }

// hidingError reveals its cause through As alone.
type hidingError struct{ cause error }

func (hidingError) Error() string        { return "hiding" }
func (e hidingError) As(target any) bool { return errors.As(e.cause, target) }

func drawError(t *rapid.T, depth int) error {
	leaves := []error{
		io.EOF, context.Canceled, context.DeadlineExceeded, waitError(1),
		permanentError(true), permanentError(false), rejectedError(true), rejectedError(false),
	}
	switch rapid.IntRange(0, min(depth, 3)).Draw(t, "shape") {
	case 1:
		return fmt.Errorf("wrapped: %w", drawError(t, depth-1))
	case 2:
		return errors.Join(drawError(t, depth-1), drawError(t, depth-1))
	case 3:
		return hidingError{drawError(t, depth-1)}
	}
	return rapid.SampledFrom(leaves).Draw(t, "leaf")
}

func TestKindsAgreeWithErrorsAs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		err := drawError(t, 5)
		var p interface{ Permanent() bool }
		var r interface{ Rejected() bool }
		isPermanent := errors.As(err, &p) && p.Permanent()
		isRejected := errors.As(err, &r) && r.Rejected()
		assert.Equal(t, isPermanent, fault.Permanent(err))
		assert.Equal(t, isRejected, fault.Rejected(err))
		assert.Equal(t, isPermanent || isRejected || errors.Is(err, context.Canceled), fault.Blameless(err))
	})
}

func TestJoinedErrorReportsTheSmallestWait(t *testing.T) {
	wait, ok := fault.RetryAfter(fmt.Errorf("all: %w", errors.Join(waitError(9), io.EOF, fmt.Errorf("%w", waitError(4)))))
	assert.True(t, ok)
	assert.Equal(t, time.Duration(4), wait)

	_, ok = fault.RetryAfter(errors.Join(io.EOF, io.ErrClosedPipe))
	assert.False(t, ok)
}

func TestReadingAnErrorDoesNotAllocate(t *testing.T) {
	err := fmt.Errorf("wrapped: %w", io.EOF)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		fault.Blameless(err)
		fault.RetryAfter(err)
	}))
}

func TestPanicBecomesAFailureWithItsStack(t *testing.T) {
	err := fault.Catch(func() error { panic(context.Canceled) })
	require.ErrorContains(t, err, "TestPanicBecomesAFailureWithItsStack")
	assert.False(t, fault.Blameless(err))
}
