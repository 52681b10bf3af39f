package cooldown

// Stats is a snapshot of a Manager. The counters run from New.
type Stats struct {
	Keys    int // fingerprints and groups that are cooling now
	MaxKeys int

	// Checks by verdict. A false from CheckAndSet counts as FingerprintCooling,
	// and one from CheckAndSetGroup as GroupCooling.
	Accepted, FingerprintCooling, GroupCooling uint64

	// Overflowed counts the claims that were accepted but not stored, because of
	// MaxKeys. Their repeats are not suppressed.
	Overflowed uint64
}

// Stats returns a snapshot. It looks at every key that may have expired, so it
// suits a metrics scrape and not a hot path.
func (m *Manager) Stats() Stats {
	if m == nil {
		return Stats{}
	}
	stats := Stats{
		Keys:       int(min(m.sweep(m.clock.now()), m.maxKeys)),
		MaxKeys:    int(m.maxKeys),
		Overflowed: m.overflowed.Load(),
	}
	for i := range m.shards {
		verdicts := &m.shards[i].verdicts
		stats.Accepted += verdicts[Accepted].Load()
		stats.FingerprintCooling += verdicts[FingerprintCooling].Load()
		stats.GroupCooling += verdicts[GroupCooling].Load()
	}
	return stats
}
