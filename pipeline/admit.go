package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/internal/backoff"
	"github.com/breakwater/breakwater/internal/fault"
)

// storeTimeout bounds a release or a renewal, which outlives its caller's
// context: a claim left behind would suppress the sender's retry.
const storeTimeout = 5 * time.Second

// Admit claims the job's cooldowns and, if its fingerprint is new, records it in
// the storm detector, even when its group is cooling. If the Cooldown fails, the
// job is accepted and the failure counted.
//
// The ticket of a suppressed job holds no claim, and Process runs it like any
// other.
func (r *Runner[J, R]) Admit(ctx context.Context, job J) (Ticket[J], cooldown.Verdict) {
	if r == nil {
		return Ticket[J]{Job: job}, cooldown.Accepted
	}
	request, decision := r.request(job), Decision{Verdict: cooldown.Accepted}
	if r.local != nil {
		decision = r.local.decide(&request)
	} else if r.config.Cooldown != nil {
		decision = r.claim(ctx, []Request{request})[0]
	}
	r.record(&request, &decision)
	return Ticket[J]{Job: job, claim: decision.Claim, admitted: r.now()}, decision.Verdict
}

// AdmitAll is Admit for each job in order, with one call of the Cooldown.
func (r *Runner[J, R]) AdmitAll(ctx context.Context, jobs []J) ([]Ticket[J], []cooldown.Verdict) {
	tickets, verdicts := make([]Ticket[J], len(jobs)), make([]cooldown.Verdict, len(jobs))
	for i := range jobs {
		tickets[i].Job, verdicts[i] = jobs[i], cooldown.Accepted
	}
	if r == nil || len(jobs) == 0 {
		return tickets, verdicts
	}
	// Every key is known before the first claim, so a panic in Keys strands none.
	requests := make([]Request, len(jobs))
	for i := range jobs {
		requests[i] = r.request(jobs[i])
	}
	now := r.now()
	for i, decision := range r.claim(ctx, requests) {
		r.record(&requests[i], &decision)
		tickets[i].claim, tickets[i].admitted, verdicts[i] = decision.Claim, now, decision.Verdict
	}
	return tickets, verdicts
}

// Release gives up the claim of a job that could not be queued, so that the
// sender's retry is not taken for a duplicate. It does so even if ctx has ended.
func (r *Runner[J, R]) Release(ctx context.Context, t Ticket[J]) error {
	if r == nil {
		return errNilRunner
	}
	return r.update(ctx, t.claim, func(ctx context.Context) error {
		return r.config.Cooldown.Release(ctx, t.claim)
	})
}

// renew keeps a claim for the wait and a whole TTL after it.
func (r *Runner[J, R]) renew(ctx context.Context, claim cooldown.Claim, wait time.Duration) error {
	after := func(ttl time.Duration) time.Duration {
		if ttl == 0 {
			return 0
		}
		return backoff.Add(wait, ttl)
	}
	return r.update(ctx, claim, func(ctx context.Context) error {
		return r.config.Cooldown.Renew(ctx, claim, after(r.config.TTL), after(r.config.GroupTTL))
	})
}

func (r *Runner[J, R]) update(ctx context.Context, claim cooldown.Claim, change func(context.Context) error) error {
	if r.config.Cooldown == nil || claim == (cooldown.Claim{}) {
		return nil
	}
	if r.local != nil {
		return change(ctx)
	}
	if err := within(context.WithoutCancel(ctx), storeTimeout, change); err != nil {
		r.counts.cooldownErrors.Add(1)
		return fmt.Errorf("pipeline: cooldown store: %w", err)
	}
	return nil
}

// now is the time of admission. Only ReplayFor needs it.
func (r *Runner[J, R]) now() time.Time {
	if r.config.ReplayFor == 0 {
		return time.Time{}
	}
	return time.Now()
}

func (r *Runner[J, R]) request(job J) Request {
	if r.config.Cooldown == nil {
		return Request{}
	}
	fingerprint, group := r.config.Keys(job)
	return Request{fingerprint, group, r.config.TTL, r.config.GroupTTL, r.markerTTL}
}

// claim decides every request. With no answer from a store, each job is new.
func (r *Runner[J, R]) claim(ctx context.Context, requests []Request) (decisions []Decision) {
	if r.config.Cooldown != nil {
		err := fault.Catch(func() (err error) {
			decisions, err = r.config.Cooldown.Claim(ctx, requests)
			return err
		})
		if err == nil && len(decisions) == len(requests) {
			return decisions
		}
		r.counts.cooldownErrors.Add(1)
	}
	decisions = make([]Decision, len(requests))
	for i := range decisions {
		decisions[i] = Decision{Verdict: cooldown.Accepted, Marked: true}
	}
	return decisions
}

func (r *Runner[J, R]) record(request *Request, decision *Decision) {
	switch decision.Verdict {
	case cooldown.Accepted:
		r.counts.accepted.Add(1)
	case cooldown.FingerprintCooling:
		r.counts.fingerprintCooling.Add(1)
	case cooldown.GroupCooling:
		r.counts.groupCooling.Add(1)
	}
	// No marker can remember a job without a fingerprint: it is new if it runs.
	if decision.Marked || request.Fingerprint == "" && decision.Verdict == cooldown.Accepted {
		r.config.Storm.Record()
	}
}
