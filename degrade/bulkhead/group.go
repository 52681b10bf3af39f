package bulkhead

import (
	"cmp"
	"iter"

	"github.com/breakwater/breakwater/internal/keyed"
)

// Group has a bulkhead for each key, such as a host or an account. At MaxKeys it
// evicts an idle one; if it finds none, new keys share one overflow bulkhead. It
// is safe for concurrent use. A nil *Group admits everything.
type Group struct {
	members  *keyed.Map[*Bulkhead]
	overflow *Bulkhead
}

// GroupStats is a snapshot of a [Group].
type GroupStats struct {
	Keys       int
	Evicted    uint64
	Overflowed uint64 // lookups that were given the overflow bulkhead
	Overflow   Stats  // of that bulkhead
}

// NewGroup returns a group, or an error that names the field that is wrong.
func NewGroup(config Config) (*Group, error) {
	overflow, err := New(config)
	if err != nil {
		return nil, err
	}
	g := &Group{overflow: overflow}
	create := func(key string) *Bulkhead {
		b := build(config)
		b.successor = func() *Bulkhead { return g.orOverflow(g.members.Renew(key)) }
		return b
	}
	retire := func(b *Bulkhead) bool { return b.state.CompareAndSwap(0, retired) }
	g.members = keyed.New(cmp.Or(config.MaxKeys, 10_000), create, retire)
	return g, nil
}

// Get returns the bulkhead for key. It may be kept: once evicted, it passes its
// calls to the key's current bulkhead, so the limit holds.
func (g *Group) Get(key string) *Bulkhead {
	if g == nil {
		return nil
	}
	return g.orOverflow(g.members.Get(key))
}

func (g *Group) orOverflow(b *Bulkhead, ok bool) *Bulkhead {
	if !ok {
		return g.overflow
	}
	return b
}

// All yields each key with its bulkhead, in no order.
func (g *Group) All() iter.Seq2[string, *Bulkhead] {
	if g == nil {
		return func(func(string, *Bulkhead) bool) {}
	}
	return g.members.All()
}

// Stats returns a snapshot.
func (g *Group) Stats() GroupStats {
	if g == nil {
		return GroupStats{}
	}
	keys := g.members.Stats()
	return GroupStats{Keys: keys.Len, Evicted: keys.Evicted, Overflowed: keys.Overflowed, Overflow: g.overflow.Stats()}
}
