// Package breaker stops calls to a dependency that keeps failing, and lets a
// probe find out when it is back.
//
// Most callers want [New] and [Do]. A stream, or a call that ends in another
// goroutine, uses [Breaker.Acquire]. A [Group] holds a breaker for each host or
// account.
package breaker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/internal/serial"
)

// Breaker is a circuit breaker. While closed it admits every call and watches
// the outcomes. When a policy of its [Config] trips, it opens and refuses calls
// for a while. Then it is half-open, and a probe decides whether it closes or
// opens again.
//
// A Breaker is safe for concurrent use, keeps no goroutine and needs no Close.
// Make one with [New]. A nil *Breaker admits everything.
type Breaker struct {
	period  atomic.Pointer[period] // replaced under mu, read without it
	cfg     atomic.Pointer[Config] // likewise
	base    time.Time              // every instant below is an offset from it
	key     string
	group   *Group
	changes *serial.Queue[change]

	mu        sync.Mutex
	streak    int
	lastErr   error
	totals    totals
	window    window
	probes    []time.Duration // the deadlines of those in flight
	probed    time.Duration   // when the last one began
	passed    int             // probes, in this half-open period
	reopened  int             // failed probes since it was last closed
	busy      *refusal        // for callers who find every probe slot taken
	gate      func() bool
	version   uint64 // see Verdict
	tripped   bool   // likewise
	alarm     alarm
	counting  bool // see CountSuccesses
	announced bool // changes has something to deliver
	membership

	refused atomic.Uint64
}

// New returns a closed breaker, or nil if cfg sets no policy.
func New(cfg Config) (*Breaker, error) {
	if cfg.off() {
		return nil, nil
	}
	cfg, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	return newBreaker(&cfg, serial.New(change.deliver)), nil
}

func newBreaker(cfg *Config, changes *serial.Queue[change]) *Breaker {
	b := &Breaker{base: time.Now(), changes: changes}
	b.cfg.Store(cfg)
	b.begin(&period{first: true})
	return b
}

// Acquire asks for leave to make one call. The caller must settle the permit
// with [Permit.Done] or [Permit.Ignore].
//
// A refusal matches [ErrOpen], and its RetryAfter method returns the time left.
func (b *Breaker) Acquire() (*Permit, error) {
	return b.admit(new(Permit)) // Inlined, so the permit can stay on the caller's stack.
}

// Check returns the error that [Breaker.Acquire] would return now. It reserves
// nothing and counts nothing.
func (b *Breaker) Check() error {
	if b == nil {
		return nil
	}
	switch current := b.period.Load(); current.shortcut.Load() {
	case admitAll, admitTimed:
		return nil
	case refuseAll:
		return current.refusal
	}
	return b.decide(nil)
}

// State returns the state now. It follows the clock, with or without traffic.
func (b *Breaker) State() State {
	if b == nil {
		return Closed
	}
	if current := b.period.Load(); current.shortcut.Load() != noShortcut {
		return current.state
	}
	return b.Stats().State
}

// admit fills in p and returns it, unless the call is refused.
func (b *Breaker) admit(p *Permit) (*Permit, error) {
	if b == nil {
		return p, nil
	}
	switch current := b.period.Load(); current.shortcut.Load() {
	case admitAll:
		p.period = current
		return p, nil
	case admitTimed:
		p.period, p.start, p.timed = current, b.now(), true
		return p, nil
	case refuseAll:
		b.refused.Add(1)
		return nil, current.refusal
	}
	if err := b.decide(p); err != nil {
		return nil, err
	}
	return p, nil
}

// decide is admit with the lock. With a nil p it only says what would happen.
func (b *Breaker) decide(p *Permit) error {
	if b = b.lock(p != nil); b == nil {
		return nil
	}
	gateOpen := true
	if gate := b.gate; gate != nil && b.probeDue() {
		b.unlock()
		gateOpen = gate()
		if b = b.lock(p != nil); b == nil {
			return nil
		}
	}
	defer b.unlock()

	var refused error
	switch current := b.period.Load(); {
	case current.state == Open:
		refused = current.refusal
	case current.state == HalfOpen && !b.probeDue():
		refused = b.busy
	case current.state == HalfOpen && !gateOpen:
		refused = &refusal{wait: func() time.Duration { return probePatience }}
	}

	switch {
	case refused != nil && b.cfg.Load().Shadow:
		if p != nil {
			b.totals.shadowed++
		}
		return nil // The permit stays empty: this call would not have been made.
	case p == nil:
	case refused != nil:
		b.refused.Add(1)
	default:
		b.grant(p)
	}
	return refused
}

func (b *Breaker) probeDue() bool {
	return b.period.Load().state == HalfOpen && len(b.probes) < b.cfg.Load().Probes
}

func (b *Breaker) now() time.Duration { return time.Since(b.base) }

// lock locks the breaker that stands for b, which is another one if b has been
// evicted from its group, and brings it up to date. It returns nil if there is
// none. revive says whether to make one.
func (b *Breaker) lock(revive bool) *Breaker {
	for b != nil {
		b.mu.Lock()
		if !b.evicted {
			b.catchUp()
			return b
		}
		b.mu.Unlock()
		b = b.group.successor(b, revive)
	}
	return nil
}

// unlock lets go of the lock, and then delivers the transitions made under it.
func (b *Breaker) unlock() {
	b.openShortcuts()
	announced := b.announced
	b.announced = false
	b.mu.Unlock()
	if announced {
		b.changes.Drain()
	}
}
