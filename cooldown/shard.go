package cooldown

import (
	"hash/maphash"
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	cacheLine = 64

	// keysPerShard bounds the pause of a rebuild, which copies one shard.
	keysPerShard = 4096
	minShards    = 16
	maxShards    = 1 << 14
)

// shardsFor returns a power of two.
func shardsFor(maxKeys int) int {
	n := min(max(maxKeys/keysPerShard, minShards), maxShards)
	return 1 << bits.Len(uint(n-1))
}

// shard holds the keys that hash to it. Writers take mu; readers need not.
type shard struct {
	table    atomic.Pointer[table] // nil while the shard is empty
	earliest atomic.Int64          // no stored key expires before this; 0 if none is stored
	mu       sync.Mutex
	stored   int64 // slots with an expiry: the shard's part of Manager.stored
	_        [cacheLine - 32]byte

	verdicts [len(verdictNames)]atomic.Uint64
	_        [cacheLine - 24]byte
}

type namespace uint32

const (
	fingerprints namespace = iota
	groups
)

func (n namespace) cooling() Verdict { return FingerprintCooling + Verdict(n) }

// key is a name, and where to look for it.
type key struct {
	name  string
	shard *shard // nil for the empty name
	index uint32 // of the shard
	tag   uint32 // tagBits of the hash, with the namespace as the lowest
}

func (m *Manager) locate(space namespace, name string) key {
	if name == "" {
		return key{}
	}
	hash := maphash.String(m.seed, name)
	index := uint32(hash) & uint32(len(m.shards)-1)
	return key{name, &m.shards[index], index, uint32(hash>>(64-tagBits))&^1 | uint32(space)}
}

func (k key) namespace() namespace { return namespace(k.tag & 1) }

func (k key) find() *slot { return k.shard.table.Load().find(k.tag, k.name) }

// set starts a cooldown. It needs the lock, and for a vacant slot a reservation.
func (sh *shard) set(s *slot, owner uint64, expiry instant) {
	if s.until() == 0 {
		sh.stored++
	}
	if earliest := sh.earliest.Load(); sooner(earliest, expiry) != earliest {
		sh.earliest.Store(expiry)
	}
	sh.table.Load().setOwner(s, owner)
	s.setUntil(expiry)
}

// free ends a cooldown, if there is one. It needs the shard's lock.
func (m *Manager) free(sh *shard, s *slot) {
	if s.until() != 0 {
		s.setUntil(0)
		sh.stored--
		m.stored.Add(-1)
	}
}

// newSlot adds a vacant slot for k. It needs the shard's lock.
func (m *Manager) newSlot(k key, now instant) *slot {
	if !k.shard.table.Load().fits(k.name) {
		m.rebuild(k.shard, now, recordSize(k.name))
	}
	return k.shard.table.Load().add(k.tag, k.name)
}

// rebuild replaces a shard's table with one of its live keys, with room for a
// record of the given size. It needs the shard's lock.
func (m *Manager) rebuild(sh *shard, now instant, size int) {
	fresh, earliest := sh.table.Load().rebuilt(now, size)
	sh.table.Store(fresh)
	m.recount(sh, int64(fresh.used), earliest)
}

// recount records what is left in a shard after its expired keys have gone.
func (m *Manager) recount(sh *shard, stored int64, earliest instant) {
	m.stored.Add(stored - sh.stored)
	sh.stored = stored
	sh.earliest.Store(earliest)
}
