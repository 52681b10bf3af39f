package fleet

import (
	"crypto/rand"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// recordVersion is the format of a table's records.
	recordVersion = "1"
	// maxRecords caps a table.
	maxRecords = 1 << 14
)

//go:embed lua/table.lua
var tableSource string

var tableScript = newScript(tableSource)

// table is a map that every replica holds a copy of, and Redis a hash. For each
// name the latest record wins, by Redis's clock at the time of the event, and
// lives for the table's lifetime. A replica writes back whatever Redis lacks, so
// an emptied Redis is filled again while any replica remembers.
//
// Only the Fleet's goroutine uses a table.
type table[T any] struct {
	fleet    *Fleet
	key      string
	lifetime time.Duration

	events   map[string]event[T] // put since the last exchange
	records  map[string]record[T]
	unsent   map[string]bool
	revision string
}

// event is a record whose time is still ours: Redis may never have been reached.
type event[T any] struct {
	at   time.Time
	body T
}

type record[T any] struct {
	time int64  // in Redis's milliseconds
	text string // as it is stored
	body T
	ours bool // this replica put it
}

func newTable[T any](f *Fleet, lifetime time.Duration, key ...string) *table[T] {
	return &table[T]{
		fleet: f, key: f.key(key...), lifetime: lifetime,
		events: map[string]event[T]{}, records: map[string]record[T]{}, unsent: map[string]bool{},
	}
}

// put notes that name has just become body.
func (t *table[T]) put(name string, body T) {
	if _, known := t.events[name]; !known && len(t.events) >= maxRecords {
		t.fleet.dropped.Add(1)
		return
	}
	t.events[name] = event[T]{time.Now(), body}
}

// age returns the time since r's event.
func (t *table[T]) age(r record[T]) time.Duration {
	return time.Duration(max(t.fleet.link.clock(time.Now())-r.time, 0)) * time.Millisecond
}

// keep renews a record before it expires. Call it only after an exchange, or a
// stale record would outrank a change that this replica has not heard of.
func (t *table[T]) keep(name string) {
	if r, ok := t.records[name]; ok && t.age(r) > t.lifetime/2 {
		t.put(name, r.body)
	}
}

// exchange brings the table and Redis into agreement.
func (t *table[T]) exchange() error {
	if err := t.seal(); err != nil {
		return err
	}
	maps.DeleteFunc(t.records, func(_ string, r record[T]) bool { return t.age(r) >= t.lifetime })
	args := []any{t.revision, rand.Text(), millis(t.lifetime)}
	for name := range t.unsent {
		if r, ok := t.records[name]; ok {
			args = append(args, fieldPrefix+name, r.text)
		}
	}
	stored, err := t.fleet.link.run(tableScript, []string{t.key}, args...).StringSlice()
	if errors.Is(err, redis.Nil) {
		return nil
	} else if err != nil {
		return err
	}
	t.merge(stored)
	return nil
}

// fieldPrefix keeps names, the empty one too, apart from the revision's field.
const fieldPrefix = ":"

// seal turns events into records.
func (t *table[T]) seal() error {
	for name, e := range t.events {
		delete(t.events, name)
		body, err := json.Marshal(e.body)
		if err != nil {
			return fmt.Errorf("fleet: writing %s: %w", t.key, err)
		}
		// The event follows what we knew of, whatever the error in our clock.
		at := max(t.fleet.link.clock(e.at), t.records[name].time+1)
		t.store(name, record[T]{at, fmt.Sprintf("%s %d %s", recordVersion, at, body), e.body, true})
		t.unsent[name] = true
	}
	return nil
}

func (t *table[T]) merge(stored []string) {
	t.revision = ""
	clear(t.unsent)
	for name := range t.records {
		t.unsent[name] = true
	}
	for pair := range slices.Chunk(stored, 2) {
		name, isRecord := strings.CutPrefix(pair[0], fieldPrefix)
		text, known := pair[1], t.records[name]
		if !isRecord {
			t.revision = text
		} else if text == known.text {
			delete(t.unsent, name)
		} else if r, readable := parseRecord[T](text); !readable {
			t.fleet.unreadable.Add(1)
			t.unsent[name] = r.time < known.time
		} else if r.time >= known.time { // Redis has settled a tie.
			t.store(name, r)
			delete(t.unsent, name)
		}
	}
	maps.DeleteFunc(t.unsent, func(_ string, unsent bool) bool { return !unsent })
}

func (t *table[T]) store(name string, r record[T]) {
	if _, known := t.records[name]; !known && len(t.records) >= maxRecords {
		t.fleet.dropped.Add(1)
		return
	}
	t.records[name] = r
}

// parseRecord reads "VERSION TIME BODY". Even an unreadable record may have a time.
func parseRecord[T any](text string) (r record[T], readable bool) {
	version, rest, _ := strings.Cut(text, " ")
	at, body, _ := strings.Cut(rest, " ")
	r.text = text
	r.time, _ = strconv.ParseInt(at, 10, 64) // The script has dropped records with no time.
	return r, version == recordVersion && strings.HasPrefix(body, "{") && json.Unmarshal([]byte(body), &r.body) == nil
}
