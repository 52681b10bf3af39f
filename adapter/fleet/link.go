package fleet

import (
	"context"
	_ "embed" // for the scripts
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// maxInFlight caps the commands, and so the goroutines, that wait for Redis.
const maxInFlight = 1024

var (
	//go:embed lua/clock.lua
	clockSource string
	//go:embed lua/ping.lua
	pingSource string

	pingScript = newScript(pingSource)
)

// newScript gives source the variable now: Redis's time in milliseconds.
func newScript(source string) *redis.Script { return redis.NewScript(clockSource + source) }

// link is the way to Redis: it bounds each wait, knows whether Redis is in use,
// and follows its clock.
type link struct {
	client  redis.UniversalClient
	timeout time.Duration
	pingKey string
	slots   chan struct{}

	failure atomic.Pointer[failure] // nil while Redis is in use
	closed  atomic.Bool
	outages atomic.Uint64

	mu     sync.Mutex
	sample int64     // Redis's time in milliseconds was at least this...
	at     time.Time // ...at this moment
}

type failure struct {
	err error
	at  time.Time
}

func newLink(client redis.UniversalClient, timeout time.Duration, pingKey string) *link {
	return &link{client: client, timeout: timeout, pingKey: pingKey, slots: make(chan struct{}, maxInFlight)}
}

func (l *link) up() bool { return l.failure.Load() == nil && !l.closed.Load() }

func (l *link) close() { l.closed.Store(true) }

// fail gives Redis up until a round of synchronisation succeeds.
func (l *link) fail(err error) {
	if l.failure.Swap(&failure{err, time.Now()}) == nil {
		l.outages.Add(1)
	}
}

// run returns within the timeout. The command runs on a goroutine of its own,
// because by default go-redis ignores a context's deadline while it reads. The
// ended context does keep it from retrying.
func (l *link) run(script *redis.Script, keys []string, args ...any) *redis.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), l.timeout)
	defer cancel()
	select {
	case l.slots <- struct{}{}:
		answer := make(chan *redis.Cmd, 1)
		go func() {
			cmd := script.Run(ctx, l.client, keys, args...)
			<-l.slots
			answer <- cmd
		}()
		select {
		case cmd := <-answer:
			return cmd
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	return redis.NewCmdResult(nil, fmt.Errorf("fleet: no answer from Redis in %v", l.timeout))
}

// ping checks that Redis takes writes, and reads its clock.
func (l *link) ping() error {
	sent := time.Now()
	now, err := l.run(pingScript, []string{l.pingKey}).Int64()
	if err != nil {
		return err
	}
	received := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	// A slow reply makes a poor sample, so the old one stands while it is closer,
	// unless it is proved to be ahead.
	if l.at.IsZero() || now > l.clockLocked(received) || now < l.clockLocked(sent) {
		l.sample, l.at = now, received
	}
	return nil
}

// clock returns what Redis's clock shows at t, in milliseconds, erring on the
// early side. It needs one ping to have succeeded.
func (l *link) clock(t time.Time) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.clockLocked(t)
}

func (l *link) clockLocked(t time.Time) int64 { return l.sample + t.Sub(l.at).Milliseconds() }

// millis rounds d up, so that a short TTL is not taken for none.
func millis(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return (d - 1).Milliseconds() + 1
}
