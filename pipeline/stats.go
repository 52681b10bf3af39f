package pipeline

import "sync/atomic"

// Stats counts what a Runner has done since it was made.
type Stats struct {
	// Each job given to Admit counts in one of these.
	Accepted, FingerprintCooling, GroupCooling uint64
	// CooldownErrors counts the failed calls of the Cooldown.
	CooldownErrors uint64

	// Each Process counts in one of these.
	Succeeded, PrepareFailed, CallFailed, Refused, Interrupted uint64
	// PublishFailed counts the results that have a PublishErr.
	PublishFailed uint64
	// Rescheduled counts the failures and refusals whose job is to run again.
	Rescheduled uint64
	// Digested counts the results that went to a digest.
	Digested uint64
	// CallbackPanics counts the panics of Urgent, OnResult and the classifier,
	// which have no other way to be seen.
	CallbackPanics uint64
}

type counts struct {
	accepted, fingerprintCooling, groupCooling, cooldownErrors atomic.Uint64
	succeeded, prepareFailed, callFailed, refused, interrupted atomic.Uint64
	publishFailed, rescheduled, digested, callbackPanics       atomic.Uint64
}

// Stats returns a snapshot.
func (r *Runner[J, R]) Stats() Stats {
	if r == nil {
		return Stats{}
	}
	c := &r.counts
	return Stats{
		Accepted:           c.accepted.Load(),
		FingerprintCooling: c.fingerprintCooling.Load(),
		GroupCooling:       c.groupCooling.Load(),
		CooldownErrors:     c.cooldownErrors.Load(),
		Succeeded:          c.succeeded.Load(),
		PrepareFailed:      c.prepareFailed.Load(),
		CallFailed:         c.callFailed.Load(),
		Refused:            c.refused.Load(),
		Interrupted:        c.interrupted.Load(),
		PublishFailed:      c.publishFailed.Load(),
		Rescheduled:        c.rescheduled.Load(),
		Digested:           c.digested.Load(),
		CallbackPanics:     c.callbackPanics.Load(),
	}
}

// count counts the result of one Process.
func (r *Runner[J, R]) count(result *Result[J, R]) {
	c := &r.counts
	switch {
	case result.Outcome == Succeeded:
		c.succeeded.Add(1)
	case result.Outcome == Refused:
		c.refused.Add(1)
	case result.Outcome == Interrupted:
		c.interrupted.Add(1)
	case result.Phase == PhasePrepare:
		c.prepareFailed.Add(1)
	default:
		c.callFailed.Add(1)
	}
	if result.Next != nil && result.Outcome != Interrupted {
		c.rescheduled.Add(1)
	}
	if result.Digested {
		c.digested.Add(1)
	}
	if result.PublishErr != nil {
		c.publishFailed.Add(1)
	}
}
