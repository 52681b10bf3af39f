package breaker_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/breaker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errDown = errors.New("the dependency is down")

type permanentError struct{}

func (permanentError) Error() string   { return "card declined" }
func (permanentError) Permanent() bool { return true }

type laterError time.Duration

func (laterError) Error() string               { return "come back later" }
func (e laterError) RetryAfter() time.Duration { return time.Duration(e) }

// inBubble runs a subtest on a fake clock.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func newBreaker(t *testing.T, cfg breaker.Config) *breaker.Breaker {
	t.Helper()
	b, err := breaker.New(cfg)
	require.NoError(t, err)
	require.NotNil(t, b)
	return b
}

// halfOpen returns a breaker whose first open period has just ended.
func halfOpen(t *testing.T, cfg breaker.Config) *breaker.Breaker {
	t.Helper()
	cfg.Threshold = 1
	b := newBreaker(t, cfg)
	report(t, b, errDown)
	time.Sleep(b.Stats().Left)
	require.Equal(t, breaker.HalfOpen, b.State())
	return b
}

func acquire(t *testing.T, b *breaker.Breaker) *breaker.Permit {
	t.Helper()
	permit, err := b.Acquire()
	require.NoError(t, err)
	return permit
}

// report makes a call for each result.
func report(t *testing.T, b *breaker.Breaker, results ...error) {
	t.Helper()
	for _, result := range results {
		acquire(t, b).Done(result)
	}
}

func retryAfter(t require.TestingT, refusal error) time.Duration {
	require.ErrorIs(t, refusal, breaker.ErrOpen)
	var delayed interface{ RetryAfter() time.Duration }
	require.ErrorAs(t, refusal, &delayed)
	return delayed.RetryAfter()
}
