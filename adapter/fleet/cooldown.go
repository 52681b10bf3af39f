package fleet

import (
	"context"
	_ "embed" // for the script
	"fmt"
	"slices"
	"time"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/pipeline"
)

// batchSize is the number of requests or changes in one script, during which
// Redis serves nobody else.
const batchSize = 1024

//go:embed lua/claim.lua
var claimSource string

var claimScript = newScript(claimSource)

// Cooldown returns a store whose claims hold for every replica that uses the
// same name. Up to 1,024 requests take one round trip.
//
// local remembers the claims that this replica was granted, and decides while
// Redis cannot; nil means a Manager with the default Config. So the store never
// returns an error. It ignores its callers' contexts and waits up to Timeout,
// since giving up sooner would let a duplicate through.
func (f *Fleet) Cooldown(name string, local *cooldown.Manager) pipeline.Cooldown {
	if local == nil {
		local, _ = cooldown.New(cooldown.Config{}) // The zero Config is valid.
	}
	if f == nil {
		return pipeline.Local(local)
	}
	return &store{
		fleet: f, local: local, fallback: pipeline.Local(local),
		fingerprints: f.key("cooldown", name, "f", ""),
		groups:       f.key("cooldown", name, "g", ""),
		markers:      f.key("cooldown", name, "m", ""),
	}
}

type store struct {
	fleet    *Fleet
	local    *cooldown.Manager
	fallback pipeline.Cooldown // on local

	fingerprints, groups, markers string // prefixes of keys
}

// valueOf is the record of a claimed key: the format version and the owner.
func valueOf(claim cooldown.Claim) string { return "1:" + claim.Owner() }

func (s *store) Claim(ctx context.Context, requests []pipeline.Request) ([]pipeline.Decision, error) {
	decisions := make([]pipeline.Decision, 0, len(requests))
	for batch := range slices.Chunk(requests, batchSize) {
		decided, ok := s.claimShared(batch)
		if !ok {
			decided = s.claimLocal(ctx, batch)
		}
		decisions = append(decisions, decided...)
	}
	return decisions, nil
}

func (s *store) claimShared(requests []pipeline.Request) (decisions []pipeline.Decision, ok bool) {
	link := s.fleet.link
	if !link.up() {
		return nil, false
	}
	decisions, keys, args := s.encode(requests)
	if len(keys) == 0 {
		return decisions, true
	}
	args[0] = link.clock(time.Now().Add(link.timeout))

	answers, err := link.run(claimScript, keys, args...).Text()
	if err == nil && len(answers) != len(requests) {
		err = fmt.Errorf("fleet: Redis answered %d of %d claims", len(answers), len(requests))
	}
	if err != nil {
		link.fail(err)
		for _, d := range decisions { // Redis may have granted it before the answer was lost.
			s.fleet.postpone(change{store: s, kind: release, claim: d.Claim})
		}
		return nil, false
	}
	for i, r := range requests {
		d, answer := &decisions[i], answers[i]-'0'
		d.Verdict, d.Marked = cooldown.Verdict(answer&3), answer&4 != 0
		if d.Verdict == cooldown.Accepted {
			s.local.Install(d.Claim, r.TTL, r.GroupTTL)
		} else {
			d.Claim = cooldown.Claim{}
		}
	}
	s.fleet.claims.Add(uint64(len(requests)))
	return decisions, true
}

// encode makes each request's claim, and the script's arguments but the first.
func (s *store) encode(requests []pipeline.Request) (decisions []pipeline.Decision, keys []string, args []any) {
	decisions = make([]pipeline.Decision, len(requests))
	keys, args = make([]string, 0, 3*len(requests)), make([]any, 1, 1+2*len(requests))
	ask := func(prefix, key string, ttl time.Duration) (string, int64) {
		if key == "" || ttl <= 0 {
			return "", 0
		}
		keys = append(keys, prefix+key)
		return key, millis(ttl)
	}
	var last [3]int64
	var ttls any // The requests of a batch mostly share this text.
	for i, r := range requests {
		fingerprint, ttl := ask(s.fingerprints, r.Fingerprint, r.TTL)
		group, groupTTL := ask(s.groups, r.Group, r.GroupTTL)
		_, markerTTL := ask(s.markers, r.Fingerprint, r.MarkerTTL)
		if these := [3]int64{ttl, groupTTL, markerTTL}; ttls == nil || these != last {
			last, ttls = these, fmt.Sprint(ttl, groupTTL, markerTTL)
		}
		if fingerprint != "" || group != "" {
			decisions[i].Claim = s.local.NewClaim(fingerprint, group)
			args = append(args, valueOf(decisions[i].Claim), ttls)
		} else { // At most a marker, which needs an owner too.
			args = append(args, valueOf(s.local.NewClaim(r.Fingerprint, "")), ttls)
		}
	}
	return decisions, keys, args
}

func (s *store) claimLocal(ctx context.Context, requests []pipeline.Request) []pipeline.Decision {
	decisions, _ := s.fallback.Claim(ctx, requests) // Local never fails.
	now := time.Now()
	for i, r := range requests {
		s.fleet.postpone(change{s, restore, decisions[i].Claim, now, r.TTL, r.GroupTTL})
	}
	s.fleet.localClaims.Add(uint64(len(requests)))
	return decisions
}

func (s *store) Renew(_ context.Context, claim cooldown.Claim, ttl, groupTTL time.Duration) error {
	s.local.Renew(claim, ttl, groupTTL)
	s.fleet.apply(change{s, renew, claim, time.Now(), ttl, groupTTL})
	return nil
}

func (s *store) Release(_ context.Context, claim cooldown.Claim) error {
	s.local.Release(claim)
	s.fleet.apply(change{store: s, kind: release, claim: claim})
	return nil
}
