package notify

import (
	"context"
	"strconv"
	"time"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/pipeline"
)

// desk decides which changes of health this replica tells. It cannot see what
// its peers have said, only the cooldowns that they hold.
//
// Whoever tells bad news holds a cooldown on it, and renews that until anything
// changes. Everyone else keeps asking for that cooldown, and gets it only once
// nobody stands behind the news. So bad news is held back while a peer has told
// it or the subsystem is flapping, and is never dropped.
//
// Whoever tells a recovery holds a short cooldown, and releases it at the next
// failure, so that it never silences the next recovery.
type desk struct {
	cooldown        pipeline.Cooldown
	interval, quiet time.Duration
	stories         map[string]*story // by subsystem
}

// story is what has happened to one subsystem, and what people know of it.
type story struct {
	now     notice.Change
	failed  bool   // since the last review
	failure string // the reason of that, unless it was a pause

	alarmed    bool           // people have had bad news, from whichever replica
	told       bool           // this replica has told what is true now
	bad, good  cooldown.Claim // on this replica's last bad news and last recovery
	quietUntil time.Time      // until then, a cooldown on bad news is the last outage's
}

func (d *desk) hear(t degrade.Transition) {
	s := d.stories[t.Subsystem]
	if s == nil {
		s = &story{now: notice.Change{Subsystem: t.Subsystem}}
		d.stories[t.Subsystem] = s
	}
	if t.To == degrade.Recovering { // It is no news until it has lasted.
		return
	}
	s.told = s.told && t.To == s.now.Level && t.Paused == s.now.Paused
	s.now = notice.Change{Subsystem: t.Subsystem, Level: t.To, Paused: t.Paused}
	if t.To != degrade.Healthy {
		s.now.Reason, s.failed = t.Reason, true
		if !t.Paused {
			s.failure = t.Reason
		}
	}
}

// review returns what is to be told now, and whether to review again.
func (d *desk) review(ctx context.Context) (news []notice.Change, open bool) {
	for _, s := range d.stories {
		if s.failed && s.good != (cooldown.Claim{}) {
			_ = d.cooldown.Release(ctx, s.good) // It soon expires anyway.
			s.good = cooldown.Claim{}
		}
		change, tell := s.now, false
		switch {
		case change.Level != degrade.Healthy:
			tell, open = d.badNews(ctx, s), true
		case s.alarmed:
			s.good, tell = d.claim(ctx, s, "recovered", 3*d.interval)
			s.alarmed, s.quietUntil = false, time.Now().Add(d.quiet)
		case s.failure != "" && time.Now().After(s.quietUntil):
			change.Reason = s.failure
			_, tell = d.claim(ctx, s, "failed and recovered", d.quiet)
		}
		s.failed, s.failure = false, ""
		if tell {
			news = append(news, change)
		}
	}
	return news, open
}

func (d *desk) badNews(ctx context.Context, s *story) (tell bool) {
	if s.told {
		_ = d.cooldown.Renew(ctx, s.bad, d.quiet, 0) // At worst a peer repeats the news.
		return false
	}
	s.bad, s.told = d.claim(ctx, s, s.now.Level.String()+" "+strconv.FormatBool(s.now.Paused), d.quiet)
	s.alarmed = s.alarmed || s.told || time.Now().After(s.quietUntil)
	return s.told
}

// claim wins if the cooldowns cannot be reached: twice is better than never.
func (d *desk) claim(ctx context.Context, s *story, news string, ttl time.Duration) (_ cooldown.Claim, won bool) {
	decisions, err := d.cooldown.Claim(ctx, []pipeline.Request{{Fingerprint: cooldown.Key("health", s.now.Subsystem, news), TTL: ttl}})
	if err != nil {
		return cooldown.Claim{}, true
	}
	return decisions[0].Claim, decisions[0].Verdict == cooldown.Accepted
}
