package pipeline

import (
	"errors"
	"sync/atomic"
	"time"
)

var errNilRunner = errors.New("pipeline: the Runner is nil")

// Runner admits and processes jobs. It is safe for concurrent use, starts no
// goroutine and needs no Close. A nil *Runner admits every job and fails it.
type Runner[J, R any] struct {
	config    Config[J, R]
	local     *local // config.Cooldown, if it is ours: asking it needs no slices
	markerTTL time.Duration
	counts    counts
}

// New returns a Runner, or an error that names the field that is wrong.
func New[J, R any](config Config[J, R]) (*Runner[J, R], error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	config.setDefaults()
	r := &Runner[J, R]{config: config}
	r.local, _ = config.Cooldown.(*local)
	if config.Storm != nil {
		// A resent job must not count twice in one window, nor while it is suppressed.
		r.markerTTL = max(config.Storm.Window(), config.TTL, config.GroupTTL)
	}
	return r, nil
}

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
