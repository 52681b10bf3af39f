package store

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// Job is an incident's turn in the queue.
type Job struct {
	Incident *Incident
	Ticket   string
	// Starts counts the leases, this one included, since a worker last reported
	// back. Above 1, a worker has stalled or died on this job.
	Starts int

	token string
}

// Due jobs run in the order of these priorities, and then the oldest first.
const (
	leased = iota // and so overdue, once it is due again
	firstCritical
	firstOther
	replayCritical
	replayOther
)

// anyPriority lets a search for due jobs use the index.
const anyPriority = `priority IN (0, 1, 2, 3, 4)`

func (j *Job) priority() int {
	priority := firstCritical
	if j.Incident.State == Replaying {
		priority = replayCritical
	}
	if j.Incident.Severity != alert.Critical {
		priority++
	}
	return priority
}

// Enqueue adds jobs, or puts them back, to run after delay.
func (tx *Tx) Enqueue(delay time.Duration, jobs ...*Job) error {
	return bulk[*Job]{
		text: `INSERT INTO jobs (incident_id, priority, run_at, starts, token, ticket) VALUES {{rows}}`,
		row:  `(?, ?, ?, 0, '', ?)`,
		values: func(args []any, j *Job) []any {
			return append(args, j.Incident.ID, j.priority(), tx.Now.Add(delay).UnixMilli(), j.Ticket)
		},
	}.exec(tx, jobs)
}

// Lease takes up to limit due jobs for LeaseTime.
func (s *Store) Lease(ctx context.Context, limit int) (jobs []Job, err error) {
	token := rand.Text()
	err = s.Write(ctx, func(tx *Tx) error {
		type row struct {
			id int64
			Job
		}
		rows, err := all(tx, func(r *row) []any { return []any{&r.id, &r.Ticket, &r.Starts} },
			`UPDATE jobs SET priority = ?, run_at = ?, starts = starts + 1, token = ? WHERE incident_id IN
				(SELECT incident_id FROM jobs WHERE `+anyPriority+` AND run_at <= ? ORDER BY priority, run_at LIMIT ?)
			RETURNING incident_id, ticket, starts`,
			leased, tx.Now.Add(LeaseTime).UnixMilli(), token, tx.Now.UnixMilli(), limit)
		if err != nil {
			return err
		}
		for _, r := range rows {
			if r.Incident, err = tx.Incident(r.id); err != nil {
				return err
			}
			r.token = token
			jobs = append(jobs, r.Job)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return jobs, nil
}

// Hold renews a job's lease until ctx ends. The context that it returns also
// ends if the lease is lost.
func (s *Store) Hold(ctx context.Context, j *Job) (context.Context, context.CancelFunc) {
	return keepAlive(ctx, s, `UPDATE jobs SET run_at = ? WHERE incident_id = ? AND token = ?`, j.Incident.ID, j.token)
}

// Dequeue removes a leased job and returns its incident as it now stands. It
// returns nil if the job has passed to another worker, whose word then counts.
func (tx *Tx) Dequeue(j *Job) (*Incident, error) {
	removed, err := tx.count(`DELETE FROM jobs WHERE incident_id = ? AND token = ?`, j.Incident.ID, j.token)
	if err != nil || removed == 0 {
		return nil, err
	}
	return tx.Incident(j.Incident.ID)
}

// Backlog describes the queue.
type Backlog struct {
	Pending int  // jobs, replays aside
	Due     bool // a job is ready to run
}

// Backlog returns the state of the queue.
func (s *Store) Backlog(ctx context.Context) (b Backlog, err error) {
	err = one(s.read(ctx), `SELECT (SELECT COUNT(*) FROM jobs WHERE priority < ?),
		EXISTS (SELECT 1 FROM jobs WHERE `+anyPriority+` AND run_at <= ?)`,
		[]any{replayCritical, time.Now().UnixMilli()}, &b.Pending, &b.Due)
	return b, err
}
