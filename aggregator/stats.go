package aggregator

import (
	"fmt"

	"github.com/breakwater/breakwater/internal/fault"
)

// Reason says why items were dropped.
type Reason int

// The reasons for a drop.
const (
	Full    Reason = iota // there was no room; the next batch counts them in Omitted
	Stopped               // they came after Stop, or Stop ran out of time
	Failed                // Flush failed on their last try
)

// String returns "full", "stopped" or "failed".
func (r Reason) String() string {
	switch r {
	case Full:
		return "full"
	case Stopped:
		return "stopped"
	case Failed:
		return "failed"
	}
	return fmt.Sprintf("Reason(%d)", int(r))
}

// Stats is a snapshot of an Aggregator. In every snapshot,
// Added == Flushed + Dropped + Pending.
type Stats struct {
	Added   uint64 // calls of Add and Offer, refused ones included
	Flushed uint64 // items in batches that were sent
	Dropped uint64 // the sum of the three reasons below
	Pending uint64 // items that are waiting, or in the batch in flight

	DroppedFull, DroppedStopped, DroppedFailed uint64

	Batches  uint64 // calls of Flush that succeeded
	Failures uint64 // calls of Flush that did not
}

// Stats returns a snapshot.
func (a *Aggregator[T]) Stats() Stats {
	if a == nil {
		return Stats{}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	stats := a.stats
	stats.Dropped = stats.DroppedFull + stats.DroppedStopped + stats.DroppedFailed
	stats.Pending = uint64(len(a.waiting) + a.sending)
	return stats
}

// countDrops needs the lock.
func (a *Aggregator[T]) countDrops(n int, reason Reason) {
	switch reason {
	case Full:
		a.stats.DroppedFull += uint64(n)
		a.omitted += n
	case Stopped:
		a.stats.DroppedStopped += uint64(n)
	case Failed:
		a.stats.DroppedFailed += uint64(n)
	}
}

// tell calls OnDrop, which is set. Its panic has nobody to be reported to.
func (a *Aggregator[T]) tell(items []T, reason Reason) {
	_ = fault.Catch(func() error {
		a.cfg.OnDrop(items, reason)
		return nil
	})
}

// tellIsolated is tell for a goroutine that must outlive the callback.
func (a *Aggregator[T]) tellIsolated(items []T, reason Reason) {
	if a.cfg.OnDrop == nil || len(items) == 0 {
		return
	}
	_ = isolate(func() error {
		a.cfg.OnDrop(items, reason)
		return nil
	})
}
