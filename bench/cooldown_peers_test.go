package main

import (
	"encoding/hex"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/breakwater/breakwater/cooldown"
)

const cooldownKeySize = 32

// cooldownStream returns text in which each of the first n positions starts a
// different key.
func cooldownStream(n int) string {
	random := make([]byte, (n+cooldownKeySize)/2+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	return hex.EncodeToString(random)
}

// cooldownKeys returns n keys to store, and the same keys to look up: as other
// strings in another order, which is how repeats come off the wire.
func cooldownKeys(n int) (stored, repeats []string) {
	stream := cooldownStream(n)
	stored, repeats = make([]string, n), make([]string, n)
	for i := range stored {
		stored[i] = strings.Clone(stream[i : i+cooldownKeySize])
	}
	for i, j := range rand.Perm(n) {
		repeats[i] = strings.Clone(stream[j : j+cooldownKeySize])
	}
	return stored, repeats
}

// cooldownCursor goes round a list of keys.
type cooldownCursor struct {
	keys []string
	at   int
}

func cooldownAround(keys []string) cooldownCursor { return cooldownCursor{keys, rand.N(len(keys))} }

func (c *cooldownCursor) next() string {
	if c.at++; c.at == len(c.keys) {
		c.at = 0
	}
	return c.keys[c.at]
}

// cooldownFresh hands each goroutine of a benchmark enough keys of its own.
type cooldownFresh struct {
	stream string
	each   int64
	taken  atomic.Int64
}

func cooldownFreshKeys(b *testing.B) *cooldownFresh {
	return &cooldownFresh{stream: cooldownStream(b.N * runtime.GOMAXPROCS(0)), each: int64(b.N)}
}

func (f *cooldownFresh) share() cooldownShare {
	return cooldownShare(f.stream[f.taken.Add(f.each)-f.each:])
}

type cooldownShare string

func (s *cooldownShare) next() string {
	key := (*s)[:cooldownKeySize]
	*s = (*s)[1:]
	return string(key)
}

func cooldownOurs(b *testing.B, keys []string) *cooldown.Manager {
	m, err := cooldown.New(cooldown.Config{})
	if err != nil {
		b.Fatal(err)
	}
	for _, key := range keys {
		m.CheckAndSet(key, time.Hour)
	}
	return m
}

// cooldownXsync is a cooldown as one would write it on xsync, which has no
// expiry: a repeat takes no lock and reads only the monotonic clock.
type cooldownXsync struct {
	base     time.Time
	expiries *xsync.Map[string, time.Duration]
}

func cooldownOnXsync(keys []string) *cooldownXsync {
	c := &cooldownXsync{time.Now(), xsync.NewMap[string, time.Duration]()}
	for _, key := range keys {
		c.claim(key, time.Hour)
	}
	return c
}

func (c *cooldownXsync) claim(key string, ttl time.Duration) (claimed bool) {
	now := time.Since(c.base)
	if expiry, ok := c.expiries.Load(key); ok && expiry > now {
		return false
	}
	c.expiries.Compute(key, func(expiry time.Duration, _ bool) (time.Duration, xsync.ComputeOp) {
		if claimed = expiry <= now; claimed {
			return now + ttl, xsync.UpdateOp
		}
		return expiry, xsync.CancelOp
	})
	return claimed
}

// claimBoth takes both keys or neither. xsync locks one key at a time, so it
// takes the fingerprint and gives it back if the group is cooling.
func (c *cooldownXsync) claimBoth(groups *cooldownXsync, fingerprint, group string, ttl time.Duration) bool {
	if !c.claim(fingerprint, ttl) {
		return false
	}
	if !groups.claim(group, ttl) {
		c.expiries.Delete(fingerprint)
		return false
	}
	return true
}

// cooldownJanitor calls sweep at each interval until the benchmark ends.
func cooldownJanitor(b *testing.B, interval time.Duration, sweep func()) {
	var janitor sync.WaitGroup
	b.Cleanup(janitor.Wait)
	done := b.Context().Done()
	janitor.Go(func() {
		for tick := time.Tick(interval); ; sweep() {
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	})
}

func (c *cooldownXsync) sweep() {
	now := time.Since(c.base)
	c.expiries.DeleteMatching(func(_ string, expiry time.Duration) (del, stop bool) { return expiry <= now, false })
}
