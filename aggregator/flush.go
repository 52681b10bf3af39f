package aggregator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/breakwater/breakwater/internal/fault"
)

// maxRetryAfter caps how long an error from Flush can hold the next batch back.
const maxRetryAfter = time.Hour

var errGoexit = errors.New("runtime.Goexit was called")

// run is the goroutine that decides when to flush.
func (a *Aggregator[T]) run(ctx context.Context) {
	defer close(a.done)
	defer a.interrupt()
	ticker := time.NewTicker(a.cfg.Interval)
	defer ticker.Stop()
	var notBefore time.Time
	for {
		select {
		case <-ticker.C:
			if time.Now().Before(notBefore) {
				continue
			}
			if wait, ok := fault.RetryAfter(a.flush(ctx, false)); ok {
				notBefore = time.Now().Add(min(wait, maxRetryAfter))
			}
		case last := <-a.stop:
			if last.Err() == nil {
				_ = a.flush(last, true) // settle keeps the error for Stop.
			}
			a.abandon(last.Err())
			return
		}
	}
}

// flush sends the waiting items, if there are any.
func (a *Aggregator[T]) flush(ctx context.Context, last bool) error {
	batch, tries := a.take(last)
	if len(batch.Items) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, a.cfg.FlushTimeout)
	defer cancel()
	// Flush gets a copy, since it may keep or change its slice and still fail.
	err := isolate(func() error {
		return a.cfg.Flush(ctx, Batch[T]{Items: slices.Clone(batch.Items), Omitted: batch.Omitted})
	})
	spent, crowded := a.settle(batch, tries, err, last)
	clear(batch.Items)
	a.spare = batch.Items[:0]
	a.tellIsolated(spent, Failed)
	a.tellIsolated(crowded, Full)
	return err
}

// take moves the waiting items into a batch. Once Stop has been called they are
// left for the last flush, which has the context of Stop's caller.
func (a *Aggregator[T]) take(last bool) (batch Batch[T], tries []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) == 0 || a.stopped != last {
		return batch, nil
	}
	batch, tries = Batch[T]{Items: a.waiting, Omitted: a.omitted}, a.tries
	a.waiting, a.tries, a.omitted, a.sending = a.spare, nil, 0, len(batch.Items)
	return batch, tries
}

// settle accounts for a batch. After a failure, its items go back in front of
// those added meanwhile. It returns the ones that have had their tries, and the
// newest ones that no longer fit.
func (a *Aggregator[T]) settle(batch Batch[T], tries []int, err error, last bool) (spent, crowded []T) {
	n := len(batch.Items)
	if err != nil && !last && !fault.Permanent(err) {
		tries, n = a.countFailure(tries, n)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sending = 0
	if err == nil {
		a.stats.Flushed += uint64(n)
		a.stats.Batches++
		return nil, nil
	}
	a.stats.Failures++
	a.omitted += batch.Omitted
	spent, kept := slices.Clone(batch.Items[:n]), batch.Items[n:]
	a.countDrops(len(spent), Failed)
	if a.stopped && len(spent) > 0 {
		a.result = fmt.Errorf("aggregator: flush while stopping: %w", err)
	}
	if len(kept) == 0 {
		return spent, nil
	}
	if room := a.cfg.Capacity - len(kept); len(a.waiting) > room {
		crowded = slices.Clone(a.waiting[room:])
		a.waiting = a.waiting[:room]
		a.countDrops(len(crowded), Full)
	}
	a.waiting, a.tries = slices.Insert(a.waiting, 0, kept...), tries
	return spent, crowded
}

// countFailure adds a try to each of a batch's items. It returns how many have
// had their last, which are its first, and the tries of the rest.
func (a *Aggregator[T]) countFailure(tries []int, items int) (rest []int, spent int) {
	tries = append(tries, make([]int, items-len(tries))...)
	for i := range tries {
		if tries[i]++; tries[i] >= a.cfg.MaxAttempts {
			spent++
		}
	}
	return tries[spent:], spent
}

// abandon drops the waiting items, for which Stop has no time left.
func (a *Aggregator[T]) abandon(cause error) {
	a.mu.Lock()
	items := a.waiting
	a.waiting, a.tries = nil, nil
	if len(items) > 0 {
		a.countDrops(len(items), Stopped)
		a.result = cutShort(cause)
	}
	a.mu.Unlock()
	a.tellIsolated(items, Stopped)
}

// isolate runs user code on a goroutine of its own and waits for it, so that
// neither a panic nor runtime.Goexit can end the caller.
func isolate(fn func() error) error {
	err, done := errGoexit, make(chan struct{})
	go func() {
		defer close(done)
		err = fault.Catch(fn)
	}()
	<-done
	return err
}
