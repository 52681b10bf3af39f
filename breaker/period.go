package breaker

import (
	"math"
	"sync/atomic"
	"time"
)

// A period is a generation: the time from one transition to the next. A permit
// points to the period that issued it, and is stale once that one is over.
//
// The state machine runs under the breaker's lock. A period holds the two
// shortcuts by which most calls avoid that lock. Whoever lets go of the lock
// opens them as far as is safe.
type period struct {
	breaker *Breaker
	state   State
	forced  bool
	first   bool          // the breaker was made in it
	since   time.Duration // when the state last changed
	until   time.Duration // of an open period that is not forced
	refusal *refusal      // of an open period

	// shortcut is the answer that Acquire may give without lock or clock.
	shortcut atomic.Int32

	// quiet counts the successes that the state machine has yet to collect. It
	// is negative (shut) unless no run of successes can cause a transition, so
	// a success that gets itself counted here has nothing more to do. Beyond
	// enough, one more would not even change what is collected, and a healthy
	// breaker's calls write to no shared memory at all.
	enough atomic.Int64
	_      [64]byte // Keeps writes to quiet off the cache line that Acquire reads.
	quiet  atomic.Int64
}

const (
	noShortcut = iota
	admitAll
	admitTimed // and note the time, for SlowCall
	refuseAll
)

const (
	shut  = math.MinInt64 // Adding to it leaves it negative.
	every = math.MaxInt64 // as enough: each success must be counted
)

// succeedQuietly records a success, unless that needs the lock.
func (p *period) succeedQuietly() bool {
	enough := p.enough.Load()
	return enough != every && p.quiet.Load() >= enough || p.quiet.Add(1) > 0
}

// prompt reports whether a call that began at start is within SlowCall.
func (p *period) prompt(start time.Duration) bool {
	limit := p.breaker.cfg.Load().SlowCall
	return limit == 0 || p.breaker.now()-start <= limit
}

// collect shuts quiet and accounts for the successes in it.
func (b *Breaker) collect(current *period) {
	if calls := current.quiet.Swap(shut); calls > 0 {
		b.succeeded(calls)
		if b.cfg.Load().rated() && !current.forced {
			b.window.add(tally{calls: calls}, b.cfg.Load())
		}
	}
}

// How long before a boundary in time the shortcuts close and the clock takes
// over. A timer set for the boundary itself would often be late.
const (
	openLead   = time.Second
	bucketLead = 10 * time.Millisecond
)

// openShortcuts opens the current period's shortcuts as far as is safe.
func (b *Breaker) openShortcuts() {
	current, shortcut := b.period.Load(), int32(noShortcut)
	switch {
	case current.state == Closed:
		if shortcut = admitAll; b.cfg.Load().SlowCall > 0 {
			shortcut = admitTimed
		}
		if enough, ok := b.quietLimit(current); ok {
			if current.enough.Load() != enough {
				current.enough.Store(enough)
			}
			current.quiet.Store(0)
		}
	case current.state == Open && !b.cfg.Load().Shadow:
		if current.forced || b.wakeAt(current.until-openLead) {
			shortcut = refuseAll
		}
	}
	if current.shortcut.Load() != shortcut {
		current.shortcut.Store(shortcut)
	}
}

// quietLimit reports whether successes may go without the lock, and how many of
// them are enough.
func (b *Breaker) quietLimit(current *period) (enough int64, ok bool) {
	switch {
	case !b.cfg.Load().rated() || current.forced:
		enough = 1 // It ends the streak.
	case b.window.sum.calls < int64(b.cfg.Load().MinCalls) || b.excess() != nil:
		return 0, false // The next success may be the call that opens it.
	case b.cfg.Load().Window == 0:
		enough = int64(b.cfg.Load().WindowCalls) // They fill the window.
	default:
		return every, b.wakeAt(b.window.edge(b.cfg.Load()) - bucketLead)
	}
	if b.counting {
		return every, true
	}
	return enough, true
}

// An alarm closes a shortcut that holds only until a certain time. It rings
// once, so an idle breaker has no timer running.
type alarm struct {
	timer *time.Timer
	at    time.Duration
	set   bool
}

// wakeAt sets the alarm, and reports false if it is too late for that.
func (b *Breaker) wakeAt(at time.Duration) bool {
	if b.alarm.set && b.alarm.at == at {
		return true
	}
	wait := at - b.now()
	if wait <= 0 {
		return false
	}
	if b.alarm.timer == nil {
		b.alarm.timer = time.AfterFunc(wait, b.ring)
	} else {
		b.alarm.timer.Reset(wait)
	}
	b.alarm.at, b.alarm.set = at, true
	return true
}

// ring closes the shortcuts. It makes no transition, so it runs no user code.
func (b *Breaker) ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.alarm.set = false
	if current := b.period.Load(); current.state == Closed {
		b.collect(current)
	} else {
		current.shortcut.Store(noShortcut)
	}
}

func (a *alarm) stop() {
	if a.set {
		a.timer.Stop()
		a.set = false
	}
}
