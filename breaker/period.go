package breaker

import (
	"math"
	"sync/atomic"
	"time"
)

// A period is a generation: the time from one transition to the next. A permit
// points to the period that issued it, and is stale once that one is over.
//
// The state machine runs under the breaker's lock. A period holds the shortcuts
// by which most calls avoid that lock, and they keep one invariant: an outcome
// that takes a shortcut cannot cause a transition. Whoever takes the lock shuts
// streak and successes and collects what is in them. Whoever lets go of it opens
// the one that suits the policies, if that is safe.
type period struct {
	breaker *Breaker
	state   State
	forced  bool
	first   bool          // the breaker was made in it
	since   time.Duration // when the state last changed
	until   time.Duration // of an open period that is not forced
	refusal *refusal      // of an open period

	shortcut  atomic.Int64 // the answer that Acquire may give without the lock
	threshold atomic.Int64 // the streak that needs the lock
	enough    atomic.Int64 // the successes beyond which one more changes nothing

	_ [64]byte // Keeps the writes below off the cache lines that Acquire reads.

	// streak serves a breaker that has only a Threshold. Its low half is the
	// failures in a row, and its high half the failures yet to be collected.
	streak atomic.Int64

	_ [56]byte // Each success reads streak, even while it writes successes.

	// successes serves the others. It counts those yet to be collected.
	successes atomic.Int64
}

const (
	noShortcut = iota
	admitAll
	admitTimed // and note the time, for SlowCall
	refuseAll
)

const (
	streakShut    = -1
	successesShut = math.MinInt64 // Adding to it leaves it negative.
	every         = math.MaxInt64 // as enough: each success must be counted
)

func (b *Breaker) begin(p *period) {
	p.breaker = b
	p.streak.Store(streakShut)
	p.successes.Store(successesShut)
	b.period.Store(p)
}

// spotless reports whether a success would change nothing at all.
func (p *period) spotless() bool { return int32(p.streak.Load()) == 0 }

// succeedQuietly records a success, unless that needs the lock.
func (p *period) succeedQuietly() bool {
	for word := p.streak.Load(); word != streakShut; word = p.streak.Load() {
		if p.streak.CompareAndSwap(word, word>>32<<32) {
			return true
		}
	}
	enough := p.enough.Load()
	return enough != every && p.successes.Load() >= enough || p.successes.Add(1) > 0
}

// failQuietly records a failure, unless that needs the lock.
func (p *period) failQuietly() bool {
	for {
		word := p.streak.Load()
		next := word + 1<<32 + 1
		if word == streakShut || next < 0 || int64(uint32(next)) >= p.threshold.Load() {
			return false
		}
		if p.streak.CompareAndSwap(word, next) {
			return true
		}
	}
}

// prompt reports whether a call that began at start is within SlowCall.
func (p *period) prompt(start time.Duration) bool {
	limit := p.breaker.cfg.Load().SlowCall
	return limit == 0 || p.breaker.now()-start <= limit
}

// collect shuts streak and successes, and accounts for what they held.
func (b *Breaker) collect(current *period) {
	if current.streak.Load() != streakShut {
		word := current.streak.Swap(streakShut)
		b.streak = int(int32(word))
		b.totals.failures += uint64(word >> 32)
		b.troubled = b.troubled || word>>32 > 0
	} else if calls := current.successes.Swap(successesShut); calls > 0 {
		b.succeeded(calls)
		if cfg := b.cfg.Load(); cfg.rated() && !current.forced {
			b.window.add(tally{calls: calls}, cfg)
		}
	}
}

// openShortcuts opens the current period's shortcuts as far as is safe.
func (b *Breaker) openShortcuts() {
	current, cfg, shortcut := b.period.Load(), b.cfg.Load(), int64(noShortcut)
	switch {
	case current.state == Closed:
		if shortcut = admitAll; cfg.SlowCall > 0 {
			shortcut = admitTimed
		}
		if !cfg.rated() && !b.counting && b.streak < math.MaxInt32 {
			update(&current.threshold, int64(min(cfg.Threshold, math.MaxInt32)))
			current.streak.Store(int64(b.streak))
		} else if enough, ok := b.enoughSuccesses(current, cfg); ok {
			update(&current.enough, enough)
			current.successes.Store(0)
		}
	case current.state == Open && !cfg.Shadow:
		if current.forced || b.wakeAt(current.until-openLead) {
			shortcut = refuseAll
		}
	}
	update(&current.shortcut, shortcut)
}

// enoughSuccesses reports whether successes may go without the lock, and how
// many of them are worth counting.
func (b *Breaker) enoughSuccesses(current *period, cfg *Config) (enough int64, ok bool) {
	switch {
	case !cfg.rated() || current.forced:
		return every, true
	case b.window.sum.calls < int64(cfg.MinCalls) || b.excess() != nil:
		return 0, false // The next success may be the call that opens it.
	case cfg.Window > 0:
		return every, b.wakeAt(b.window.edge(cfg) - bucketLead)
	case b.counting:
		return every, true
	}
	return int64(cfg.WindowCalls), true // They fill the window.
}

// update writes only on a change, so that readers keep their cached copy.
func update(word *atomic.Int64, value int64) {
	if word.Load() != value {
		word.Store(value)
	}
}
