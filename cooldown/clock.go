package cooldown

import (
	"math"
	"sync/atomic"
	"time"
)

// instant is nanoseconds since the Manager was made.
type instant = int64

const (
	never instant = math.MaxInt64

	// A horizon is withdrawn after lease, which is margin before it would stop
	// being true: a timer is always somewhat late.
	lease  = 100 * time.Millisecond
	margin = time.Second
)

func after(now instant, d time.Duration) instant {
	return now + min(int64(d), never-now)
}

// sooner returns the earlier of two instants, of which a may be 0 for none.
func sooner(a, b instant) instant {
	if a == 0 {
		return b
	}
	return min(a, b)
}

// clock is a monotonic clock that can mostly say "not yet" without being read,
// since reading it costs more than finding a key.
type clock struct {
	base    time.Time
	horizon atomic.Int64 // an instant that has not come yet
	timer   *time.Timer  // runs only while there is a horizon other than never
}

// start sets the clock going. It calls used, on the timer's goroutine, a moment
// after a call of now.
func (c *clock) start(used func()) {
	c.base = time.Now()
	c.horizon.Store(never)
	c.timer = time.AfterFunc(math.MaxInt64, func() {
		c.horizon.Store(never)
		used()
	})
	c.timer.Stop()
}

// peek reads the clock without starting the timer.
func (c *clock) peek() instant { return instant(time.Since(c.base)) }

func (c *clock) now() instant {
	now := c.peek()
	if c.horizon.Load() == never {
		c.lend(now)
	}
	return now
}

func (c *clock) lend(now instant) {
	if c.horizon.CompareAndSwap(never, after(now, lease+margin)) {
		c.timer.Reset(lease - time.Duration(c.peek()-now))
	}
}

// before reports whether expiry is still to come. Zero never is.
func (c *clock) before(expiry instant) bool {
	return expiry > c.horizon.Load() || expiry != 0 && expiry > c.now()
}
