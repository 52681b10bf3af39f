package degrade_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/degrade"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	db       = "db"
	interval = 30 * time.Second // the default
)

var errBroken = errors.New("broken")

type step = degrade.Step[string]

// fixture is a tracker on fake time, with shorthands for the subsystem db.
type fixture struct {
	*degrade.Tracker
	t *testing.T

	mu   sync.Mutex
	seen []degrade.Transition
}

func run(t *testing.T, config degrade.Config, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		config.OnChange = func(transition degrade.Transition) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.seen = append(f.seen, transition)
		}
		var err error
		f.Tracker, err = degrade.New(config)
		require.NoError(t, err)
		defer func() { require.NoError(t, f.Stop(context.Background())) }()
		test(t, f)
	})
}

// changes returns the transitions since it was last called, as "FROM>TO cause".
func (f *fixture) changes() (changes []string) {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, transition := range f.seen {
		changes = append(changes, fmt.Sprintf("%v>%v %s", transition.From, transition.To, transition.Cause))
	}
	f.seen = nil
	return changes
}

func (f *fixture) health() degrade.Snapshot { return f.Health(db) }
func (f *fixture) level() degrade.Level     { return f.health().Level }
func (f *fixture) wait() time.Duration      { return time.Until(f.health().NextProbeAt) }

func (f *fixture) fail(times int) {
	for range times {
		f.Observe(db, errBroken)
	}
}

func (f *fixture) permit() *degrade.Permit {
	f.t.Helper()
	permit, err := f.Acquire(db)
	require.NoError(f.t, err)
	return permit
}

func (f *fixture) refusal() error {
	f.t.Helper()
	permit, err := f.Acquire(db)
	require.Nil(f.t, permit)
	require.ErrorIs(f.t, err, degrade.ErrUnavailable)
	return err
}

// probe waits until a call would be the probe, and returns that call's permit.
func (f *fixture) probe() *degrade.Permit {
	f.t.Helper()
	time.Sleep(f.wait())
	permit := f.permit()
	require.True(f.t, permit.IsProbe())
	return permit
}

func (f *fixture) chain(steps ...step) (servedBy string, err error) {
	_, servedBy, err = degrade.WithFallback(f.t.Context(), f.Tracker, db, steps...)
	return servedBy, err
}

// returns is a step that ends in err at once.
func returns(name string, err error) step {
	return step{Name: name, Run: func(context.Context) (string, error) { return name + "'s value", err }}
}

// takes is a step that ends in err after d, unless its context ends first.
func takes(name string, d time.Duration, err error) step {
	return step{Name: name, Run: func(ctx context.Context) (string, error) {
		select {
		case <-time.After(d):
			return name + "'s value", err
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}}
}

func trackedAs(subsystem string, s step) step {
	s.Subsystem = subsystem
	return s
}

func never(t *testing.T) step {
	return step{Run: func(context.Context) (string, error) {
		t.Error("a step ran that should have been skipped")
		return "", nil
	}}
}

// sleep lets d pass, and whatever falls due at its end happen.
func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
