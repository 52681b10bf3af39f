package degrade

import "sync/atomic"

// residents finds the subsystems that were named first, which in most services
// is all of them, in a fraction of the time that hashing a name takes. A resident
// is never evicted, so a slot is written once and is never out of date.
type residents struct {
	slots [256]atomic.Pointer[entry]
	room  int // guarded by the lock of the Tracker's map
}

func (r *residents) slot(name string) *atomic.Pointer[entry] {
	var i uint8
	if n := len(name); n > 0 {
		i = uint8(n)*29 + name[n/2]*11 + name[n-1]
	}
	return &r.slots[i]
}

func (r *residents) find(name string) *entry {
	if s := r.slot(name).Load(); s != nil && s.name == name {
		return s
	}
	return nil
}

// offer makes a new subsystem a resident, if there is room and its slot is free.
func (r *residents) offer(s *entry) {
	if slot := r.slot(s.name); r.room > 0 && slot.Load() == nil {
		r.room--
		s.pinned = true
		slot.Store(s)
	}
}
