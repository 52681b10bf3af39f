package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/aggregator"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/internal/fault"
	"github.com/breakwater/breakwater/storm"
)

// Config describes a Runner of jobs J with results R. Only Call is required.
// The functions may be called concurrently, and never under a lock.
type Config[J, R any] struct {
	// Cooldown suppresses duplicates. It needs Keys, and TTL or GroupTTL.
	Cooldown Cooldown
	// TTL and GroupTTL are how long an accepted job's fingerprint and group
	// cool. Zero skips that key.
	TTL, GroupTTL time.Duration
	// Storm counts each new fingerprint. Without a Cooldown, every job is new.
	Storm *storm.Detector
	// Breaker guards Call.
	Breaker *breaker.Breaker
	// StormDigest takes the outcomes of calls made in a storm, and BreakerDigest
	// takes refusals, in place of Publish. The caller stops them, after the Pool.
	StormDigest, BreakerDigest *aggregator.Aggregator[Result[J, R]]

	// MaxAttempts is how often a job whose Prepare or Call fails is tried in all.
	// The default is 1.
	MaxAttempts int
	// PublishAttempts is how often Publish is tried for one result. Process waits
	// between these attempts and does not repeat Call. The default is 1.
	PublishAttempts int
	// RetryDelay is the wait after a first failure, before jitter. It doubles up
	// to MaxRetryDelay. The defaults are 1s and 1m, moved if need be so that they
	// agree with the one that is set.
	RetryDelay, MaxRetryDelay time.Duration
	// ReplayFor is how long after Admit a refused job may still be run. Zero
	// means that it is not run again.
	ReplayFor time.Duration
	// These are the deadlines of the phases' contexts. The defaults are 30s, 5m
	// and 30s.
	PrepareTimeout, CallTimeout, PublishTimeout time.Duration

	// Keys names a job and the group that it belongs to. An empty key never
	// suppresses.
	Keys func(J) (fingerprint, group string)
	// Urgent jobs bypass the digests, and a Pool runs them first. Process asks
	// only when it has a result for a digest.
	Urgent func(J) bool
	// Prepare gathers what Call needs. Each attempt starts from the ticket's job.
	Prepare func(context.Context, J) (J, error)
	// Call does the costly work.
	Call func(context.Context, J, Mode) (R, error)
	// Publish tells people about a result that no digest took.
	Publish func(context.Context, Result[J, R]) error
	// OnResult is called once for each Process, and for each job that a Pool
	// leaves over.
	OnResult func(Result[J, R])
}

func (c *Config[J, R]) validate() error {
	switch {
	case c.Call == nil:
		return errors.New("the function Call is required")
	case c.Cooldown != nil && c.Keys == nil:
		return errors.New("Cooldown needs Keys")
	case c.Cooldown != nil && c.TTL == 0 && c.GroupTTL == 0:
		return errors.New("Cooldown needs a TTL or a GroupTTL")
	case c.MaxRetryDelay > 0 && c.MaxRetryDelay < c.RetryDelay:
		return fmt.Errorf("MaxRetryDelay is %v; want at least RetryDelay, %v", c.MaxRetryDelay, c.RetryDelay)
	}
	return cmp.Or(
		fault.NotNegative("TTL", c.TTL),
		fault.NotNegative("GroupTTL", c.GroupTTL),
		fault.NotNegative("MaxAttempts", c.MaxAttempts),
		fault.NotNegative("PublishAttempts", c.PublishAttempts),
		fault.NotNegative("RetryDelay", c.RetryDelay),
		fault.NotNegative("MaxRetryDelay", c.MaxRetryDelay),
		fault.NotNegative("ReplayFor", c.ReplayFor),
		fault.NotNegative("PrepareTimeout", c.PrepareTimeout),
		fault.NotNegative("CallTimeout", c.CallTimeout),
		fault.NotNegative("PublishTimeout", c.PublishTimeout),
	)
}

func (c *Config[J, R]) setDefaults() {
	c.MaxAttempts = cmp.Or(c.MaxAttempts, 1)
	c.PublishAttempts = cmp.Or(c.PublishAttempts, 1)
	c.MaxRetryDelay = cmp.Or(c.MaxRetryDelay, max(time.Minute, c.RetryDelay))
	c.RetryDelay = cmp.Or(c.RetryDelay, min(time.Second, c.MaxRetryDelay))
	c.PrepareTimeout = cmp.Or(c.PrepareTimeout, 30*time.Second)
	c.CallTimeout = cmp.Or(c.CallTimeout, 5*time.Minute)
	c.PublishTimeout = cmp.Or(c.PublishTimeout, 30*time.Second)
}
