package health

import (
	"crypto/rand"
	"strconv"
	"strings"
	"sync"

	"github.com/breakwater/breakwater/degrade"
)

// changeLog keeps the latest changes in a ring. Streams read it at their own
// pace, each from its own position, so the writer never waits for one.
//
// A position counts the changes that a reader has seen. An event's ID is the
// log's epoch and the position after that event.
type changeLog struct {
	epoch string // random, so that an ID from another process means nothing here

	mu    sync.Mutex
	ring  []degrade.Transition
	head  uint64        // the number of changes ever added
	grown chan struct{} // closed by the next change; nil while nobody waits
}

func newChangeLog(size int) *changeLog {
	return &changeLog{epoch: rand.Text()[:12], ring: make([]degrade.Transition, size)}
}

func (l *changeLog) add(c degrade.Transition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ring[l.head%uint64(len(l.ring))] = c
	l.head++
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

// after returns the changes that follow position, and a channel that is closed
// when there are more. ok is false if some of them have left the ring, or if the
// log never reached that position.
func (l *changeLog) after(position uint64) (changes []degrade.Transition, grown <-chan struct{}, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if position > l.head || l.head-position > uint64(len(l.ring)) {
		return nil, nil, false
	}
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	return l.last(l.head - position), l.grown, true
}

// recent returns up to n of the latest changes, and the position after them.
func (l *changeLog) recent(n int) (changes []degrade.Transition, position uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last(min(uint64(min(n, len(l.ring))), l.head)), l.head
}

func (l *changeLog) last(n uint64) []degrade.Transition {
	changes := make([]degrade.Transition, n)
	for i := range n {
		changes[i] = l.ring[(l.head-n+i)%uint64(len(l.ring))]
	}
	return changes
}

func (l *changeLog) id(position uint64) string {
	return l.epoch + "-" + strconv.FormatUint(position, 10)
}

// position is the inverse of id. ok is false for any other text.
func (l *changeLog) position(id string) (position uint64, ok bool) {
	position, err := strconv.ParseUint(strings.TrimPrefix(id, l.epoch+"-"), 10, 64)
	return position, err == nil && l.id(position) == id
}
