package triage

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// dispatch leases jobs to at most cfg.Workers workers.
func (t *Triage) dispatch(ctx context.Context, stop <-chan struct{}) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	freed := make(chan struct{}, t.cfg.Workers)
	busy := 0
	due := t.poll(ctx) // there may be a job to lease
	for {
		t.beat.Store(time.Now().UnixMilli())
		if due && busy < t.cfg.Workers {
			jobs := t.lease(ctx, t.cfg.Workers-busy)
			for n := range jobs {
				go t.supervise(ctx, &jobs[n], freed)
			}
			busy += len(jobs)
			due = busy == t.cfg.Workers
		}
		if stop == nil && busy == 0 {
			return
		}
		select {
		case <-stop:
			stop, due = nil, true
		case <-freed:
			for busy--; len(freed) > 0; busy-- {
				<-freed
			}
		case <-t.jobsDue:
			due = true
		case <-ticker.C:
			due = t.poll(ctx)
		}
	}
}

// poll refreshes the backlog, and reports whether a job is due.
func (t *Triage) poll(ctx context.Context) bool {
	if !t.usable(Database) {
		return false
	}
	backlog, err := t.cfg.Store.Backlog(ctx)
	if err != nil {
		t.cfg.Tracker.Observe(Database, err)
		return false
	}
	t.backlog.Store(int64(backlog.Pending))
	return backlog.Due
}

func (t *Triage) lease(ctx context.Context, limit int) []store.Job {
	if ctx.Err() != nil || !t.usable(Database) || t.cfg.Tracker.Health(Workers).Paused {
		return nil
	}
	jobs, err := t.cfg.Store.Lease(ctx, limit)
	t.complain(ctx, "lease jobs", err)
	return jobs
}

// Heartbeat is the probe of the workers: it passes while jobs are being handed out.
func (t *Triage) Heartbeat(context.Context) error {
	if silence := time.Since(time.UnixMilli(t.beat.Load())); silence > store.LeaseTime {
		return fmt.Errorf("no job has been looked for in %s", silence.Round(time.Second))
	}
	return nil
}

// lastWords is how long a cancelled worker has to put its job back.
const lastWords = 2 * time.Second

// supervise runs a job and keeps its lease. A worker that panics or stalls is
// left behind: the lease then runs out, and the job runs again.
func (t *Triage) supervise(ctx context.Context, job *store.Job, freed chan<- struct{}) {
	defer func() { freed <- struct{}{} }()
	if job.Starts > 1 {
		t.cfg.Tracker.Report(Workers, degrade.Degraded, fmt.Sprintf("a worker stalled or died on incident %d, which runs again", job.Incident.ID))
	}
	ctx, release := t.cfg.Store.Hold(ctx, job)
	defer release()

	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if r := recover(); r != nil {
				t.cfg.Logger.Error("a worker panicked", "incident", job.Incident.ID, "panic", r, "stack", string(debug.Stack()))
			}
		}()
		t.complain(ctx, "finish a job, which will run again", t.work(ctx, job))
	}()
	select {
	case <-done:
	case <-time.After(t.cfg.StallAfter):
		t.cfg.Logger.Error("a worker stalled", "incident", job.Incident.ID, "after", t.cfg.StallAfter)
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(lastWords):
		}
	}
}
