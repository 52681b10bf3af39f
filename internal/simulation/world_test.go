package simulation

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
)

// The parts of the outside world, and the subsystem that is both providers.
const (
	primary   = "primary"
	secondary = "secondary"
	evidence  = "evidence"
	channel   = "channel"
	providers = "providers"
)

var (
	parts      = []string{primary, secondary, evidence, channel}
	subsystems = []string{providers, primary, secondary}
)

// condition is how a part answers.
type condition string

const (
	working   condition = ""
	slow      condition = "slow"
	failing   condition = "failing"
	flaky     condition = "flaky"
	throttled condition = "throttled"
	declining condition = "declining"
	hanging   condition = "hanging"
	deaf      condition = "deaf to its context"
	panicking condition = "panicking"
	exiting   condition = "calling runtime.Goexit"
)

var conditions = []condition{failing, working, hanging, slow, flaky, throttled, declining, deaf, panicking, exiting}

// deafFor is the longest that any part ignores its context.
const deafFor = 15 * time.Second

var errDown = errors.New("down")

type world struct {
	mu         sync.Mutex
	conditions map[string]condition
	count      int
}

func (w *world) set(part string, c condition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.conditions[part] = c
}

func (w *world) calls() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.count
}

func (w *world) call(ctx context.Context, part string) error {
	w.mu.Lock()
	w.count++
	c, even := w.conditions[part], w.count%2 == 0
	w.mu.Unlock()

	switch c {
	case slow:
		return sleep(ctx, 2*time.Second)
	case failing:
		return errDown
	case flaky:
		if even {
			return errDown
		}
	case throttled:
		return retry.After(errDown, 7*time.Second)
	case declining:
		return retry.Permanent(errDown)
	case hanging:
		<-ctx.Done()
		return ctx.Err()
	case deaf:
		time.Sleep(deafFor)
	case panicking:
		panic(part)
	case exiting:
		runtime.Goexit()
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
