package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/breakwater/breakwater/degrade"
)

// rejoinEvery is the time between attempts to reach a Redis that has failed.
const rejoinEvery = time.Second

var errPaused = errors.New("fleet: the use of Redis is paused")

// run synchronises until ctx ends, and then leaves.
func (f *Fleet) run(ctx context.Context, cancelProbe func()) {
	defer close(f.stopped)
	ticker := time.NewTicker(f.config.Interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			apart(f.synchronise)
		case done := <-f.rounds:
			apart(f.synchronise)
			close(done)
		case <-ctx.Done():
		}
	}
	apart(f.synchronise)
	cancelProbe()
	f.link.close()
	for _, s := range f.shared() {
		apart(s.leave)
	}
}

// catchUp waits for a round that begins now, but no longer than the timeout.
func (f *Fleet) catchUp() {
	done, timeout := make(chan struct{}), time.After(f.config.Timeout)
	select {
	case f.rounds <- done:
		select {
		case <-done:
		case <-timeout:
		}
	case <-timeout:
	}
}

// apart runs fn on a goroutine of its own, because it may reach a user's
// OnChange, and that may call runtime.Goexit.
func apart(fn func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	<-done
}

func (f *Fleet) shared() []share {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.shares
}

// synchronise is one round.
func (f *Fleet) synchronise() {
	shares := f.shared()
	for _, s := range shares {
		s.observe()
	}
	if f.config.Tracker.Health(Subsystem).Paused {
		f.link.fail(errPaused)
		return
	}
	if failure := f.link.failure.Load(); failure != nil {
		f.report(failure.err)
		if time.Since(failure.at) < rejoinEvery {
			return
		}
	}
	if err := f.exchange(shares); err != nil {
		f.link.fail(err)
		f.report(err)
	}
}

func (f *Fleet) exchange(shares []share) error {
	if err := f.link.ping(); err != nil {
		return err
	}
	// Redis decides claims again only once it knows those made without it.
	if err := f.flushBacklog(); err != nil {
		return err
	}
	failure := f.link.failure.Load()
	for _, s := range shares {
		if err := s.exchange(); err != nil {
			return err
		}
	}
	if err := f.flushBacklog(); err != nil {
		return err
	}
	f.link.failure.CompareAndSwap(failure, nil)
	return nil
}

// report degrades Subsystem, unless it is at least that bad already.
func (f *Fleet) report(err error) {
	if f.config.Tracker.Health(Subsystem).Level.Compare(degrade.Degraded) < 0 {
		f.config.Tracker.Report(Subsystem, degrade.Degraded, err.Error())
	}
}

// scheduleProbe lets the Tracker heal Subsystem. Rejoining does not wait for it.
func (f *Fleet) scheduleProbe() (cancel func()) {
	return f.config.Tracker.ScheduleProbe(Subsystem, func(context.Context) error {
		if failure := f.link.failure.Load(); failure != nil {
			return failure.err
		}
		return f.link.ping()
	}, rejoinEvery)
}
