// Package serial hands events to a user's callback in order, one at a time,
// and never under a lock.
package serial

import "sync"

// Limit is the number of events that may wait behind a callback that has not
// returned. Further ones are lost, and counted.
const Limit = 1 << 16

// Queue orders events for one callback. Its owner calls Push while it holds the
// lock that orders its changes, and Drain once it has let go of that lock.
//
// A nil *Queue discards everything.
type Queue[T any] struct {
	deliver func(T)

	mu       sync.Mutex
	waiting  []T
	draining bool
	lost     uint64
}

// New returns a queue for deliver, or nil if deliver is nil.
func New[T any](deliver func(T)) *Queue[T] {
	if deliver == nil {
		return nil
	}
	return &Queue[T]{deliver: deliver}
}

// Push adds an event. It runs no user code.
func (q *Queue[T]) Push(event T) {
	if q == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == Limit {
		q.lost++
		return
	}
	q.waiting = append(q.waiting, event)
}

// Drain delivers the waiting events, unless another call is doing so: that is
// what lets a callback call back in. A callback's panic is swallowed and counted
// as a lost event, since it may run on behalf of a timer or of another caller.
func (q *Queue[T]) Drain() {
	if q == nil {
		return
	}
	for {
		event, ok := q.take()
		if !ok {
			return
		}
		q.hand(event)
	}
}

// Lost counts the events that found the queue full or whose callback did not
// return.
func (q *Queue[T]) Lost() uint64 {
	if q == nil {
		return 0
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lost
}

func (q *Queue[T]) take() (event T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.draining || len(q.waiting) == 0 {
		return event, false
	}
	event, q.waiting[0] = q.waiting[0], event
	q.waiting, q.draining = q.waiting[1:], true
	return event, true
}

func (q *Queue[T]) hand(event T) {
	returned := false
	defer func() {
		exiting := recover() == nil && !returned
		q.mu.Lock()
		q.draining = false
		if !returned {
			q.lost++
		}
		q.mu.Unlock()
		if exiting {
			q.Drain() // runtime.Goexit will not return to Drain's loop.
		}
	}()
	q.deliver(event)
	returned = true
}
