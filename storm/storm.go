// Package storm notices bursts: it counts events in a sliding window, and says
// when there are so many that each should be handled more cheaply.
package storm

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// margin is how long before a bucket's end Record goes back to reading the
// clock. A timer set for the end itself would be late.
const margin = 100 * time.Millisecond

// Detector counts recent events. A storm starts when the count passes the
// threshold, and ends when it has fallen to a lower one, so that it does not
// flap. Whether one is active depends on the events alone, not on how often
// anyone asks.
//
// A Detector is safe for concurrent use and needs no closing. A nil *Detector
// counts nothing and never reports a storm.
type Detector struct {
	// While midBucket is set, the window's newest bucket is the present one, so
	// an event need only be added to total.
	midBucket atomic.Bool
	_         [60]byte // keeps the flag out of the cache line that total contends for
	total     atomic.Uint64

	mu       sync.Mutex
	timeline timeline
	window   window
	folded   uint64      // the part of total that has been put in the window
	timer    *time.Timer // clears midBucket
}

// New returns a Detector, or nil if cfg.Threshold is 0.
func New(cfg Config) (*Detector, error) {
	if cfg.Threshold == 0 {
		return nil, nil
	}
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	d := &Detector{
		timeline: newTimeline(cfg.Window, cfg.Buckets),
		window:   window{threshold: cfg.Threshold, calmAt: cfg.CalmAt, buckets: make([]int, cfg.Buckets)},
	}
	d.timer = time.AfterFunc(math.MaxInt64, func() { d.midBucket.Store(false) })
	d.timer.Stop()
	return d, nil
}

// Record counts one event.
func (d *Detector) Record() {
	if d == nil {
		return
	}
	if !d.midBucket.Load() {
		d.enterBucket()
	}
	d.total.Add(1)
}

// enterBucket brings the window up to the present, and spares the next calls of
// Record from doing so until the bucket is nearly over.
func (d *Detector) enterBucket() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if left := d.catchUp(); left > margin && !d.midBucket.Swap(true) {
		d.timer.Reset(left - margin)
	}
}

// catchUp moves the window on to the present, and returns the time left in its
// newest bucket. It needs the lock.
func (d *Detector) catchUp() (left time.Duration) {
	bucket, left := d.timeline.bucket(0)
	d.advance(bucket)
	return left
}

// advance puts the events recorded since the last call in the window's newest
// bucket, which is theirs, and then moves on. It needs the lock.
func (d *Detector) advance(bucket uint64) {
	total := d.total.Load()
	d.window.add(d.window.head, int(total-d.folded))
	d.folded = total
	d.window.advance(bucket)
}

// Restore counts n events that happened age ago, to rebuild a Detector after a
// restart. Called oldest first and before any other use, it also rebuilds
// whether a storm is active, for which events older than the window matter too.
// A negative age is taken as 0.
func (d *Detector) Restore(n int, age time.Duration) {
	if d == nil || n <= 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	bucket, _ := d.timeline.bucket(max(age, 0))
	d.advance(bucket)
	d.window.add(bucket, n)
}

// SetRemote says how many events other replicas have in their windows now. They
// count beside this Detector's own until the next call. It is for stores that
// share state, such as adapter/fleet.
func (d *Detector) SetRemote(n int) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.catchUp()
	d.window.setRemote(n)
}

// Count returns the number of events in the window.
func (d *Detector) Count() int { return d.Stats().Count }

// Active reports whether there is a storm.
func (d *Detector) Active() bool { return d.Stats().Active }

// Threshold returns the count above which a storm starts.
func (d *Detector) Threshold() int {
	if d == nil {
		return 0
	}
	return d.window.threshold
}

// Window returns how long an event counts.
func (d *Detector) Window() time.Duration {
	if d == nil {
		return 0
	}
	return time.Duration(d.timeline.window)
}

// Total returns the number of calls of Record since New. Restored and remote
// events are not in it, so replicas can exchange it without an echo.
func (d *Detector) Total() uint64 {
	if d == nil {
		return 0
	}
	return d.total.Load()
}

// Stats is a snapshot of a Detector.
type Stats struct {
	Active    bool
	Count     int // events in the window, Remote included
	Remote    int // as given to SetRemote
	Threshold int
	Total     uint64 // calls of Record since New
	Storms    uint64 // that have started since New
}

// Stats returns a snapshot.
func (d *Detector) Stats() Stats {
	if d == nil {
		return Stats{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.catchUp()
	w := &d.window
	return Stats{Active: w.active, Count: w.count(), Remote: w.remote, Threshold: w.threshold, Total: d.folded, Storms: w.storms}
}
