package degrade_test

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/degrade"
)

func TestHedgeCancelsTheLoserAndGivesItNoVerdict(t *testing.T) {
	run(t, degrade.Config{FailureThreshold: 1}, func(t *testing.T, f *fixture) {
		ended := make(chan error, 1)
		slow := step{Run: func(ctx context.Context) (string, error) {
			ended <- untilCancelled(ctx)
			return "", errBroken
		}}
		start := time.Now()
		_, servedBy, err := degrade.WithHedge(t.Context(), f.Tracker, db, time.Second, slow, takes("b", time.Millisecond, nil), never(t))
		require.NoError(t, err)
		assert.Equal(t, "b", servedBy)
		assert.ErrorIs(t, <-ended, context.Canceled)
		assert.Equal(t, time.Second+time.Millisecond, time.Since(start))
		assert.Empty(t, f.changes())
	})
}

func TestHedgeDoesNotWaitForALoserWhosePanicIsOnlyAFailure(t *testing.T) {
	run(t, degrade.Config{FailureThreshold: 1}, func(t *testing.T, f *fixture) {
		deaf := step{Run: func(context.Context) (string, error) { time.Sleep(time.Minute); panic("boom") }}
		start := time.Now()
		_, _, err := degrade.WithHedge(t.Context(), f.Tracker, db, time.Second, deaf, returns("b", nil))
		require.NoError(t, err)
		assert.Equal(t, time.Second, time.Since(start))
		sleep(time.Minute)
		assert.Equal(t, degrade.Degraded, f.level())
	})
}

func TestHedgeMatchesATimetable(t *testing.T) {
	const delay = 3 * time.Second
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			var steps []step
			var winner string
			var startsAt, won, lastFailure time.Duration
			for i := range rapid.IntRange(1, 4).Draw(t, "steps") {
				// The odd nanoseconds keep any two events apart.
				d := time.Duration(rapid.IntRange(0, 10).Draw(t, "seconds"))*time.Second + 1<<i
				err := rapid.SampledFrom([]error{nil, errBroken}).Draw(t, "err")
				steps = append(steps, takes(strconv.Itoa(i), d, err))
				switch ends := startsAt + d; {
				case err != nil:
					lastFailure = max(lastFailure, ends)
				case winner == "" || ends < won:
					winner, won = steps[i].Name, ends
				}
				startsAt += min(d, delay)
			}

			start := time.Now()
			_, servedBy, err := degrade.WithHedge(context.Background(), nil, db, delay, steps...)
			synctest.Wait()
			require.Equal(t, winner, servedBy)
			if winner == "" {
				require.ErrorIs(t, err, errBroken)
				won = lastFailure
			}
			require.Equal(t, won, time.Since(start))
		})
	})
}
