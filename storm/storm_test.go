package storm_test

import (
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/internal/niltest"
	"github.com/breakwater/breakwater/storm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newDetector(t require.TestingT, cfg storm.Config) *storm.Detector {
	d, err := storm.New(cfg)
	require.NoError(t, err)
	return d
}

// inBubble runs test in simulated time. A storm starts at 11 events in five
// minutes, and ends at 8.
func inBubble(t *testing.T, test func(*testing.T, *storm.Detector)) {
	synctest.Test(t, func(t *testing.T) { test(t, newDetector(t, storm.Config{Threshold: 10})) })
}

func record(d *storm.Detector, n int) {
	for range n {
		d.Record()
	}
}

func TestAThresholdOfZeroIsOff(t *testing.T) {
	d := newDetector(t, storm.Config{Window: -1})
	require.Nil(t, d)
	niltest.Methods[storm.Detector](t)
	d.Restore(5, 0)
	record(d, 5)
	assert.Zero(t, d.Stats())
}

func TestABadConfigNamesItsField(t *testing.T) {
	for cfg, field := range map[storm.Config]string{
		{Threshold: -1}:                  "Threshold is",
		{Threshold: 5, Window: -1}:       "Window is",
		{Threshold: 5, Window: 59}:       "Window is",
		{Threshold: 5, CalmAt: -1}:       "CalmAt is",
		{Threshold: 5, CalmAt: 6}:        "CalmAt is",
		{Threshold: 5, Buckets: -1}:      "Buckets is",
		{Threshold: 5, Buckets: 1 << 17}: "Buckets is",
	} {
		_, err := storm.New(cfg)
		assert.ErrorContains(t, err, field)
	}
}

func TestAStormIsMoreThanTheThreshold(t *testing.T) {
	inBubble(t, func(t *testing.T, d *storm.Detector) {
		assert.Equal(t, 10, d.Threshold())
		assert.Equal(t, 5*time.Minute, d.Window())
		record(d, 10)
		assert.False(t, d.Active())
		d.Record()
		assert.Equal(t, storm.Stats{Active: true, Count: 11, Threshold: 10, Total: 11, Storms: 1}, d.Stats())
	})
}

func TestAnEventCountsForBetween59And60SixtiethsOfTheWindow(t *testing.T) {
	for _, window := range []time.Duration{time.Second, 7*time.Minute + 1} {
		bucket := window / 60
		for _, at := range []time.Duration{0, bucket / 2, bucket - 1, bucket, bucket + 1, 1000*window - 1} {
			synctest.Test(t, func(t *testing.T) {
				d := newDetector(t, storm.Config{Threshold: 10, Window: window})
				time.Sleep(at)
				d.Record()
				time.Sleep(window * 59 / 60)
				assert.Equal(t, 1, d.Count(), "recorded at %v", at)
				time.Sleep(window - window*59/60)
				assert.Zero(t, d.Count(), "recorded at %v", at)
			})
		}
	}
}

func TestAnEventOnABucketsEdgeBelongsToTheNewBucket(t *testing.T) {
	for range 200 { // The order of timers that are due together is random.
		inBubble(t, func(t *testing.T, d *storm.Detector) {
			d.Record()
			time.Sleep(5 * time.Second)
			d.Record()
			time.Sleep(5*time.Minute - 1)
			require.Equal(t, 1, d.Count())
		})
	}
}

func TestNothingSurvivesAnIdleGap(t *testing.T) {
	for _, gap := range []time.Duration{5 * time.Minute, 10 * time.Minute, 100 * 365 * 24 * time.Hour} {
		inBubble(t, func(t *testing.T, d *storm.Detector) {
			record(d, 50)
			time.Sleep(gap)
			d.Record()
			assert.Equal(t, storm.Stats{Count: 1, Threshold: 10, Total: 51, Storms: 1}, d.Stats())
		})
	}
}

func TestAStormEndsOnlyAtTheLowerThresholdWhetherOrNotAnyoneAsks(t *testing.T) {
	for left, active := range map[int]bool{10: true, 9: true, 8: false} {
		inBubble(t, func(t *testing.T, d *storm.Detector) {
			record(d, 11-left)
			time.Sleep(time.Minute)
			record(d, left)
			time.Sleep(4 * time.Minute)
			record(d, 10-left)
			assert.Equal(t, 10, d.Count())
			assert.Equal(t, active, d.Active(), "having fallen to %d", left)
		})
	}
}

func TestRestoreRebuildsAStormThatBeganBeforeTheWindow(t *testing.T) {
	inBubble(t, func(t *testing.T, d *storm.Detector) {
		d.Restore(2, 6*time.Minute)
		d.Restore(9, 3*time.Minute)
		assert.Equal(t, storm.Stats{Active: true, Count: 9, Threshold: 10, Storms: 1}, d.Stats())
		time.Sleep(2 * time.Minute)
		assert.Zero(t, d.Count())
	})
}

func TestRestoreTakesAnyNumberAndAge(t *testing.T) {
	inBubble(t, func(t *testing.T, d *storm.Detector) {
		d.Restore(1, math.MaxInt64)
		d.Restore(2, -time.Hour)
		d.Restore(-5, 0)
		d.Restore(4, time.Minute)
		d.Restore(8, 5*time.Minute)
		assert.Equal(t, 6, d.Count())
		d.Restore(math.MaxInt, 0)
		d.SetRemote(math.MaxInt)
		assert.Equal(t, math.MaxInt, d.Count())
	})
}

func TestRemoteEventsCountButAreNotInTheTotal(t *testing.T) {
	inBubble(t, func(t *testing.T, d *storm.Detector) {
		record(d, 3)
		d.SetRemote(8)
		d.SetRemote(6)
		assert.Equal(t, storm.Stats{Active: true, Count: 9, Remote: 6, Threshold: 10, Total: 3, Storms: 1}, d.Stats())
		d.SetRemote(-1)
		assert.Equal(t, 3, d.Count())
		assert.False(t, d.Active())
		assert.EqualValues(t, 3, d.Total())
	})
}

func TestConcurrentEventsAreAllCounted(t *testing.T) {
	inBubble(t, func(t *testing.T, d *storm.Detector) {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for range 100 {
					record(d, 50)
					d.Active()
					time.Sleep(2450 * time.Millisecond)
				}
			})
		}
		wg.Wait()
		assert.Equal(t, 8*100*50, d.Count())
	})
}

func TestRecordDoesNotAllocate(t *testing.T) {
	inBubble(t, func(t *testing.T, d *storm.Detector) {
		assert.Zero(t, testing.AllocsPerRun(100, d.Record))
		assert.Zero(t, testing.AllocsPerRun(100, newDetector(t, storm.Config{Threshold: 1, Window: time.Second}).Record))
	})
}
