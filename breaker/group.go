package breaker

import (
	"errors"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/internal/keyed"
	"github.com/breakwater/breakwater/internal/serial"
)

// abandonedAfter is how long a half-open breaker must go without a caller
// before a full group closes it to make room. Otherwise dead hosts that nobody
// calls any more would fill the group for good.
const abandonedAfter = 24 * time.Hour

// Group holds a breaker for each key, such as a host or an account, up to
// [Config].MaxKeys of them. To make room it evicts closed breakers that have not
// been used lately, but none that is forced or has settings of its own.
//
// A Group is safe for concurrent use. A nil *Group admits everything.
type Group struct {
	breakers *keyed.Map[*Breaker]
	changes  *serial.Queue[change]
	counting atomic.Bool

	reconfiguring sync.Mutex
	cfg           atomic.Pointer[Config]
}

// membership is a breaker's standing in its group, under the breaker's lock.
type membership struct {
	evicted    bool
	troubled   bool // A call has failed since the group last tried to evict it.
	customised bool // by its own Reconfigure
}

// GroupStats is a snapshot of a [Group].
type GroupStats struct {
	Keys       int
	Evicted    uint64
	Overflowed uint64 // times that a new key found no room
}

// NewGroup returns a group whose breakers share cfg, or nil if cfg sets no
// policy. OnChange receives the transitions of all of them, one at a time.
func NewGroup(cfg Config) (*Group, error) {
	if cfg.off() {
		return nil, nil
	}
	cfg, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	g := &Group{changes: serial.New(change.deliver)}
	g.cfg.Store(&cfg)
	g.breakers = keyed.New(cfg.MaxKeys, g.create, (*Breaker).retire)
	return g, nil
}

// Get returns the breaker for key, which is compared exactly. It is safe to keep:
// once evicted, it stands for whichever breaker has that key.
//
// If nothing can be evicted, the breaker that Get returns admits every call
// until it finds room, so that dead hosts never shut out a healthy one.
func (g *Group) Get(key string) *Breaker {
	if g == nil {
		return nil
	}
	b, ok := g.breakers.Load(key)
	if !ok {
		b = g.insert(key)
	}
	if b == nil {
		b = g.create(key)
		b.evicted = true
	}
	return b
}

// All yields each key and its breaker, in no order.
func (g *Group) All() iter.Seq2[string, *Breaker] {
	if g == nil {
		return func(func(string, *Breaker) bool) {}
	}
	return g.breakers.All()
}

// Stats returns a snapshot.
func (g *Group) Stats() GroupStats {
	if g == nil {
		return GroupStats{}
	}
	stats := g.breakers.Stats()
	return GroupStats{Keys: stats.Len, Evicted: stats.Evicted, Overflowed: stats.Overflowed}
}

// CountSuccesses is [Breaker.CountSuccesses] for every breaker, present and future.
func (g *Group) CountSuccesses() {
	if g == nil {
		return
	}
	g.counting.Store(true)
	g.update(func(b *Breaker) { b.counting = true })
}

// Reconfigure is [Breaker.Reconfigure] for every breaker, present and future,
// except those that have been reconfigured one by one. MaxKeys cannot change.
func (g *Group) Reconfigure(cfg Config) error {
	if g == nil {
		return (*Breaker)(nil).Reconfigure(cfg)
	}
	if limit := g.cfg.Load().MaxKeys; cfg.MaxKeys == 0 {
		cfg.MaxKeys = limit
	} else if cfg.MaxKeys != limit {
		return errors.New("breaker: Reconfigure cannot change MaxKeys; leave it 0")
	}
	cfg, err := cfg.replacement()
	if err != nil {
		return err
	}
	g.reconfiguring.Lock()
	g.cfg.Store(cfg.inherit(g.cfg.Load()))
	g.reconfiguring.Unlock()
	g.update(func(b *Breaker) {
		if !b.customised {
			b.configure(g.cfg.Load())
		}
	})
	return nil
}

// update calls apply under the lock of each breaker.
func (g *Group) update(apply func(*Breaker)) {
	for _, b := range g.All() {
		if b = b.lock(false); b != nil {
			apply(b)
			b.unlock()
		}
	}
}

func (g *Group) create(key string) *Breaker {
	b := newBreaker(g.cfg.Load(), g.changes)
	b.key, b.group, b.counting = key, g, g.counting.Load()
	return b
}

// insert returns the breaker for key, or nil if there is no room for one.
func (g *Group) insert(key string) *Breaker {
	b, _ := g.breakers.Renew(key)
	g.changes.Drain() // retire may have made transitions.
	return b
}

// successor returns the breaker that has taken over an evicted one's key.
func (g *Group) successor(evicted *Breaker, revive bool) *Breaker {
	if b, ok := g.breakers.Load(evicted.key); ok && b != evicted {
		return b
	}
	if revive {
		return g.insert(evicted.key)
	}
	return nil
}

// retire evicts the breaker if it is idle. It runs under the group's lock, so it
// leaves its transitions for insert to deliver.
func (b *Breaker) retire() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catchUp()
	current := b.period.Load()
	pinned := current.forced || b.customised || b.gate != nil
	if !pinned && current.state == HalfOpen && len(b.probes) == 0 && b.now()-max(current.since, b.probed) >= abandonedAfter {
		b.close()
	}
	if pinned || b.troubled || b.period.Load().state != Closed {
		b.troubled = false
		b.openShortcuts()
		return false
	}
	b.evicted = true
	b.alarm.stop()
	current.shortcut.Store(noShortcut)
	return true
}
