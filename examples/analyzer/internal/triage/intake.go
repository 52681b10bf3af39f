package triage

import (
	"context"
	"errors"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// ErrBacklog refuses new alerts while too many incidents wait for an analysis.
var ErrBacklog = errors.New("triage: the backlog is over MAX_PENDING; send the alerts again later")

// Receipt says what became of the alerts in one request.
type Receipt struct {
	New      int `json:"new"`
	Repeats  int `json:"repeats"`
	Resolved int `json:"resolved"`
	Ignored  int `json:"ignored"`
}

// arrival is an alert, ready for the database.
type arrival struct {
	store.Episode
	alert        *alert.Alert
	group, scope string
	request      *request
}

type request struct {
	firing, resolved []*arrival
	receipt          Receipt
	refused          bool
}

// Receive takes the alerts of one request, which it uses up. Once it
// has returned nil, each firing one is sure to be named in a notification.
func (t *Triage) Receive(ctx context.Context, alerts []alert.Alert) (Receipt, error) {
	r := &request{}
	for n := range alerts {
		if err := t.sort(r, &alerts[n]); err != nil {
			return Receipt{}, err
		}
	}
	if len(r.firing)+len(r.resolved) > 0 {
		if err := t.commit(ctx, r); err != nil {
			return Receipt{}, err
		}
	}
	if r.refused {
		return Receipt{}, ErrBacklog
	}
	t.metrics.received(r.receipt)
	return r.receipt, nil
}

// sort does for one alert all the work that needs no database.
func (t *Triage) sort(r *request, a *alert.Alert) (err error) {
	if a.Ignored {
		r.receipt.Ignored++
		return nil
	}
	t.cfg.Redactor.Alert(a)
	next := &arrival{alert: a, group: t.groupOf(a), request: r, Episode: store.Episode{
		StartsAt: a.StartsAt, Key: a.Key(), Fingerprint: a.Fingerprint, ProblemID: a.ProblemID, Subject: a.Subject(),
	}}
	if a.Resolved {
		r.receipt.Resolved++
		r.resolved = append(r.resolved, next)
		return nil
	}
	next.scope = a.Scope()
	next.Payload, err = store.Encode(a)
	a.Labels, a.Annotations = nil, nil // A large request is not held twice over.
	r.firing = append(r.firing, next)
	return err
}

// groupOf makes each alert a group of its own while grouping is off.
func (t *Triage) groupOf(a *alert.Alert) string {
	if t.cfg.GroupCooldown == 0 {
		return a.Key()
	}
	return a.Group()
}

// batch is the requests that are admitted together. It is open to more until
// the database turns to it.
type batch struct {
	requests []*request
	done     chan struct{}
	err      error
}

// commit adds r to the open batch and waits for its fate. The request that
// opens a batch writes it, on behalf of all.
func (t *Triage) commit(ctx context.Context, r *request) error {
	t.mu.Lock()
	b := t.open
	if b == nil {
		b = &batch{done: make(chan struct{})}
		t.open = b
	}
	b.requests = append(b.requests, r)
	opener := len(b.requests) == 1
	t.mu.Unlock()

	if opener {
		b.err = t.write(context.WithoutCancel(ctx), b)
		close(b.done)
	}
	<-b.done
	return b.err
}

// intakeWait is how long a batch waits for its turn at a busy database.
const intakeWait = 10 * time.Second

func (t *Triage) write(ctx context.Context, b *batch) error {
	seal := func() []*request {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.open == b {
			t.open = nil
		}
		return b.requests
	}
	defer seal()

	turn, cancel := context.WithTimeout(ctx, intakeWait)
	defer cancel()
	adm := admission{Triage: t, ctx: ctx}
	err := t.cfg.Store.Write(turn, func(tx *store.Tx) error {
		adm.tx = tx
		return adm.run(seal())
	})
	if err != nil {
		// The sender will try again, and must not be taken for a duplicate.
		for _, ticket := range adm.claimed {
			_ = t.runner.Release(ctx, ticket) // Placement sees through a claim that has no incident.
		}
		return err
	}
	t.backlog.Add(int64(len(adm.jobs)))
	if len(adm.jobs) > 0 {
		t.jobsDue.ring()
	}
	if adm.digestDue {
		t.digestsDue.ring()
	}
	return nil
}
