package cooldown

import (
	"encoding/binary"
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
	room int                  // slots that may still be taken
	end  int                  // of the last record
	_    [cacheLine - 16]byte
}

type slot struct {
	ref    atomic.Uint64 // the tag, then the offset of the name; 0 if never used
	expiry atomic.Int64  // 0 if vacant
}

// until returns when the key stops cooling, or 0 if it is absent or vacant.
func (s *slot) until() instant {
	if s == nil {
		return 0
	}
	return s.expiry.Load()
}

func recordSize(name string) int { return headerSize + len(name) }

func offset(ref uint64) int { return int(ref & (1<<offsetBits - 1)) }

// home scales a tag to the table, whose size need not be a power of two.
func (t *table) home(tag uint32) int { return int(uint64(tag) * uint64(len(t.slots)) >> tagBits) }

func (t *table) next(i int) int {
	if i++; i == len(t.slots) {
		return 0
	}
	return i
}

func (t *table) name(ref uint64) []byte {
	at := offset(ref)
	return t.records[at : at+int(binary.LittleEndian.Uint32(t.records[at-4:at]))]
}

func (t *table) find(tag uint32, name string) *slot {
	if t == nil {
		return nil
	}
	for i := t.home(tag); ; i = t.next(i) {
		s := &t.slots[i]
		ref := s.ref.Load()
		if ref == 0 {
			return nil
		}
		if uint32(ref>>offsetBits) == tag && string(t.name(ref)) == name {
			return s
		}
	}
}

// The methods below need the shard's lock.

func (t *table) owner(s *slot) uint64 {
	return binary.LittleEndian.Uint64(t.records[offset(s.ref.Load())-headerSize:])
}

func (t *table) setOwner(s *slot, owner uint64) {
	binary.LittleEndian.PutUint64(t.records[offset(s.ref.Load())-headerSize:], owner)
}

func (t *table) fits(name string) bool {
	return t != nil && t.room > 0 && t.end+recordSize(name) <= len(t.records)
}

// add returns a vacant slot for a name that fits and is not in the table.
func (t *table) add(tag uint32, name string) *slot {
	record := t.records[t.end:]
	binary.LittleEndian.PutUint32(record[ownerSize:], uint32(len(name)))
	copy(record[headerSize:], name)
	return t.publish(tag, recordSize(name))
}

// publish gives a slot to the record that has just been written at t.end.
func (t *table) publish(tag uint32, size int) *slot {
	i := t.home(tag)
	for t.slots[i].ref.Load() != 0 {
		i = t.next(i)
	}
	t.slots[i].ref.Store(uint64(tag)<<offsetBits | uint64(t.end+headerSize))
	t.end += size
	t.room--
	return &t.slots[i]
}

// occupied yields each slot that is not vacant.
func (t *table) occupied(yield func(*slot) bool) {
	if t == nil {
		return
	}
	for i := range t.slots {
		if s := &t.slots[i]; s.expiry.Load() != 0 && !yield(s) {
			return
		}
	}
}

// rebuilt returns a table of t's keys without its vacant slots, with room for a
// record of the given size and to grow by a third. Doubling would copy less, but
// leave half of the memory idle.
func (t *table) rebuilt(size int) *table {
	keys := 1
	for s := range t.occupied {
		keys++
		size += headerSize + len(t.name(s.ref.Load()))
	}
	room := keys + max(keys/3, minRoom)
	fresh := &table{
		slots:   make([]slot, room+room/3), // at most three quarters full
		records: make([]byte, size+size/keys*(room-keys)),
		room:    room,
	}
	for s := range t.occupied {
		ref := s.ref.Load()
		record := t.records[offset(ref)-headerSize : offset(ref)+len(t.name(ref))]
		copy(fresh.records[fresh.end:], record)
		fresh.publish(uint32(ref>>offsetBits), len(record)).expiry.Store(s.until())
	}
	return fresh
}
