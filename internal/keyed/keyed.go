// Package keyed holds one value for each key, up to a cap, and makes room by
// evicting idle values.
package keyed

import (
	"iter"
	"strings"
	"sync"
	"sync/atomic"
)

// scan bounds the entries that one pass of an eviction looks at, so that a map
// full of busy values turns a new key away quickly.
const scan = 128

// Map is safe for concurrent use. Finding a known key takes no lock.
type Map[V any] struct {
	limit  int
	create func(key string) V
	retire func(V) bool
	index  sync.Map // string to *entry[V]

	mu    sync.Mutex
	ring  []*entry[V]
	hand  int
	stats Stats
}

type entry[V any] struct {
	key   string
	value V
	used  atomic.Bool // since the hand last passed
}

// Stats is a snapshot of a Map.
type Stats struct {
	Len        int
	Evicted    uint64
	Overflowed uint64 // new keys for which there was no room
}

// New returns a map of at most limit values. retire reports whether a value is
// idle; if it says so, the value is evicted. Both functions run under the map's
// lock, so neither may run user code or use the map.
func New[V any](limit int, create func(key string) V, retire func(V) bool) *Map[V] {
	return &Map[V]{limit: limit, create: create, retire: retire}
}

// Load returns the value for key, if there is one.
func (m *Map[V]) Load(key string) (value V, ok bool) {
	found, ok := m.index.Load(key)
	if !ok {
		return value, false
	}
	e := found.(*entry[V])
	if !e.used.Load() {
		e.used.Store(true)
	}
	return e.value, true
}

// Get returns the value for key, creating it if need be. It reports false if
// the map is full and no idle value was found.
func (m *Map[V]) Get(key string) (V, bool) {
	if value, ok := m.Load(key); ok {
		return value, true
	}
	return m.insert(key)
}

// Renew is Get for a caller that has found its value retired: it waits for the
// eviction to end, so it never returns that value again.
func (m *Map[V]) Renew(key string) (V, bool) { return m.insert(key) }

func (m *Map[V]) insert(key string) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, ok = m.Load(key); ok {
		return value, true
	}
	slot := len(m.ring)
	if slot < m.limit {
		m.ring = append(m.ring, nil)
	} else if slot, ok = m.evict(); !ok {
		m.stats.Overflowed++
		return value, false
	}
	owned := strings.Clone(key) // key may be a slice of something large
	e := &entry[V]{key: owned, value: m.create(owned)}
	m.ring[slot] = e
	m.index.Store(owned, e)
	return e.value, true
}

// evict frees a slot. The first pass spares values that were used lately.
func (m *Map[V]) evict() (slot int, ok bool) {
	pass := min(scan, len(m.ring))
	for step := range 2 * pass {
		slot, m.hand = m.hand, (m.hand+1)%len(m.ring)
		e := m.ring[slot]
		if spared := e.used.Swap(false) && step < pass; !spared && m.retire(e.value) {
			m.index.Delete(e.key)
			m.stats.Evicted++
			return slot, true
		}
	}
	return 0, false
}

// All yields every key and value, in no order and with no lock held.
func (m *Map[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		m.mu.Lock()
		entries := append([]*entry[V](nil), m.ring...)
		m.mu.Unlock()
		for _, e := range entries {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

// Stats returns a snapshot.
func (m *Map[V]) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	stats := m.stats
	stats.Len = len(m.ring)
	return stats
}
