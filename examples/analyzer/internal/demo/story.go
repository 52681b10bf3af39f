package demo

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A scene does something, and ends when its effect has been seen.
type scene struct {
	narration string
	act       func(context.Context) error
	over      func() bool
}

func (s *stage) play(ctx context.Context) error {
	crashing := rule{"KubePodCrashLooping", "warning", "Pod is crash looping."}.pods("shop", "checkout", 12)
	var storm, duringOutage []alert
	for _, team := range []string{"search", "billing", "catalog", "mail", "media", "reports", "auth", "gateway"} {
		storm = append(storm, rule{"KubePodNotReady", "warning", "Pod has not been ready for 15 minutes."}.pods(team, team+"-api", 40)...)
		duringOutage = append(duringOutage, rule{"HighErrorRate", "warning", "More than 5% of requests fail."}.pods(team, team+"-api", 3)...)
	}
	storm = append(storm, rule{"EtcdNoLeader", "critical", "The etcd cluster has no leader."}.pods("kube-system", "etcd", 1)...)

	post := func(alerts []alert) func(context.Context) error {
		return func(ctx context.Context) error { return s.sender.post(ctx, alerts, "firing") }
	}
	told := func() bool { return s.people.unheard(s.sender.accepted) == 0 }
	for n, scene := range []scene{
		{"Twelve pods of one deployment crash. They are one incident, and cost one analysis.", post(crashing), told},
		{"Alertmanager sends them five more times. Repeats cost nothing.", post(slices.Repeat(crashing, 5)), told},
		{"A rack fails, and 321 alerts make a storm. The critical goes at once, and the rest in one digest.", post(storm), told},
		{"The model goes down as more alerts come. The breaker opens, and the rules stand in.", func(ctx context.Context) error {
			s.model.Fail(http.StatusServiceUnavailable)
			return post(duringOutage)(ctx)
		}, func() bool { return told() && s.service.BreakerOpen() && s.people.count(ofKind("health")) > 0 }},
		{"The model comes back. Probes notice, the breaker closes, and what still fires is analysed again.", func(context.Context) error {
			s.model.Heal()
			return nil
		}, func() bool {
			return s.people.lastToldBy("rules") == 0 && !s.service.BreakerOpen() && s.service.Healthy()
		}},
		{"The first twelve pods recover.", func(ctx context.Context) error {
			return s.sender.post(ctx, crashing, "resolved")
		}, func() bool { return s.people.count(ofKind("resolved")) > 0 }},
	} {
		fmt.Fprintf(s.out, "\n%d. %s\n", n+1, scene.narration)
		if err := s.perform(ctx, scene); err != nil {
			return fmt.Errorf("step %d of the demo: %w", n+1, err)
		}
	}
	return nil
}

func (s *stage) perform(ctx context.Context, scene scene) error {
	calls := s.model.Stats().Calls
	if err := scene.act(ctx); err != nil {
		return err
	}
	for over := false; !over; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(300 * time.Millisecond):
		}
		over = scene.over()
		for _, m := range s.people.news() {
			fmt.Fprintf(s.out, "   > %s%s\n", m.Title, m.byline())
			// The first is shown whole.
			if m.Kind == "analysis" && s.people.count(ofKind("analysis")) == 1 {
				fmt.Fprintf(s.out, "   |   %s\n", strings.ReplaceAll(m.Body, "\n", "\n   |   "))
			}
		}
	}
	fmt.Fprintf(s.out, "   model calls: %d; storm: %t; breaker open: %t\n", s.model.Stats().Calls-calls, s.service.Storming(), s.service.BreakerOpen())
	return nil
}
