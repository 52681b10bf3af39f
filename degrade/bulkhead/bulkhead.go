// Package bulkhead caps the calls in flight to a dependency, so that one that
// hangs cannot take every goroutine and connection with it.
//
// Most callers want [Do]. Work that outlives a function call, such as a stream,
// uses [Bulkhead.Acquire]. A [Group] has a bulkhead for each key.
package bulkhead

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
)

// The state word holds the calls in flight in its low 32 bits and the waiters
// above them. It is therefore below the limit exactly when a slot is free and
// nobody is queued for it, and one comparison admits a call.
const (
	oneWaiter = 1 << 32
	retired   = 1 << 63 // evicted from its Group
)

// Bulkhead admits a fixed number of calls at a time. Callers that wait for a
// slot are served in order of arrival. It is safe for concurrent use and needs
// no Close. A nil *Bulkhead admits everything.
type Bulkhead struct {
	state atomic.Uint64
	limit uint64

	config    Config
	successor func() *Bulkhead // in a Group: who serves this key after an eviction

	refused, waited atomic.Uint64

	mu    sync.Mutex
	queue list.List // of chan struct{}, closed to hand over a slot
}

// Stats is a snapshot of a [Bulkhead].
type Stats struct {
	Limit    int
	InFlight int
	Waiting  int
	Waited   uint64 // calls that had to queue, whatever came of it
	Refused  uint64 // calls refused with ErrFull
}

// New returns a bulkhead, or an error that names the field that is wrong.
func New(config Config) (*Bulkhead, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	return build(config), nil
}

func build(config Config) *Bulkhead {
	config = config.withDefaults()
	return &Bulkhead{limit: uint64(config.Limit), config: config}
}

// Do runs fn in a slot, which it frees however fn ends. If it gets no slot it
// returns the error of [Bulkhead.Acquire] without calling fn.
func Do[T any](ctx context.Context, b *Bulkhead, fn func(context.Context) (T, error)) (value T, err error) {
	if err = ctx.Err(); err != nil {
		return value, err
	}
	if b == nil {
		return fn(ctx)
	}
	if !b.take() {
		if b, err = b.contend(ctx); err != nil {
			return value, err
		}
	}
	defer b.free()
	return fn(ctx)
}

// Permit is a slot that its holder must release. A nil *Permit holds nothing.
type Permit struct {
	owner    *Bulkhead
	released atomic.Bool
}

// Acquire takes a slot, waiting up to MaxWait for one. It returns the context's
// error if that has ended or is cancelled meanwhile, and otherwise [ErrFull]. If
// the context's deadline ends the wait, the error matches both.
func (b *Bulkhead) Acquire(ctx context.Context) (*Permit, error) {
	// Small enough to inline, which keeps the permit on the caller's stack.
	return b.acquire(ctx, new(Permit))
}

func (b *Bulkhead) acquire(ctx context.Context, p *Permit) (_ *Permit, err error) {
	if err = ctx.Err(); err != nil {
		return nil, err
	}
	if b != nil && !b.take() {
		if b, err = b.contend(ctx); err != nil {
			return nil, err
		}
	}
	p.owner = b
	return p, nil
}

// Release frees the slot. It may be called from any goroutine, and calls after
// the first do nothing.
func (p *Permit) Release() {
	if p != nil && p.owner != nil && !p.released.Swap(true) {
		p.owner.free()
	}
}

// Stats returns a snapshot.
func (b *Bulkhead) Stats() Stats {
	if b == nil {
		return Stats{}
	}
	state := b.state.Load() &^ retired
	return Stats{
		Limit:    b.config.Limit,
		InFlight: int(state % oneWaiter),
		Waiting:  int(state / oneWaiter),
		Waited:   b.waited.Load(),
		Refused:  b.refused.Load(),
	}
}

// take makes one try for a free slot.
func (b *Bulkhead) take() bool {
	state := b.state.Load()
	return state < b.limit && b.state.CompareAndSwap(state, state+1)
}

func (b *Bulkhead) free() {
	if b.state.Add(^uint64(0)) >= oneWaiter {
		b.handOver()
	}
}
