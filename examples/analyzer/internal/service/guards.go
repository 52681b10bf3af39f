package service

import (
	"errors"
	"time"

	"github.com/breakwater/breakwater/adapter/fleet"
	"github.com/breakwater/breakwater/adapter/metrics"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
	"github.com/breakwater/breakwater/storm"
)

const (
	stormWindow = 5 * time.Minute
	// maxCooldowns bounds memory. Past it, the database still keeps incidents together.
	maxCooldowns = 1 << 17
)

// guards are the library's protections. Each is nil if it is off.
type guards struct {
	cooldowns *cooldown.Manager
	storm     *storm.Detector
	breaker   *breaker.Breaker
	fleet     *fleet.Fleet
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func (p *parts) newGuards() (g guards, err error) {
	if g.cooldowns, err = cooldown.New(cooldown.Config{MaxKeys: maxCooldowns}); err != nil {
		return g, err
	}
	if g.storm, err = storm.New(storm.Config{Threshold: p.cfg.StormModeThreshold, Window: stormWindow}); err != nil {
		return g, err
	}
	g.breaker, err = breaker.New(breaker.Config{
		Threshold: p.cfg.CircuitBreakerThreshold,
		OpenFor:   seconds(p.cfg.CircuitBreakerOpenSeconds),
		MaxProbe:  p.cfg.MaxProbe(),
		OnChange: func(t breaker.Transition) {
			p.log.Warn("the breaker changed", "from", t.From, "to", t.To, "error", t.Err)
		},
	})
	if err != nil {
		return g, err
	}
	p.registry.MustRegister(metrics.Cooldown("alerts", g.cooldowns), metrics.Storm("alerts", g.storm), metrics.Breaker("llm", g.breaker))

	client, err := p.openRedis()
	if err != nil {
		return g, err
	}
	if g.fleet, err = fleet.New(fleet.Config{Client: client, Prefix: "analyzer", Tracker: p.tracker}); err != nil {
		return g, err
	}
	p.onClose(g.fleet.Stop)
	// One replica's trouble with these says nothing about another's.
	local := func(subsystem string) bool { return subsystem == triage.Database || subsystem == triage.Workers }
	return g, errors.Join(g.fleet.ShareStorm("alerts", g.storm), g.fleet.ShareBreaker("llm", g.breaker), g.fleet.ShareHealth(local))
}
