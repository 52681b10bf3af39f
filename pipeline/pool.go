package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/internal/fault"
)

var (
	// ErrFull means that the Pool had no room. The job holds no claim.
	ErrFull = errors.New("pipeline: the pool is full")
	// ErrStopped means that the Pool has stopped. From Submit, it means that the
	// job holds no claim.
	ErrStopped = errors.New("pipeline: the pool has stopped")
)

// stopGrace is how long Stop waits for the jobs that it has cancelled.
const stopGrace = time.Second

// PoolConfig sizes a Pool.
type PoolConfig struct {
	// Workers is the number of jobs that run at once. The default is 5.
	Workers int
	// Queue is the number of waiting jobs at which Submit refuses. Those that
	// wait for a retry or a replay count too, and always find room. The default
	// is 1024.
	Queue int
}

// Pool is a bounded queue in memory that takes jobs through a Runner, urgent
// ones first, and runs each Result.Next when it is due. It is safe for
// concurrent use, and has goroutines only while it has work. A nil *Pool is
// stopped.
type Pool[J, R any] struct {
	runner  *Runner[J, R]
	config  PoolConfig
	jobs    context.Context // cancelled when Stop runs out of time
	abort   context.CancelCauseFunc
	drained chan struct{} // closed once the pool is stopping and nothing is pending

	stopping       atomic.Bool // set under mu
	refusedStopped atomic.Uint64

	mu      sync.Mutex
	ready   queue[J]
	delayed map[*task[J]]*time.Timer
	stats   PoolStats
}

// PoolStats is a snapshot of a Pool, in which Accepted == Finished + Pending.
type PoolStats struct {
	Accepted, Finished uint64
	// Pending jobs are Running, Queued for a worker, or Delayed until a retry or
	// a replay, or else Stop is handing them to OnResult.
	Pending, Running, Queued, Delayed int
	// LeftOver counts the finished jobs that Stop cut short.
	LeftOver uint64
	// RefusedFull and RefusedStopped count Submit's ErrFull and ErrStopped.
	RefusedFull, RefusedStopped uint64
}

// NewPool returns a Pool that is ready for jobs.
func NewPool[J, R any](runner *Runner[J, R], config PoolConfig) (*Pool[J, R], error) {
	if runner == nil {
		return nil, errNilRunner
	}
	if err := cmp.Or(fault.NotNegative("Workers", config.Workers), fault.NotNegative("Queue", config.Queue)); err != nil {
		return nil, fmt.Errorf("pipeline: %w", err)
	}
	p := &Pool[J, R]{
		runner:  runner,
		config:  PoolConfig{Workers: cmp.Or(config.Workers, 5), Queue: cmp.Or(config.Queue, 1024)},
		drained: make(chan struct{}),
		delayed: map[*task[J]]*time.Timer{},
	}
	p.jobs, p.abort = context.WithCancelCause(context.Background())
	return p, nil
}

// Submit admits the job and, if it is accepted, queues it. It never waits for
// room. With an error (ErrFull, ErrStopped, or that of a ctx that had already
// ended) the verdict means nothing: the job was not taken and holds no claim, so
// the sender should try again. The job does not run under ctx.
func (p *Pool[J, R]) Submit(ctx context.Context, job J) (cooldown.Verdict, error) {
	if p == nil {
		return cooldown.Accepted, ErrStopped
	}
	if err := ctx.Err(); err != nil {
		return cooldown.Accepted, err
	}
	if err := p.checkOpen(); err != nil {
		return cooldown.Accepted, err
	}
	urgent := p.runner.config.Urgent != nil && p.runner.config.Urgent(job)
	ticket, verdict := p.runner.Admit(ctx, job)
	if verdict != cooldown.Accepted {
		return verdict, nil
	}
	err := p.accept(ticket, urgent)
	if err != nil {
		if releaseErr := p.runner.Release(ctx, ticket); releaseErr != nil {
			err = errors.Join(err, releaseErr)
		}
	}
	return verdict, err
}

func (p *Pool[J, R]) checkOpen() error {
	if p.stopping.Load() {
		p.refusedStopped.Add(1)
		return ErrStopped
	}
	return nil
}

func (p *Pool[J, R]) accept(ticket Ticket[J], urgent bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkOpen(); err != nil {
		return err
	}
	if p.ready.len+len(p.delayed) >= p.config.Queue {
		p.stats.RefusedFull++
		return ErrFull
	}
	p.stats.Accepted++
	p.stats.Pending++
	p.dispatch(&task[J]{ticket: ticket, urgent: urgent})
	return nil
}

// Stop refuses new jobs and waits for the pending ones, their retries and
// replays included. If ctx ends first, it cancels those that run, and returns an
// error. Each job that is left over then goes to OnResult once, as Interrupted,
// with its ticket in Next and its claim kept.
//
// Stop waits up to a second more for that. A job that ignores its context for
// longer is reported when it returns. Stop may be called again, and concurrently.
func (p *Pool[J, R]) Stop(ctx context.Context) error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	if !p.stopping.Swap(true) && p.stats.Pending == 0 {
		close(p.drained)
	}
	p.mu.Unlock()

	select {
	case <-p.drained:
	case <-ctx.Done():
		p.evacuate()
		select {
		case <-p.drained:
		case <-time.After(stopGrace):
		}
	}
	stats := p.Stats()
	if left := stats.LeftOver + uint64(stats.Pending); left > 0 {
		return fmt.Errorf("pipeline: the pool stopped with %d jobs unfinished: %w", left, cmp.Or(ctx.Err(), ErrStopped))
	}
	return nil
}

// Stats returns a snapshot.
func (p *Pool[J, R]) Stats() PoolStats {
	if p == nil {
		return PoolStats{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Queued, stats.Delayed, stats.RefusedStopped = p.ready.len, len(p.delayed), p.refusedStopped.Load()
	return stats
}
