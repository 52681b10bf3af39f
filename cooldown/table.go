package cooldown

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
)

const (
	tagBits    = 24
	offsetBits = 64 - tagBits

	// A record is the owner's serial number, the name's length, and the name.
	ownerSize  = 8
	headerSize = ownerSize + 4

	minRoom = 4 // keys that a new table can take, however few it starts with
)

// table is an open-addressed hash table that can be read without a lock. It
// holds no pointer to any key, so the garbage collector has nothing to trace and
// a new key allocates nothing.
//
// Its invariant: once a slot's ref is published, neither the ref nor the name it
// leads to ever changes. A freed key keeps its slot, vacant, until the table is
// replaced by a rebuilt one.
//
// A nil *table is empty and has no room.
type table struct {
	slots   []slot
	records []byte

	_    [cacheLine - 48]byte // keeps the writer off the fields above
	used int                  // slots, vacant ones included
	room int                  // the most that may be used
	end  int                  // of the last record
	_    [cacheLine - 24]byte
}

// A slot is written atomically once its table is published. Its fields are plain
// integers so that a rebuild, which writes several for each key ever added, need
// not pay for that.
type slot struct {
	ref    uint64  // the tag, then the offset of the name; 0 if never used
	expiry instant // 0 if vacant
}

// until returns when the key stops cooling, or 0 if it is absent or vacant.
func (s *slot) until() instant {
	if s == nil {
		return 0
	}
	return atomic.LoadInt64(&s.expiry)
}

func (s *slot) setUntil(expiry instant) { atomic.StoreInt64(&s.expiry, expiry) }

func recordSize(name string) int { return headerSize + len(name) }

// refTo returns the ref of a record that starts at start.
func refTo(tag uint32, start int) uint64 { return uint64(tag)<<offsetBits | uint64(start+headerSize) }

func tagOf(ref uint64) uint32 { return uint32(ref >> offsetBits) }

func (t *table) record(ref uint64) []byte {
	name := int(ref & (1<<offsetBits - 1))
	return t.records[name-headerSize : name+int(binary.LittleEndian.Uint32(t.records[name-4:name]))]
}

// home scales a tag to the table, whose size need not be a power of two.
func (t *table) home(tag uint32) int { return int(uint64(tag) * uint64(len(t.slots)) >> tagBits) }

func (t *table) next(i int) int {
	if i++; i == len(t.slots) {
		return 0
	}
	return i
}

func (t *table) find(tag uint32, name string) *slot {
	if t == nil {
		return nil
	}
	for i := t.home(tag); ; i = t.next(i) {
		s := &t.slots[i]
		ref := atomic.LoadUint64(&s.ref)
		if ref == 0 {
			return nil
		}
		if tagOf(ref) == tag && string(t.record(ref)[headerSize:]) == name {
			return s
		}
	}
}

// The methods below need the shard's lock.

func (t *table) owner(s *slot) uint64 { return binary.LittleEndian.Uint64(t.record(s.ref)) }

func (t *table) setOwner(s *slot, owner uint64) {
	binary.LittleEndian.PutUint64(t.record(s.ref), owner)
}

func (t *table) fits(name string) bool {
	return t != nil && t.used < t.room && t.end+recordSize(name) <= len(t.records)
}

func (t *table) unused(tag uint32) *slot {
	i := t.home(tag)
	for t.slots[i].ref != 0 {
		i = t.next(i)
	}
	return &t.slots[i]
}

// add returns a vacant slot for a name that fits and is not in the table.
func (t *table) add(tag uint32, name string) *slot {
	record := t.records[t.end:]
	binary.LittleEndian.PutUint32(record[ownerSize:], uint32(len(name)))
	copy(record[headerSize:], name)
	s := t.unused(tag)
	atomic.StoreUint64(&s.ref, refTo(tag, t.end))
	t.end += recordSize(name)
	t.used++
	return s
}

// rebuilt returns a table of the keys that outlive now, with room for a record
// of the given size and to grow by a third. Doubling would copy less, but leave
// half of the memory idle. It also returns the earliest expiry, or 0.
func (t *table) rebuilt(now instant, size int) (fresh *table, earliest instant) {
	if t == nil {
		t = &table{}
	}
	keys := 0
	for i := range t.slots {
		if t.slots[i].expiry > now {
			keys++
		}
	}
	room := keys + max(keys/3, minRoom)
	fresh = &table{slots: make([]slot, room+room/3), used: keys, room: room} // at most three quarters full
	average := (t.end+size)/(t.used+1) + 1
	records := make([]byte, 0, room*average)

	// Whether a slot is live is too random for the processor to predict, so the
	// live ones are first packed together, a run at a time, with no branch.
	var packed [256]slot
	for run := range slices.Chunk(t.slots, len(packed)) {
		n := 0
		for _, s := range run {
			packed[n] = s
			if s.expiry > now {
				n++
			}
		}
		for _, s := range packed[:n] {
			tag := tagOf(s.ref)
			*fresh.unused(tag) = slot{ref: refTo(tag, len(records)), expiry: s.expiry}
			records = append(records, t.record(s.ref)...)
			earliest = sooner(earliest, s.expiry)
		}
	}
	records = slices.Grow(records, size)
	fresh.records, fresh.end = records[:cap(records)], len(records)
	return fresh, earliest
}
