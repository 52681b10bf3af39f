// Package fleet makes replicas act as one, through Redis or Valkey. It shares
// cooldowns, storm counts, breaker trips and health.
//
// Redis is optional at every moment. Only cooldowns wait for it, and for no
// longer than Config.Timeout; the rest is decided locally and synchronised in
// the background. Without Redis each replica carries on with its own state, and
// rejoins when it can.
package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/internal/backoff"
	"github.com/breakwater/breakwater/internal/fault"
)

// Subsystem is the name under which a Fleet reports the health of Redis.
const Subsystem = "redis"

var errStopped = errors.New("fleet: stopped")

// Config describes one replica's connection to the others.
type Config struct {
	// Client may be for a single server, Sentinel or a Cluster, with any options.
	// The caller closes it after Stop. nil is off, and so is a nil *redis.Client.
	Client redis.UniversalClient
	// Prefix names the fleet: replicas with the same one share their state. Keys
	// begin with "{Prefix}:", so a Cluster keeps them in one slot. It may not
	// hold braces. The default is "breakwater".
	Prefix string
	// Tracker, if set, is where Redis is reported as Subsystem, and what
	// ShareHealth shares.
	Tracker *degrade.Tracker
	// Timeout is the longest wait for an answer, whatever the Client's options.
	// The default is 500ms.
	Timeout time.Duration
	// Interval is the time between synchronisations. The default is 250ms.
	Interval time.Duration
	// HealthTTL is how long a subsystem's level outlives the replica that
	// reported it. The default is 30m.
	HealthTTL time.Duration
}

// Fleet is one replica's membership. It is safe for concurrent use, and must be
// stopped. Its Share methods wait up to Timeout for what the fleet already knows.
// A nil *Fleet shares nothing, and its cooldowns are local.
type Fleet struct {
	config  Config
	id      string // of this replica
	link    *link
	backlog backlog

	stop    context.CancelFunc
	stopped chan struct{}
	rounds  chan chan struct{} // asks for a round now, and is told of its end

	mu       sync.Mutex
	stopping bool
	names    map[string]bool
	shares   []share

	claims, localClaims, unreadable, dropped atomic.Uint64
}

// share is something that is synchronised. Only the Fleet's goroutine calls it.
type share interface {
	// observe notes what has happened here. It is called without Redis too.
	observe()
	// exchange trades records with Redis and acts on what it learns.
	exchange() error
	// leave undoes the sharing.
	leave()
}

// New joins the fleet, or returns nil if there is no Client. It waits up to
// Timeout for Redis, whose absence is no error.
func New(config Config) (*Fleet, error) {
	if client := reflect.ValueOf(config.Client); !client.IsValid() || client.Kind() == reflect.Pointer && client.IsNil() {
		return nil, nil
	}
	if strings.ContainsAny(config.Prefix, "{}") {
		return nil, fmt.Errorf("fleet: Prefix is %q; it must not hold braces", config.Prefix)
	}
	if err := cmp.Or(
		fault.NotNegative("Timeout", config.Timeout),
		fault.NotNegative("Interval", config.Interval),
		fault.NotNegative("HealthTTL", config.HealthTTL),
	); err != nil {
		return nil, fmt.Errorf("fleet: %w", err)
	}
	config.Prefix = cmp.Or(config.Prefix, "breakwater")
	config.Timeout = cmp.Or(config.Timeout, 500*time.Millisecond)
	config.Interval = cmp.Or(config.Interval, 250*time.Millisecond)
	config.HealthTTL = cmp.Or(config.HealthTTL, 30*time.Minute)

	probing := degrade.Policy{ProbeInterval: rejoinEvery, MaxInterval: 10 * time.Second}
	if err := config.Tracker.SetPolicy(Subsystem, probing); err != nil {
		return nil, fmt.Errorf("fleet: tracking %s: %w", Subsystem, err)
	}

	ctx, stop := context.WithCancel(context.Background())
	f := &Fleet{
		config: config, id: rand.Text(), names: map[string]bool{},
		stop: stop, stopped: make(chan struct{}), rounds: make(chan chan struct{}),
	}
	f.link = newLink(config.Client, config.Timeout, f.key("ping"))
	f.synchronise()
	go f.run(ctx, f.scheduleProbe())
	return f, nil
}

// Stop synchronises once more and leaves the fleet. What was shared goes on
// working locally. If ctx ends first, Stop returns its error and the leaving
// finishes in the background. A command that Redis never answered keeps its
// goroutine until the Client times out or is closed.
func (f *Fleet) Stop(ctx context.Context) error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	f.stopping = true
	f.mu.Unlock()
	f.stop()
	if err := backoff.Await(ctx, f.stopped); err != nil {
		return fmt.Errorf("fleet: stopping: %w", err)
	}
	return nil
}

// Stats is a snapshot of a Fleet.
type Stats struct {
	// Connected reports that Redis is in use. Outages counts the times it was
	// given up, at the start included.
	Connected bool
	Outages   uint64
	// Claims counts the cooldown requests that Redis decided, and LocalClaims
	// those that were decided without it.
	Claims, LocalClaims uint64
	// Backlog is the number of cooldown changes that wait for Redis.
	Backlog int
	// Unreadable counts the records that were taken as unknown.
	Unreadable uint64
	// Dropped counts the changes and records for which there was no room.
	Dropped uint64
}

// Stats returns a snapshot.
func (f *Fleet) Stats() Stats {
	if f == nil {
		return Stats{}
	}
	return Stats{
		Connected: f.link.up(), Outages: f.link.outages.Load(),
		Claims: f.claims.Load(), LocalClaims: f.localClaims.Load(), Backlog: f.backlog.len(),
		Unreadable: f.unreadable.Load(), Dropped: f.dropped.Load(),
	}
}

// add begins a share, and waits for its first round so that a replica does not
// start out ignorant of a pause or a trip.
func (f *Fleet) add(name string, start func() share) error {
	if err := f.register(name, start); err != nil {
		return err
	}
	f.catchUp()
	return nil
}

func (f *Fleet) register(name string, start func() share) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopping {
		return errStopped
	}
	if f.names[name] {
		return fmt.Errorf("fleet: %s is already shared", name)
	}
	f.names[name] = true
	f.shares = append(f.shares, start())
	return nil
}

// key names something in Redis. Different parts never give the same key.
func (f *Fleet) key(parts ...string) string {
	key := "{" + f.config.Prefix + "}"
	for _, part := range parts {
		key += ":" + url.QueryEscape(part)
	}
	return key
}
