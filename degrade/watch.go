package degrade

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/internal/serial"
)

// Transition is a change in a subsystem's level, pause or wait for approval. In
// the last two cases From and To may be the same.
type Transition struct {
	Subsystem        string    `json:"subsystem"`
	From             Level     `json:"from"`
	To               Level     `json:"to"`
	Reason           string    `json:"reason"`
	Cause            Cause     `json:"cause"`
	At               time.Time `json:"at"`
	Paused           bool      `json:"paused"`            // from now on
	AwaitingApproval bool      `json:"awaiting_approval"` // likewise
}

// Cause is what brought a [Transition] about.
type Cause string

// The causes. The last five are calls of the Tracker's methods of those names.
const (
	CauseCall     Cause = "call"     // a call or a heartbeat failed
	CauseProbe    Cause = "probe"    // a probe passed or failed
	CauseFallback Cause = "fallback" // a chain's fallbacks served, or did not
	CauseReport   Cause = "report"
	CausePause    Cause = "pause"
	CauseResume   Cause = "resume"
	CauseApprove  Cause = "approve"
	CauseAdopt    Cause = "adopt"
)

// Watch gives fn each transition from now on, one at a time and in order: for a
// subsystem, each From is the last To. fn runs with no lock held and may use the
// Tracker, but on the goroutine of a call or a probe, so it should not block. Its
// panic is recovered and counted. cancel does not wait for a run of fn in progress.
func (t *Tracker) Watch(fn func(Transition)) (cancel func()) {
	if t == nil || fn == nil {
		return func() {}
	}
	var cancelled atomic.Bool
	queue := serial.New(func(transition Transition) {
		if !cancelled.Load() {
			fn(transition)
		}
	})
	t.watchers.add(queue)
	return func() {
		if !cancelled.Swap(true) {
			t.watchers.remove(queue)
		}
	}
}

// announce follows a change that others can see. from is the level shown before.
func (s *entry) announce(from Level, cause Cause) {
	if s.shown() != from {
		s.since = s.now
	}
	s.tell(from, cause)
}

func (s *entry) tell(from Level, cause Cause) {
	now := s.snapshot()
	transition := Transition{
		Subsystem: s.name, From: from, To: now.Level, Reason: now.Reason, Cause: cause, At: s.now,
		Paused: now.Paused, AwaitingApproval: now.AwaitingApproval,
	}
	for _, queue := range s.tracker.watchers.all() {
		queue.Push(transition)
	}
	s.untold = true
}

// watchers has a queue for each watcher, so that one's panic costs the others nothing.
type watchers struct {
	mu         sync.Mutex
	queues     []*serial.Queue[Transition] // replaced, never changed
	lostByGone uint64
}

func (w *watchers) all() []*serial.Queue[Transition] {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.queues
}

func (w *watchers) add(queue *serial.Queue[Transition]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queues = append(slices.Clip(w.queues), queue)
}

func (w *watchers) remove(queue *serial.Queue[Transition]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.Index(w.queues, queue)
	w.queues = slices.Concat(w.queues[:i], w.queues[i+1:])
	w.lostByGone += queue.Lost()
}

func (w *watchers) drain() {
	// Deferred, so that every queue is drained even if a watcher calls runtime.Goexit.
	for _, queue := range slices.Backward(w.all()) {
		defer queue.Drain()
	}
}

func (w *watchers) lost() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	lost := w.lostByGone
	for _, queue := range w.queues {
		lost += queue.Lost()
	}
	return lost
}
