package triage

import (
	"context"
	"time"

	"github.com/breakwater/breakwater/cooldown"
)

// Restore rebuilds from the database the cooldowns and the storm count that the
// last process held, where window is the storm detector's.
func (t *Triage) Restore(ctx context.Context, cooldowns *cooldown.Manager, window time.Duration) error {
	now := time.Now()
	openings, err := t.cfg.Store.Openings(ctx, now.Add(-max(t.cfg.Cooldown, t.cfg.GroupCooldown)))
	if err != nil {
		return err
	}
	for _, o := range openings {
		age := now.Sub(o.At)
		cooldowns.CheckAndSet(o.Key, max(t.cfg.Cooldown-age, 0))
		cooldowns.CheckAndSetGroup(o.Group, max(t.cfg.GroupCooldown-age, 0))
	}
	arrivals, err := t.cfg.Store.Arrivals(ctx, now.Add(-window))
	for _, a := range arrivals {
		t.cfg.Storm.Restore(a.Count, max(now.Sub(a.At), 0))
	}
	return err
}
