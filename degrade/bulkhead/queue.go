package bulkhead

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrFull says that a call got no slot. Its Rejected method returns true, so it
// trips no breaker, is not retried in place, and lets a fallback run at once.
var ErrFull error = fullError{}

type fullError struct{}

func (fullError) Error() string  { return "bulkhead: full" }
func (fullError) Rejected() bool { return true }

// contend gets a slot for a caller whose first try failed. It returns the
// bulkhead that the slot belongs to, which after an eviction is not b.
func (b *Bulkhead) contend(ctx context.Context) (*Bulkhead, error) {
	for !b.take() {
		switch state := b.state.Load(); {
		case state < b.limit: // lost a race, but there is room
		case state == retired:
			b = b.successor()
		case state/oneWaiter >= uint64(b.config.MaxWaiting):
			b.refused.Add(1)
			return nil, ErrFull
		default:
			if place := b.enqueue(state); place != nil {
				return b, b.wait(ctx, place)
			}
		}
	}
	return b, nil
}

// enqueue joins the queue, unless the state has moved on. Since it has not, the
// next call to free a slot is sure to see this waiter.
func (b *Bulkhead) enqueue(state uint64) *list.Element {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.state.CompareAndSwap(state, state+oneWaiter) {
		return nil
	}
	b.waited.Add(1)
	return b.queue.PushBack(make(chan struct{}))
}

func (b *Bulkhead) wait(ctx context.Context, place *list.Element) error {
	timer := time.NewTimer(b.config.MaxWait)
	defer timer.Stop()
	select {
	case <-place.Value.(chan struct{}):
	case <-timer.C:
	case <-ctx.Done():
	}

	granted, err := b.leave(place), ctx.Err()
	if granted {
		if err == nil {
			return nil
		}
		b.free() // The slot came as the caller gave up: pass it on.
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	b.refused.Add(1)
	if err != nil {
		// A bare deadline error would count against a dependency that was never called.
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return ErrFull
}

// leave takes a waiter off the queue, and reports whether it was given a slot.
func (b *Bulkhead) leave(place *list.Element) (granted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-place.Value.(chan struct{}):
		return true
	default:
		b.queue.Remove(place)
		b.state.Add(^uint64(oneWaiter - 1))
		return false
	}
}

// handOver gives free slots to the longest waiters. While anyone waits, take
// fails, so nothing else can fill a slot between the check and the addition.
func (b *Bulkhead) handOver() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.queue.Len() > 0 && b.state.Load()%oneWaiter < b.limit {
		b.state.Add(^uint64(oneWaiter-1) + 1) // one waiter fewer, one call more
		close(b.queue.Remove(b.queue.Front()).(chan struct{}))
	}
}
