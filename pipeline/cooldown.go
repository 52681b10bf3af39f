package pipeline

import (
	"context"
	"time"

	"github.com/breakwater/breakwater/cooldown"
)

// Cooldown is a store of cooldowns with the guarantees of [cooldown.Manager].
// [Local] keeps them in this process, and adapter/fleet in Redis.
type Cooldown interface {
	// Claim decides the requests in order, as if one by one, and returns a
	// decision for each. If it fails, the Runner accepts every job.
	Claim(ctx context.Context, requests []Request) ([]Decision, error)
	// Renew extends the keys that the claim still owns.
	Renew(ctx context.Context, claim cooldown.Claim, ttl, groupTTL time.Duration) error
	// Release frees the keys that the claim still owns.
	Release(ctx context.Context, claim cooldown.Claim) error
}

// Request asks a Cooldown for both keys or neither. An empty key or a TTL of
// zero skips that key.
type Request struct {
	Fingerprint, Group string
	TTL, GroupTTL      time.Duration
	// MarkerTTL, if positive, asks for a marker that remembers the fingerprint
	// for that long. It is set unless the fingerprint is cooling or already
	// marked. It suppresses nothing, and outlives a release.
	MarkerTTL time.Duration
}

// Decision answers a Request.
type Decision struct {
	Verdict cooldown.Verdict
	// Claim is zero unless the request was accepted.
	Claim cooldown.Claim
	// Marked reports that this request set the marker.
	Marked bool
}

// Local returns a Cooldown that keeps its claims in m, and never fails. A nil m
// accepts everything. It also holds up to m's MaxKeys markers; past that, a
// fingerprint counts towards a storm each time it comes.
func Local(m *cooldown.Manager) Cooldown {
	markers, _ := cooldown.New(cooldown.Config{MaxKeys: m.Stats().MaxKeys}) // That was valid for m.
	return &local{claims: m, markers: markers}
}

// local keeps markers apart, so that they neither use up the caller's MaxKeys
// nor show in its counts.
type local struct{ claims, markers *cooldown.Manager }

func (l *local) decide(r *Request) (d Decision) {
	d.Claim, d.Verdict = l.claims.CheckAndSetWithGroup(r.Fingerprint, r.TTL, r.Group, r.GroupTTL)
	if r.MarkerTTL > 0 && r.Fingerprint != "" && d.Verdict != cooldown.FingerprintCooling {
		d.Marked = l.markers.CheckAndSet(r.Fingerprint, r.MarkerTTL)
	}
	return d
}

func (l *local) Claim(_ context.Context, requests []Request) ([]Decision, error) {
	decisions := make([]Decision, len(requests))
	for i := range requests {
		decisions[i] = l.decide(&requests[i])
	}
	return decisions, nil
}

func (l *local) Renew(_ context.Context, claim cooldown.Claim, ttl, groupTTL time.Duration) error {
	l.claims.Renew(claim, ttl, groupTTL)
	return nil
}

func (l *local) Release(_ context.Context, claim cooldown.Claim) error {
	l.claims.Release(claim)
	return nil
}
