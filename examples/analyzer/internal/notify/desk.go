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

// desk decides which changes of health this replica tells.
//
// Whoever tells bad news holds a cooldown on it, and renews that for as long as
// the news is true. Everyone else keeps asking for that cooldown, and gets it
// only once nobody stands behind the news. So bad news is held back while a
// peer has told it or the subsystem is flapping, and is never dropped.
type desk struct {
	cooldown pipeline.Cooldown
	quiet    time.Duration
	stories  map[string]*story // by subsystem
}

// story is what has happened to one subsystem, and what people know of it.
type story struct {
	now   notice.Change
	heard state  // the last word, whichever replica gave it
	blip  string // the reason of a failure since the last review

	told       bool // this replica gave the last word, under claim
	claim      cooldown.Claim
	quietUntil time.Time // until then, a cooldown on bad news is the last outage's
}

// state is what a notice is about. Its zero value is healthy.
type state struct {
	level  degrade.Level
	paused bool
}

func (s state) String() string { return s.level.String() + " " + strconv.FormatBool(s.paused) }

func (d *desk) hear(t degrade.Transition) {
	s := d.stories[t.Subsystem]
	if s == nil {
		s = &story{now: notice.Change{Subsystem: t.Subsystem}}
		d.stories[t.Subsystem] = s
	}
	switch t.To {
	case degrade.Recovering: // It is no news until it has lasted.
	case degrade.Healthy:
		s.now = notice.Change{Subsystem: t.Subsystem}
	default:
		s.now = notice.Change{Subsystem: t.Subsystem, Level: t.To, Reason: t.Reason, Paused: t.Paused}
		if !t.Paused {
			s.blip = t.Reason
		}
	}
}

// review returns what is to be told now, and whether to review again.
func (d *desk) review(ctx context.Context) (news []notice.Change, open bool) {
	for _, s := range d.stories {
		change, tell := s.now, false
		switch {
		case change.Level != degrade.Healthy:
			tell, open = d.badNews(ctx, s), true
		case s.heard != state{}:
			// This cooldown only keeps peers from saying the same. It ends before the
			// bad news can be told again.
			_, tell = d.claim(ctx, s, "over "+s.heard.String(), d.quiet/2)
			s.heard, s.told, s.quietUntil = state{}, false, time.Now().Add(d.quiet)
		case s.blip != "" && time.Now().After(s.quietUntil):
			change.Reason = s.blip
			_, tell = d.claim(ctx, s, "blip", d.quiet)
		}
		s.blip = ""
		if tell {
			news = append(news, change)
		}
	}
	return news, open
}

func (d *desk) badNews(ctx context.Context, s *story) (tell bool) {
	now := state{s.now.Level, s.now.Paused}
	if s.told && s.heard == now {
		_ = d.cooldown.Renew(ctx, s.claim, d.quiet, 0) // At worst a peer repeats the news.
		return false
	}
	claim, won := d.claim(ctx, s, now.String(), d.quiet)
	switch {
	case won:
		s.heard, s.told, s.claim = now, true, claim
	case !s.told && time.Now().After(s.quietUntil):
		s.heard = now
	}
	return won
}

// claim wins if the cooldowns cannot be reached: twice is better than never.
func (d *desk) claim(ctx context.Context, s *story, news string, ttl time.Duration) (_ cooldown.Claim, won bool) {
	decisions, err := d.cooldown.Claim(ctx, []pipeline.Request{{Fingerprint: cooldown.Key("health", s.now.Subsystem, news), TTL: ttl}})
	if err != nil {
		return cooldown.Claim{}, true
	}
	return decisions[0].Claim, decisions[0].Verdict == cooldown.Accepted
}
