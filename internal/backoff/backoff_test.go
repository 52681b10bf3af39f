package backoff_test

import (
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/internal/backoff"
)

func TestDoubleMatchesUnboundedArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base, limit := rapid.Int64Min(0).Draw(t, "base"), rapid.Int64Min(0).Draw(t, "limit")
		n := rapid.IntRange(0, 10_000).Draw(t, "n")
		want := new(big.Int).Lsh(big.NewInt(base), uint(n))
		if want.Cmp(big.NewInt(limit)) > 0 {
			want.SetInt64(limit)
		}
		assert.EqualValues(t, want.Int64(), backoff.Double(time.Duration(base), time.Duration(limit), n))
	})
}

func TestJitterStaysWithinAFifthAndVaries(t *testing.T) {
	seen := map[time.Duration]bool{}
	for range 100 {
		d := backoff.Jitter(10 * time.Second)
		assert.InDelta(t, 10, d.Seconds(), 2)
		seen[d] = true
		assert.Positive(t, backoff.Jitter(math.MaxInt64))
	}
	assert.Greater(t, len(seen), 50)
}
