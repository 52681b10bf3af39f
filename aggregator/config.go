package aggregator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	defaultCapacity     = 4096
	defaultFlushTimeout = 30 * time.Second
	defaultMaxAttempts  = 3
)

// Config configures an Aggregator.
type Config[T any] struct {
	// Interval is the time from one batch to the next. 0 is off.
	Interval time.Duration

	// Capacity is the most items kept for one batch. The default is 4096.
	Capacity int

	// Flush sends a batch, which is never empty, and may keep its slice. It is
	// called one call at a time, and should return when its context ends. If it
	// fails or panics, the items lead the next batch.
	//
	// An error whose Permanent method reports true drops them instead. One with
	// a RetryAfter method holds the next batch back that long, up to an hour.
	Flush func(context.Context, Batch[T]) error

	// FlushTimeout is the deadline of each Flush. The default is 30 seconds.
	FlushTimeout time.Duration

	// MaxAttempts is how many failed flushes an item may be part of before it is
	// dropped. The default is 3.
	MaxAttempts int

	// OnDrop, if set, gets every dropped item and may keep the slice. It may be
	// called concurrently: for an item that Add refuses, it runs on Add's
	// goroutine. A panic in it is discarded.
	OnDrop func(items []T, reason Reason)
}

// resolve fills in the defaults and checks the result.
func (c Config[T]) resolve() (Config[T], error) {
	c.Capacity = cmp.Or(c.Capacity, defaultCapacity)
	c.FlushTimeout = cmp.Or(c.FlushTimeout, defaultFlushTimeout)
	c.MaxAttempts = cmp.Or(c.MaxAttempts, defaultMaxAttempts)
	switch {
	case c.Interval < 0:
		return c, fmt.Errorf("aggregator: Interval is %v; want a positive duration, or 0 for off", c.Interval)
	case c.Capacity < 0:
		return c, fmt.Errorf("aggregator: Capacity is %d; want a positive number, or 0 for the default", c.Capacity)
	case c.FlushTimeout < 0:
		return c, fmt.Errorf("aggregator: FlushTimeout is %v; want a positive duration, or 0 for the default", c.FlushTimeout)
	case c.MaxAttempts < 0:
		return c, fmt.Errorf("aggregator: MaxAttempts is %d; want a positive number, or 0 for the default", c.MaxAttempts)
	case c.Flush == nil:
		return c, errors.New("aggregator: Flush is nil; want the function that sends a batch")
	}
	return c, nil
}
