// Package backoff computes waits that grow and never overflow, and waits within
// a context.
package backoff

import (
	"math"
	"math/rand/v2"
	"time"
)

// Double returns base doubled n times, or limit if that is less.
func Double(base, limit time.Duration, n int) time.Duration {
	n = max(n, 0)
	if base > limit>>n {
		return limit
	}
	return base << n
}

// Add returns a+b for durations that are not negative, or the longest duration
// if the sum overflows.
func Add(a, b time.Duration) time.Duration {
	return a + min(b, math.MaxInt64-a)
}

// Between returns a random duration in [low, high], or low if that range is
// empty. low must not be negative.
func Between(low, high time.Duration) time.Duration {
	if high <= low {
		return low
	}
	return low + time.Duration(rand.Uint64N(uint64(high-low)+1))
}

// Jitter returns d, changed at random by up to 20% either way.
func Jitter(d time.Duration) time.Duration {
	return Between(d-d/5, Add(d, d/5))
}
