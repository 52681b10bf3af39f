package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

const (
	// A backlog is backlogSize notifications that are backlogAge late, or any two
	// that are staleAge late. A burst that the channel keeps up with is none.
	backlogSize = 5
	backlogAge  = 10 * time.Second
	staleAge    = 5 * time.Minute

	largestMerge = 500

	// fewestAttempts keeps a notification that waited out a pause, or the
	// analyzer's own downtime, from dying at its first failure.
	fewestAttempts = 10

	settleTimeout = 5 * time.Second
)

// lane is one channel's part of an Outbox.
type lane struct {
	*channel
	cfg     *Config
	queue   Queue
	retrier *retry.Retrier
	log     *slog.Logger
	wake    chan struct{}

	turn      chan struct{} // a lock on the fields below, which a context can give up on
	batch     int           // the most notifications to merge; it halves when a digest is refused
	idleSince time.Time     // when a probe first found nothing to send
	working   bool          // the last send succeeded
	queueDown bool
}

// step makes at most one attempt, and reports whether the next may follow at once.
func (l *lane) step(ctx context.Context, hurry bool) bool {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return false
	}
	permit, err := l.cfg.Tracker.Acquire(l.subsystem)
	if err != nil {
		return false
	}
	defer permit.Ignore()

	claim, count, err := l.claim(ctx, hurry)
	l.noteQueue(ctx, err)
	if claim == nil {
		if err == nil {
			l.idle(ctx, permit)
		}
		return false
	}
	l.idleSince = time.Time{}
	message := notice.Merge(claim.Notifications[:count], l.cfg.Link)
	outcome := l.conclude(ctx, permit, claim, count, l.attempt(ctx, message, claim.Attempts))
	err = l.settle(ctx, claim, outcome)
	l.noteQueue(ctx, err)
	return err == nil && outcome.RetryIn == 0
}

// attempt sends a message that has failed so many times before. A receiver may
// fail on one message as if it were down, and that must not block the rest. So now
// and then another is tried, and a message that fails right after it counts as refused.
func (l *lane) attempt(ctx context.Context, message notice.Notification, failures int) error {
	suspect := func(err error) bool { return err != nil && retryAfter(err) == 0 && !rejected(err) && ctx.Err() == nil }
	err := l.send(ctx, message)
	if due := failures > 0 && failures%fewestAttempts == 0; !due || !suspect(err) || errors.Is(err, errMessageRefused) || l.send(ctx, notice.Probe(l.subsystem)) != nil {
		return err
	}
	if err = l.send(ctx, message); suspect(err) {
		return fmt.Errorf("%w, though the channel takes others: %s", errMessageRefused, err.Error())
	}
	return err
}

// claim returns a claim, and how many of its notifications to send as one. It
// looks at a few first, so that a healthy channel never loads a long queue.
func (l *lane) claim(ctx context.Context, hurry bool) (_ *notice.Claim, count int, _ error) {
	claim, err := l.queue.Claim(ctx, l.name, backlogSize)
	if claim == nil || err != nil {
		return nil, 0, err
	}
	waiting, age := len(claim.Notifications), time.Since(claim.Since)
	late := hurry || claim.Attempts > 0 || age >= backlogAge
	if backlog := waiting == backlogSize && late || age >= staleAge; !backlog {
		return claim, 1, nil
	}
	if waiting == backlogSize && l.batch > backlogSize {
		if err := l.settle(ctx, claim, notice.Outcome{}); err != nil {
			return nil, 0, err
		}
		if claim, err = l.queue.Claim(ctx, l.name, l.batch); claim == nil || err != nil {
			return nil, 0, err
		}
	}
	return claim, min(len(claim.Notifications), l.batch), nil
}

// conclude decides what becomes of count notifications whose message ended in err.
func (l *lane) conclude(ctx context.Context, permit *degrade.Permit, claim *notice.Claim, count int, err error) notice.Outcome {
	refused := errors.Is(err, errMessageRefused)
	switch {
	case err == nil:
		l.judge(permit, nil)
		l.batch = min(2*l.batch, largestMerge)
		if count > 1 {
			l.metrics.merged.WithLabelValues(l.name).Add(float64(count))
		}
		return notice.Outcome{Count: count, Delivered: true}
	case ctx.Err() != nil:
		return notice.Outcome{}
	case rejected(err):
		return notice.Outcome{RetryIn: max(retryAfter(err), time.Millisecond)}
	case refused && count > 1:
		// It may be too large, or hold one bad notification.
		l.batch = count / 2
		return notice.Outcome{}
	}

	// A refusal counts against the channel too: if it refuses everything, a
	// person has to hear of it.
	l.judge(permit, err)
	id, attempt := claim.Notifications[0].ID, claim.Attempts+1
	outcome := notice.Outcome{Count: count, Error: err.Error()}
	if !refused {
		outcome.RetryIn = max(l.retrier.Backoff(attempt), retryAfter(err))
	}
	if refused || attempt >= fewestAttempts && time.Since(claim.Since) >= l.cfg.RetryFor {
		outcome.Count, outcome.Dead = 1, true
		l.metrics.dead.WithLabelValues(l.name).Inc()
		l.log.Error("A notification is now a dead letter", "id", id, "attempts", attempt, "error", err)
		return outcome
	}
	l.log.Warn("A notification was not delivered, and will be retried", "id", id, "attempts", attempt, "error", err)
	return outcome
}

// judge records what a send showed of the channel's health.
func (l *lane) judge(permit *degrade.Permit, err error) {
	l.working = err == nil
	if errors.Is(err, errCredentialRefused) {
		l.cfg.Tracker.Report(l.subsystem, degrade.Down, err.Error())
	}
	permit.Done(err)
}

// idle lets a channel heal that has nothing left to be probed with.
func (l *lane) idle(ctx context.Context, permit *degrade.Permit) {
	switch {
	case l.working && l.cfg.Tracker.Health(l.subsystem).Level == degrade.Recovering:
		l.cfg.Tracker.Report(l.subsystem, degrade.Healthy, "everything that was waiting has been delivered")
	case !permit.IsProbe():
		l.idleSince = time.Time{}
	case l.idleSince.IsZero():
		l.idleSince = time.Now()
	case time.Since(l.idleSince) > 2*l.cfg.ProbeInterval: // Any retry would have come due.
		l.idleSince = time.Time{}
		if err := l.send(ctx, notice.Probe(l.subsystem)); ctx.Err() == nil {
			l.judge(permit, err)
		}
	}
}

// settle outlives ctx, or a message that has arrived would be sent again.
func (l *lane) settle(ctx context.Context, claim *notice.Claim, outcome notice.Outcome) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	return l.queue.Settle(ctx, claim, outcome)
}

// noteQueue logs the first error of an outage of the queue, and not each poll's.
func (l *lane) noteQueue(ctx context.Context, err error) {
	if err != nil && !l.queueDown && ctx.Err() == nil {
		l.log.Warn("The outbox cannot reach its queue", "error", l.cfg.Redactor.Error(err))
	}
	l.queueDown = err != nil
}
