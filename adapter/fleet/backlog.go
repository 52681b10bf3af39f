package fleet

import (
	_ "embed" // for the script
	"sync"
	"time"

	"github.com/breakwater/breakwater/cooldown"
)

// maxBacklog caps the changes that wait for Redis. Half of it is kept for
// releases: losing any other change can only let a duplicate through.
const maxBacklog = 1 << 17

//go:embed lua/change.lua
var changeSource string

var changeScript = newScript(changeSource)

// The kinds of change.
const (
	restore = "restore" // a claim that was granted locally takes its keys, where they are free
	renew   = "renew"
	release = "release"
)

// change is something that happened to a claim. It may be applied twice.
type change struct {
	store         *store
	kind          string
	claim         cooldown.Claim
	at            time.Time
	ttl, groupTTL time.Duration // from at
}

// backlog holds changes, in order, until Redis has confirmed them.
type backlog struct {
	mu      sync.Mutex
	changes []change
}

func (b *backlog) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.changes)
}

// oldest returns up to n changes, which stay until remove.
func (b *backlog) oldest(n int) []change {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changes[:min(n, len(b.changes))]
}

func (b *backlog) remove(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changes = b.changes[n:]; len(b.changes) == 0 {
		b.changes = nil
	}
}

// apply makes a change in Redis now, or else later.
func (f *Fleet) apply(c change) {
	// The backlog may hold this very claim, and then the change must follow it.
	done := f.backlog.len() == 0
	if !f.link.up() {
		done = false
	} else if err := f.send([]change{c}); err != nil {
		f.link.fail(err)
		done = false
	}
	if !done {
		f.postpone(c)
	}
}

func (f *Fleet) postpone(c change) {
	if c.claim == (cooldown.Claim{}) || f.link.closed.Load() {
		return
	}
	room := maxBacklog
	if c.kind != release {
		room /= 2
	}
	f.backlog.mu.Lock()
	defer f.backlog.mu.Unlock()
	if len(f.backlog.changes) >= room {
		f.dropped.Add(1)
		return
	}
	f.backlog.changes = append(f.backlog.changes, c)
}

// flushBacklog sends the changes that wait now. Only one goroutine calls it.
func (f *Fleet) flushBacklog() error {
	for left := f.backlog.len(); left > 0; {
		batch := f.backlog.oldest(min(left, batchSize))
		if err := f.send(batch); err != nil {
			return err
		}
		f.backlog.remove(len(batch))
		left -= len(batch)
	}
	return nil
}

func (f *Fleet) send(changes []change) error {
	var keys []string
	var args []any
	for _, c := range changes {
		// A claim that has since been released here must not come back, even if
		// the backlog had no room for the release.
		if c.kind == restore && !c.store.local.Renew(c.claim, 0, 0) {
			continue
		}
		add := func(prefix, key string, ttl time.Duration) {
			if key != "" && (ttl > 0 || c.kind == release) {
				keys = append(keys, prefix+key)
				args = append(args, c.kind, valueOf(c.claim), f.link.clock(c.at)+millis(ttl))
			}
		}
		fingerprint, group := c.claim.Keys()
		add(c.store.fingerprints, fingerprint, c.ttl)
		add(c.store.groups, group, c.groupTTL)
	}
	if len(keys) == 0 {
		return nil
	}
	return f.link.run(changeScript, keys, args...).Err()
}
