package breaker

import "time"

// Verdict returns what the breaker has concluded, for sharing it with other
// processes as adapter/fleet does.
//
// version counts the times that its own calls, MaxProbe or Reset have opened,
// reopened or closed it. open says that it is open or half-open, and left is the
// rest of the open period. Forcing is local: while it lasts, Verdict goes on
// returning what it did before, with no time left.
func (b *Breaker) Verdict() (version uint64, open bool, left time.Duration) {
	if b = b.lock(false); b == nil {
		return 0, false, 0
	}
	defer b.unlock()
	return b.version, b.tripped, b.left()
}

// Adopt takes over the verdict of another process: open for left from now, or
// closed. It changes nothing, and reports false, if the breaker is forced or if
// version is no longer the one that [Breaker.Verdict] returns.
func (b *Breaker) Adopt(version uint64, open bool, left time.Duration) bool {
	if b = b.lock(true); b == nil {
		return false
	}
	defer b.unlock()
	switch {
	case version != b.version || b.period.Load().forced:
		return false
	case open:
		b.open(b.now(), max(left, 0), nil)
	case b.tripped:
		b.enter(&period{state: Closed, since: b.now()}, nil)
	}
	return true
}

// GateProbes makes Acquire and Check ask allow whenever they would otherwise
// admit a probe, and refuse if it says no. That lets one process probe for many.
// allow runs under no lock. nil removes the gate.
func (b *Breaker) GateProbes(allow func() bool) {
	if b = b.lock(true); b != nil {
		defer b.unlock()
		b.gate = allow
	}
}
