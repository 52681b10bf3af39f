package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/llm"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// overview is the front page. What this process knows by itself is shown even
// while the database is not answering.
type overview struct {
	Tiles []tile
	Span  span

	// Problem says why the rest is missing.
	Problem  string
	Tally    store.Tally
	Pending  int
	Activity []store.Activity
	Latest   []summary
}

// tile answers one question at a glance.
type tile struct {
	Title, Word, Detail string
	Tone                tone
	At                  time.Time // ends Detail, if set
	Used, Limit         int64     // a meter, if Limit is set
}

const latestIncidents = 8

func (d *Dashboard) overview(r *http.Request) (any, error) {
	shown, err := parseSpan(r.FormValue("span"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), glanceTimeout)
	defer cancel()
	o := &overview{Span: shown}
	spent, err := o.read(ctx, d.cfg.Store)
	budget := budgetTile(spent, d.cfg.DailyBudget)
	if err != nil {
		o.Problem = d.explain(ctx, err).Text
		budget = tile{Title: budget.Title, Word: "Unknown", Tone: toneIdle, Detail: "It is kept in the database"}
	}
	o.Tiles = []tile{d.healthTile(), d.stormTile(), d.breakerTile(), budget}
	return o, nil
}

// read fills in what the database holds, and returns the tokens spent today.
func (o *overview) read(ctx context.Context, s *store.Store) (spent int64, err error) {
	now := time.Now()
	if o.Tally, err = s.Tally(ctx); err != nil {
		return 0, err
	}
	if o.Activity, err = s.Activity(ctx, now, o.Span.period, o.Span.bars); err != nil {
		return 0, err
	}
	backlog, err := s.Backlog(ctx)
	if err != nil {
		return 0, err
	}
	latest, err := s.Browse(ctx, store.Filter{Firing: o.Tally.Firing > 0, Limit: pageSize})
	if err != nil {
		return 0, err
	}
	if o.Tally.Firing > 0 {
		slices.SortStableFunc(latest.Incidents, func(a, b store.Summary) int {
			return cmp.Or(b.Severity.Compare(a.Severity), cmp.Compare(b.Firing(), a.Firing()))
		})
	}
	o.Pending, o.Latest = backlog.Pending, list(latest).Incidents[:min(len(latest.Incidents), latestIncidents)]
	return s.Spent(ctx, now.UTC().Format(time.DateOnly))
}

// healthTile names the subsystems that are worst off. A pause is somebody's
// choice, so it leads only when nothing else is wrong.
func (d *Dashboard) healthTile() tile {
	names := map[string][]string{}
	ailing := 0
	for name, s := range d.cfg.Tracker.All() {
		if s.Level == degrade.Healthy {
			continue
		}
		word := strings.ToLower(s.Level.String())
		if s.Paused {
			word = "paused"
		}
		names[word], ailing = append(names[word], name), ailing+1
	}
	for _, state := range []tile{
		{Word: "down", Tone: toneDown},
		{Word: "critical", Tone: toneBad},
		{Word: "degraded", Tone: toneWarn},
		{Word: "recovering", Tone: toneBusy},
		{Word: "paused", Tone: tonePaused},
	} {
		worst := names[state.Word]
		if len(worst) == 0 {
			continue
		}
		slices.Sort(worst)
		named := worst[:min(2, len(worst))]
		detail := strings.Join(named, ", ")
		if more := ailing - len(named); more > 0 {
			detail += "; " + grouped(more) + " more not healthy"
		}
		return tile{Title: "Subsystems", Word: grouped(len(worst)) + " " + state.Word, Tone: state.Tone, Detail: detail}
	}
	return tile{Title: "Subsystems", Word: "Healthy", Tone: toneOK, Detail: "Every one works"}
}

func (d *Dashboard) stormTile() tile {
	t := tile{Title: "Alert storm", Word: "Off", Tone: toneIdle, Detail: "STORM_MODE_THRESHOLD is 0"}
	if d.cfg.Storm == nil {
		return t
	}
	s := d.cfg.Storm.Stats()
	t.Detail = fmt.Sprintf("%s in %g min", plural(s.Count, "new alert", "new alerts"), d.cfg.Storm.Window().Minutes())
	if s.Active {
		t.Word, t.Tone, t.Detail = "Storm", toneWarn, t.Detail+"; sending digests"
	} else {
		t.Word, t.Tone, t.Detail = "Calm", toneOK, t.Detail+"; a storm is over "+grouped(s.Threshold)
	}
	return t
}

func (d *Dashboard) breakerTile() tile {
	t := tile{Title: "Model breaker"}
	switch s := d.cfg.Breaker.Stats(); {
	case d.cfg.Breaker == nil:
		t.Word, t.Tone, t.Detail = "Off", toneIdle, "No breaker is in use"
	case s.State == breaker.Open:
		t.Word, t.Tone, t.Detail = "Open", toneBad, "Rules or the cache answer"
		if s.Left > 0 {
			t.Detail, t.At = t.Detail+"; next try", time.Now().Add(s.Left).Round(time.Second)
		}
	case s.State == breaker.HalfOpen:
		t.Word, t.Tone, t.Detail = "Half-open", toneBusy, "One analysis tests the models"
	case s.ConsecutiveFailures > 0:
		t.Word, t.Tone, t.Detail = "Closed", toneOK, plural(s.ConsecutiveFailures, "failure", "failures")+" in a row"
	default:
		t.Word, t.Tone, t.Detail = "Closed", toneOK, "Calls go through"
	}
	return t
}

func budgetTile(spent, limit int64) tile {
	t := tile{Title: "Today's tokens (UTC)", Word: grouped(spent), Tone: toneIdle, Detail: "No limit is set", Used: spent, Limit: limit}
	if limit == 0 {
		return t
	}
	t.Word, t.Tone, t.Detail = fmt.Sprintf("%d%% spent", 100*spent/limit), toneOK, grouped(spent)+" of "+grouped(limit)
	switch {
	case spent > 0 && 100*spent < limit:
		t.Word = "Under 1% spent"
	case spent >= limit:
		t.Tone, t.Detail = toneBad, t.Detail+"; rules answer"
	case spent >= llm.Allowance(limit, alert.Warning):
		t.Tone, t.Detail = toneWarn, t.Detail+"; criticals only"
	}
	return t
}
