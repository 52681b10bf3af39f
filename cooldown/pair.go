package cooldown

import "time"

// request is one key of a claim. It is skipped if it has no shard.
type request struct {
	key
	ttl  time.Duration
	slot *slot // set by pair.lock; nil if the table has none for the key
}

// pair is the keys of one claim, indexed by namespace.
type pair [2]request

func (m *Manager) pairOf(c Claim, ttl, groupTTL time.Duration) pair {
	return pair{
		{key: m.locate(fingerprints, c.fingerprint), ttl: ttl},
		{key: m.locate(groups, c.group), ttl: groupTTL},
	}
}

// shards returns the pair's distinct shards in index order, which is the order
// of locking. The second is nil if there is one, and both if there is none.
func (p *pair) shards() (first, second *shard) {
	a, b := &p[fingerprints], &p[groups]
	switch {
	case a.shard == nil || a.shard == b.shard:
		return b.shard, nil
	case b.shard == nil || a.index < b.index:
		return a.shard, b.shard
	}
	return b.shard, a.shard
}

// lock takes the locks of both keys, and looks the keys up. Both are checked
// before either is set, so there is never anything to roll back.
func (p *pair) lock() {
	first, second := p.shards()
	if first != nil {
		first.mu.Lock()
	}
	if second != nil {
		second.mu.Lock()
	}
	for i := range p {
		if r := &p[i]; r.shard != nil {
			r.slot = r.find()
		}
	}
}

func (p *pair) unlock() {
	first, second := p.shards()
	if second != nil {
		second.mu.Unlock()
	}
	if first != nil {
		first.mu.Unlock()
	}
}

// suppresses is the path of a repeat, and takes no lock. It may miss a cooling
// key but never invents one, and every "free" is decided under the locks, so no
// caller can see half of a claim or of a release.
func (m *Manager) suppresses(k key) bool {
	if k.shard == nil || !m.cooling(k) {
		return false
	}
	k.shard.verdicts[k.namespace().cooling()].Add(1)
	return true
}

// groupSuppresses is the path of a new event in a known group. Only the
// fingerprint has to be found free, so only its shard is locked.
func (m *Manager) groupSuppresses(fingerprint, group key) bool {
	if fingerprint.shard == nil || group.shard == nil {
		return false
	}
	fingerprint.shard.mu.Lock()
	suppressed := !m.cooling(fingerprint) && m.cooling(group)
	fingerprint.shard.mu.Unlock()
	if suppressed {
		fingerprint.shard.verdicts[GroupCooling].Add(1)
	}
	return suppressed
}

func (m *Manager) cooling(k key) bool { return m.clock.before(k.find().until()) }

// acquire decides a claim and counts its verdict. If the claim is accepted,
// has a key and is to be owned, it also returns the owner's serial number.
func (m *Manager) acquire(p *pair, owned bool) (serial uint64, verdict Verdict) {
	counter, _ := p.shards()
	if counter == nil {
		m.shards[0].verdicts[Accepted].Add(1)
		return 0, Accepted
	}
	for {
		p.lock()
		verdict = m.judge(p)
		if verdict == Accepted && owned {
			serial = m.serial.Add(1)
		}
		var lacking int64
		if verdict == Accepted {
			lacking = m.store(p, serial)
		}
		p.unlock()
		if lacking > 0 {
			if serial = 0; m.reclaim(lacking) {
				continue
			}
			m.overflowed.Add(1)
		}
		counter.verdicts[verdict].Add(1)
		return serial, verdict
	}
}

// judge needs the pair's locks.
func (m *Manager) judge(p *pair) Verdict {
	for i := range p {
		if m.clock.before(p[i].slot.until()) {
			return namespace(i).cooling()
		}
	}
	return Accepted
}

// store sets both keys. If MaxKeys leaves no room it sets neither, and returns
// how many keys it needs room for. It needs the pair's locks.
func (m *Manager) store(p *pair, owner uint64) (lacking int64) {
	var fresh int64
	for i := range p {
		if p[i].shard != nil && p[i].slot.until() == 0 {
			fresh++
		}
	}
	if !m.reserve(fresh) {
		return fresh
	}
	now := m.clock.now()
	// A new slot may rebuild a table, and so move the other key's slot: the
	// keys that have one go first.
	for i := range p {
		if r := &p[i]; r.slot != nil {
			r.shard.set(r.slot, owner, after(now, r.ttl))
		}
	}
	for i := range p {
		if r := &p[i]; r.shard != nil && r.slot == nil {
			r.shard.set(m.newSlot(r.key, now), owner, after(now, r.ttl))
		}
	}
	return 0
}

func (m *Manager) issued(c Claim) bool {
	return m != nil && c.instance == m.instance && c.serial != 0
}

// eachOwned calls fn, under the locks of both keys, for each live key that c
// owns. It reports whether there was one.
func (m *Manager) eachOwned(c Claim, ttl, groupTTL time.Duration, fn func(r request, now instant)) (found bool) {
	if !m.issued(c) {
		return false
	}
	p := m.pairOf(c, ttl, groupTTL)
	p.lock()
	defer p.unlock()
	now := m.clock.now()
	for _, r := range p {
		if r.slot.until() > now && r.shard.table.Load().owner(r.slot) == c.serial {
			fn(r, now)
			found = true
		}
	}
	return found
}
