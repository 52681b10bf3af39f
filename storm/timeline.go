package storm

import (
	"math/bits"
	"time"
)

// timeline numbers the buckets of monotonic time. One starts at base.
type timeline struct {
	base            time.Time
	origin          uint64 // whole windows before base, so that the past has numbers too
	window, buckets uint64
}

func newTimeline(window time.Duration, buckets int) timeline {
	w := uint64(window)
	return timeline{base: time.Now(), origin: 1 << 63 / w * w, window: w, buckets: uint64(buckets)}
}

// bucket returns the bucket of the moment age ago, and the time from that moment
// to the bucket's end. It is exact even if buckets does not divide window.
func (t *timeline) bucket(age time.Duration) (number uint64, left time.Duration) {
	now := t.origin + uint64(time.Since(t.base))
	hi, lo := bits.Mul64(now-min(uint64(age), now), t.buckets)
	number, into := bits.Div64(hi, lo, t.window)
	return number, time.Duration((t.window - into) / t.buckets)
}
