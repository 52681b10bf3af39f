// Package cooldown suppresses repeats: the first caller to claim a key does the
// work, and the rest are turned away until the key's time to live has passed.
//
// A claim may name two keys: a fingerprint, for one exact event, and a group,
// for all the events that share a cause.
package cooldown

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const defaultMaxKeys = 1 << 20

// Config configures a Manager. The zero value is ready to use.
type Config struct {
	// MaxKeys caps the live keys, fingerprints and groups together. A claim
	// that does not fit is accepted without being stored, and counted in
	// Stats.Overflowed: a duplicate is better than a loss. The default is 1<<20.
	MaxKeys int
}

// Manager remembers which keys are cooling. Keys are compared exactly, and
// fingerprints and groups are separate namespaces. An empty key, or a TTL that
// is not positive, skips that key: it is not stored and never suppresses. A
// suppressed call does not extend a cooldown.
//
// A Manager is safe for concurrent use and needs no closing. A nil *Manager
// accepts everything.
type Manager struct {
	instance uint64 // tells this manager's claims from any other's
	maxKeys  int64
	seed     maphash.Seed
	shards   []shard
	clock    clock

	_          [cacheLine]byte // keeps writers off the fields that every call reads
	stored     atomic.Int64    // keys that count against maxKeys: live, or expired and not yet purged
	serial     atomic.Uint64   // of the latest claim
	overflowed atomic.Uint64
	nextSweep  atomic.Int64
}

// New returns a Manager in which no key is cooling.
func New(cfg Config) (*Manager, error) {
	if cfg.MaxKeys < 0 {
		return nil, fmt.Errorf("cooldown: MaxKeys is %d; want a positive number, or 0 for the default", cfg.MaxKeys)
	}
	maxKeys := cmp.Or(cfg.MaxKeys, defaultMaxKeys)
	m := &Manager{
		instance: rand.Uint64(),
		maxKeys:  int64(maxKeys),
		seed:     maphash.MakeSeed(),
		shards:   make([]shard, shardsFor(maxKeys)),
	}
	m.clock.start(m.sweepIfDue)
	return m, nil
}

// CheckAndSet reports whether fingerprint was free, and if so starts its
// cooldown.
func (m *Manager) CheckAndSet(fingerprint string, ttl time.Duration) bool {
	return m.checkAndSet(fingerprints, fingerprint, ttl)
}

// CheckAndSetGroup reports whether group was free, and if so starts its
// cooldown.
func (m *Manager) CheckAndSetGroup(group string, ttl time.Duration) bool {
	return m.checkAndSet(groups, group, ttl)
}

func (m *Manager) checkAndSet(space namespace, name string, ttl time.Duration) bool {
	if m == nil {
		return true
	}
	var p pair
	if k := m.locate(space, name); ttl > 0 {
		if m.suppresses(k) {
			return false
		}
		p[space] = request{key: k, ttl: ttl}
	}
	_, verdict := m.acquire(&p, false)
	return verdict == Accepted
}

// CheckAndSetWithGroup starts the cooldowns of both keys if both are free, and
// otherwise of neither. From then on they expire independently. The Claim is
// zero if no cooldown was started.
func (m *Manager) CheckAndSetWithGroup(fingerprint string, ttl time.Duration, group string, groupTTL time.Duration) (Claim, Verdict) {
	if m == nil {
		return Claim{}, Accepted
	}
	if ttl <= 0 {
		fingerprint = ""
	}
	if groupTTL <= 0 {
		group = ""
	}
	f := m.locate(fingerprints, fingerprint)
	if m.suppresses(f) {
		return Claim{}, FingerprintCooling
	}
	g := m.locate(groups, group)
	if m.groupSuppresses(f, g) {
		return Claim{}, GroupCooling
	}
	p := pair{{key: f, ttl: ttl}, {key: g, ttl: groupTTL}}
	serial, verdict := m.acquire(&p, true)
	if serial == 0 {
		return Claim{}, verdict
	}
	return Claim{m.instance, serial, fingerprint, group}, Accepted
}

// Release ends the cooldowns that c still owns, for work that was claimed and
// will not be done. A key that someone else has claimed since is left alone.
func (m *Manager) Release(c Claim) {
	m.eachOwned(c, 0, 0, func(r request, _ instant) { m.free(r.shard, r.slot) })
}

// Renew makes the keys that c still owns cool for at least ttl and groupTTL
// from now, and reports whether there were any. It never shortens a cooldown,
// and never takes back a key that has expired.
func (m *Manager) Renew(c Claim, ttl, groupTTL time.Duration) bool {
	return m.eachOwned(c, ttl, groupTTL, func(r request, now instant) {
		r.slot.setUntil(max(r.slot.until(), after(now, r.ttl)))
	})
}

// Clear ends the cooldown of fingerprint, whoever started it.
func (m *Manager) Clear(fingerprint string) { m.clear(fingerprints, fingerprint) }

// ClearGroup ends the cooldown of group, whoever started it.
func (m *Manager) ClearGroup(group string) { m.clear(groups, group) }

func (m *Manager) clear(space namespace, name string) {
	if m == nil || name == "" {
		return
	}
	k := m.locate(space, name)
	k.shard.mu.Lock()
	defer k.shard.mu.Unlock()
	m.free(k.shard, k.find())
}

// Remaining returns how long fingerprint will go on cooling, or 0 if it is
// free. It claims nothing and counts no verdict.
func (m *Manager) Remaining(fingerprint string) time.Duration {
	if m == nil || fingerprint == "" {
		return 0
	}
	k := m.locate(fingerprints, fingerprint)
	k.shard.mu.Lock()
	defer k.shard.mu.Unlock()
	return time.Duration(max(k.find().until()-m.clock.now(), 0))
}

// NewClaim returns a claim on the two keys that owns nothing yet. An empty key
// is skipped. It is for stores that share cooldowns, such as adapter/fleet.
func (m *Manager) NewClaim(fingerprint, group string) Claim {
	if m == nil || fingerprint == "" && group == "" {
		return Claim{}
	}
	return Claim{m.instance, m.serial.Add(1), fingerprint, group}
}

// Install starts the cooldowns of c, which came from NewClaim and which another
// store has granted, whoever holds its keys here. It counts no verdict, and
// ignores the claim of another Manager.
func (m *Manager) Install(c Claim, ttl, groupTTL time.Duration) {
	if !m.issued(c) {
		return
	}
	p := m.pairOf(c, ttl, groupTTL)
	for i := range p {
		if p[i].ttl <= 0 {
			p[i] = request{}
		}
	}
	for {
		p.lock()
		lacking := m.store(&p, c.serial)
		p.unlock()
		if lacking == 0 {
			return
		}
		if !m.reclaim(lacking) {
			m.overflowed.Add(1)
			return
		}
	}
}
