package breaker

import "time"

// buckets is the number of steps in which a window of time slides.
const buckets = 10

type tally struct{ calls, failures, slow int64 }

func (t *tally) add(other tally, sign int64) {
	t.calls += sign * other.calls
	t.failures += sign * other.failures
	t.slow += sign * other.slow
}

// A window holds the recent calls as runs, oldest first. In a window of time, a
// run is the calls of one bucket. In a window of calls, it is one call and the
// prompt successes after it, so a healthy window is one run whatever its size.
type window struct {
	sum    tally
	runs   []run
	oldest int           // Runs before this index have left the window.
	bucket time.Duration // when the current one began
}

type run struct {
	tally
	bucket time.Duration
}

// add records one call, or any number of prompt successes.
func (w *window) add(calls tally, cfg *Config) {
	w.sum.add(calls, +1)
	last := len(w.runs) - 1
	joins := last >= w.oldest && w.runs[last].bucket == w.bucket &&
		(cfg.Window > 0 || calls.failures+calls.slow == 0)
	if joins {
		w.runs[last].add(calls, +1)
	} else {
		w.push(run{calls, w.bucket})
	}
	w.trim(cfg)
}

// push reuses the room of departed runs, so a window in use does not allocate.
func (w *window) push(r run) {
	if len(w.runs) == cap(w.runs) && w.oldest >= len(w.runs)/2 {
		w.runs, w.oldest = w.runs[:copy(w.runs, w.runs[w.oldest:])], 0
	}
	w.runs = append(w.runs, r)
}

// trim drops the oldest calls from a window of calls that holds too many.
func (w *window) trim(cfg *Config) {
	for limit := int64(cfg.WindowCalls); limit > 0 && w.sum.calls > limit; {
		oldest := &w.runs[w.oldest]
		gone := oldest.tally // Only the first call of a run can be bad.
		gone.calls = min(gone.calls, w.sum.calls-limit)
		w.sum.add(gone, -1)
		if oldest.add(gone, -1); oldest.calls == 0 {
			w.oldest++
		}
	}
}

// slide moves a window of time up to now.
func (w *window) slide(now time.Duration, cfg *Config) {
	width := bucketWidth(cfg)
	w.bucket = now - now%width
	for ; w.oldest < len(w.runs) && w.bucket-w.runs[w.oldest].bucket >= buckets*width; w.oldest++ {
		w.sum.add(w.runs[w.oldest].tally, -1)
	}
}

// edge returns the end of the current bucket.
func (w *window) edge(cfg *Config) time.Duration { return w.bucket + bucketWidth(cfg) }

func bucketWidth(cfg *Config) time.Duration { return max(cfg.Window/buckets, 1) }
