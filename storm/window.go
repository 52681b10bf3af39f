package storm

import "math"

// window is a ring of counts, and the storm that they imply. It knows no clock.
//
// The storm is judged after every change, each bucket that drops out being one.
// Within a bucket the count only rises, so adding its events late and all at
// once gives the same result as adding each as it came.
type window struct {
	threshold, calmAt int

	buckets []int
	head    uint64 // the number of the newest bucket
	local   int    // the sum of buckets
	remote  int
	active  bool
	storms  uint64
}

func (w *window) count() int { return w.local + min(w.remote, math.MaxInt-w.local) }

func (w *window) size() uint64 { return uint64(len(w.buckets)) }

// add counts n events in a bucket no newer than head, unless it has dropped out.
func (w *window) add(bucket uint64, n int) {
	if w.head-bucket >= w.size() {
		return
	}
	n = min(n, math.MaxInt-w.local)
	w.buckets[bucket%w.size()] += n
	w.local += n
	w.judge()
}

// advance makes bucket the newest, unless it is in the past.
func (w *window) advance(bucket uint64) {
	for w.head < bucket && w.local > 0 {
		w.head++
		oldest := &w.buckets[w.head%w.size()]
		w.local -= *oldest
		*oldest = 0
		w.judge()
	}
	w.head = max(w.head, bucket)
}

func (w *window) setRemote(n int) {
	w.remote = max(n, 0)
	w.judge()
}

func (w *window) judge() {
	switch count := w.count(); {
	case count <= w.calmAt:
		w.active = false
	case count > w.threshold && !w.active:
		w.active = true
		w.storms++
	}
}
