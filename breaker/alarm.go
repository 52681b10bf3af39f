package breaker

import "time"

// How long before a boundary in time the shortcuts close and the clock takes
// over. A timer set for the boundary itself would often be late.
const (
	openLead   = time.Second
	bucketLead = 10 * time.Millisecond
)

// An alarm closes a shortcut that holds only until a certain time. It rings
// once, so an idle breaker has no timer running.
type alarm struct {
	timer *time.Timer
	at    time.Duration
	set   bool
}

// wakeAt sets the alarm, and reports false if it is too late for that.
func (b *Breaker) wakeAt(at time.Duration) bool {
	if b.alarm.set && b.alarm.at == at {
		return true
	}
	wait := at - b.now()
	if wait <= 0 {
		return false
	}
	if b.alarm.timer == nil {
		b.alarm.timer = time.AfterFunc(wait, b.ring)
	} else {
		b.alarm.timer.Reset(wait)
	}
	b.alarm.at, b.alarm.set = at, true
	return true
}

// ring closes the shortcuts. It makes no transition, so it runs no user code.
func (b *Breaker) ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.alarm.set = false
	if current := b.period.Load(); current.state == Closed {
		b.collect(current)
	} else {
		current.shortcut.Store(noShortcut)
	}
}

func (a *alarm) stop() {
	if a.set {
		a.timer.Stop()
		a.set = false
	}
}
