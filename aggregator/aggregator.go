// Package aggregator turns many items into one batch for each interval, such as
// a thousand alerts into one digest, and accounts for every item.
package aggregator

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// The reasons for which Offer refuses an item.
var (
	ErrFull    = errors.New("aggregator: full")
	ErrStopped = errors.New("aggregator: stopped")
)

// maxReserved caps the room set aside at the start. A larger Capacity is
// allocated as it comes to be needed.
const maxReserved = 1 << 16

// Batch is what one call of Flush sends.
type Batch[T any] struct {
	Items   []T // in the order of adding
	Omitted int // items dropped for lack of room since the last batch that was sent
}

// Aggregator collects items and flushes them from a goroutine of its own, which
// runs until Stop. It is safe for concurrent use. A nil *Aggregator takes
// nothing, so its caller handles each item itself.
type Aggregator[T any] struct {
	cfg Config[T]

	mu      sync.Mutex
	waiting []T
	stopped bool
	stats   Stats // but for Dropped and Pending, which Stats works out
	omitted int
	sending int   // items in the batch in flight
	tries   []int // failed flushes of the first len(tries) waiting items; never rises along the slice

	spare []T // empty; takes the place of waiting at the next flush. The flushing goroutine's own

	stop      chan context.Context // carries the context of the first Stop
	interrupt context.CancelFunc   // cancels a periodic flush
	done      chan struct{}
	result    error // of stopping; under mu
}

// New starts an Aggregator, or returns nil if cfg.Interval is 0.
func New[T any](cfg Config[T]) (*Aggregator[T], error) {
	if cfg.Interval == 0 {
		return nil, nil
	}
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	a := &Aggregator[T]{
		cfg:       cfg,
		waiting:   make([]T, 0, min(cfg.Capacity, maxReserved)),
		spare:     make([]T, 0, min(cfg.Capacity, maxReserved)),
		stop:      make(chan context.Context, 1),
		interrupt: cancel,
		done:      make(chan struct{}),
	}
	go a.run(ctx)
	return a, nil
}

// Add keeps item for the next batch, and never waits for a Flush. It reports
// false if it did not take the item, being full, stopped or nil.
func (a *Aggregator[T]) Add(item T) bool { return a.Offer(item) == nil }

// Offer is Add, saying why it refused. After ErrFull the item is counted in the
// next batch's Omitted. After ErrStopped, which a nil Aggregator also returns,
// no batch will speak of it.
func (a *Aggregator[T]) Offer(item T) error {
	if a == nil {
		return ErrStopped
	}
	a.mu.Lock()
	a.stats.Added++
	if !a.stopped && len(a.waiting) < a.cfg.Capacity {
		a.waiting = append(a.waiting, item)
		a.mu.Unlock()
		return nil
	}
	reason, err := Full, ErrFull
	if a.stopped {
		reason, err = Stopped, ErrStopped
	}
	a.countDrops(1, reason)
	a.mu.Unlock()
	if a.cfg.OnDrop != nil {
		a.tell([]T{item}, reason)
	}
	return err
}

// Stop refuses further items, waits for a flush in progress, and flushes what is
// left with ctx. When it returns, each item that Add took has been in a batch or
// is counted as dropped. If the last flush fails, its items are dropped and Stop
// returns its error.
//
// When the first caller's ctx ends, the flush in progress is cancelled and the
// waiting items are dropped. Every caller returns by its own deadline, with an
// error if it was cut short, and those who wait to the end get the same result.
// Since Stop waits for Flush and OnDrop, they must call it on a new goroutine.
func (a *Aggregator[T]) Stop(ctx context.Context) error {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	first, idle := !a.stopped, len(a.waiting)+a.sending == 0
	a.stopped = true
	a.mu.Unlock()
	if first {
		a.stop <- ctx
	}
	select {
	case <-a.done:
	case <-ctx.Done():
	}
	select {
	case <-a.done:
	default:
		if first {
			a.interrupt()
			a.abandon(ctx.Err())
		}
		if !idle {
			return cutShort(ctx.Err())
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.result
}

func cutShort(cause error) error { return fmt.Errorf("aggregator: stop cut short: %w", cause) }
