package bulkhead

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Config describes a [Bulkhead], or each of those in a [Group].
type Config struct {
	// Limit is the number of calls that may be in flight. The default is 64.
	Limit int
	// MaxWait is how long a call may wait for a slot. With 0, a call that finds
	// none is refused at once.
	MaxWait time.Duration
	// MaxWaiting is the number of calls that may wait. Further ones are refused
	// at once. The default is 4096.
	MaxWaiting int
	// MaxKeys caps the bulkheads of a [Group]. The default is 10,000.
	MaxKeys int
}

func (c Config) validate() error {
	switch {
	case c.Limit < 0 || c.Limit > math.MaxInt32:
		return fmt.Errorf("bulkhead: Limit is %d; want 0 to %d", c.Limit, math.MaxInt32)
	case c.MaxWait < 0:
		return fmt.Errorf("bulkhead: MaxWait is %v; want 0 or more", c.MaxWait)
	case c.MaxWaiting < 0 || c.MaxWaiting > math.MaxInt32:
		return fmt.Errorf("bulkhead: MaxWaiting is %d; want 0 to %d", c.MaxWaiting, math.MaxInt32)
	case c.MaxKeys < 0:
		return fmt.Errorf("bulkhead: MaxKeys is %d; want 0 or more", c.MaxKeys)
	case c.MaxWaiting > 0 && c.MaxWait == 0:
		return fmt.Errorf("bulkhead: MaxWaiting is %d but MaxWait is 0, so no call would wait; set MaxWait", c.MaxWaiting)
	}
	return nil
}

func (c Config) withDefaults() Config {
	c.Limit = cmp.Or(c.Limit, 64)
	if c.MaxWait > 0 {
		c.MaxWaiting = cmp.Or(c.MaxWaiting, 4096)
	}
	return c
}
