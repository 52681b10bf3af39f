package cooldown

import "time"

const (
	// sweepEvery is the least time between two sweeps.
	sweepEvery = 5 * time.Second

	// reclaimBudget is how many slots one call may search for an expired key.
	reclaimBudget = 1 << 17
)

// reserve counts n more keys against MaxKeys, if they fit.
func (m *Manager) reserve(n int64) bool {
	for n > 0 {
		stored := m.stored.Load()
		if stored+n > m.maxKeys {
			return false
		}
		if m.stored.CompareAndSwap(stored, stored+n) {
			break
		}
	}
	return true
}

func (sh *shard) mayHaveExpired(now instant) bool {
	earliest := sh.earliest.Load()
	return earliest != 0 && earliest <= now
}

// purge vacates a shard's expired keys. It needs the shard's lock.
func (m *Manager) purge(sh *shard, now instant) (freed int64) {
	if !sh.mayHaveExpired(now) {
		return 0
	}
	var earliest instant
	slots := sh.table.Load().slots
	for i := range slots {
		if expiry := slots[i].expiry; expiry > now {
			earliest = sooner(earliest, expiry)
		} else if expiry != 0 {
			slots[i].setUntil(0)
			freed++
		}
	}
	m.recount(sh, sh.stored-freed, earliest)
	return freed
}

// reclaim looks for room for n keys under MaxKeys, which only live keys may use
// up, and reports whether to try again. The caller holds no lock.
func (m *Manager) reclaim(n int64) bool {
	now := m.clock.now()
	budget := int64(reclaimBudget)
	for i := 0; i < len(m.shards) && budget > 0; i++ {
		sh := &m.shards[i]
		if !sh.mayHaveExpired(now) {
			continue
		}
		sh.mu.Lock()
		freed := m.purge(sh, now)
		budget -= 2 * sh.stored // about its number of slots
		sh.mu.Unlock()
		if freed > 0 {
			return true
		}
	}
	return m.stored.Load()+n <= m.maxKeys // Someone else may have purged.
}

// sweepIfDue runs on the clock's timer, shortly after the Manager was used, so
// that no caller waits for it and an idle Manager does no work.
func (m *Manager) sweepIfDue() {
	now, due := m.clock.peek(), m.nextSweep.Load()
	if now >= due && m.nextSweep.CompareAndSwap(due, after(now, sweepEvery)) {
		m.sweep(now)
	}
}

// sweep purges every shard, gives back the memory of those that are mostly
// empty, and returns the number of live keys.
func (m *Manager) sweep(now instant) (live int64) {
	for i := range m.shards {
		sh := &m.shards[i]
		sh.mu.Lock()
		m.purge(sh, now)
		if t := sh.table.Load(); sh.stored == 0 {
			sh.table.Store(nil)
			sh.earliest.Store(0)
		} else if int64(len(t.slots)) > 3*(sh.stored+minRoom) {
			m.rebuild(sh, now, 0)
		}
		live += sh.stored
		sh.mu.Unlock()
	}
	return live
}
