package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

const (
	maxSeries = 5 // whose history is kept
	// A series with no more than youngSteps points in trendWindow is read again
	// over shortWindow, in finer steps.
	youngSteps  = 5
	trendWindow = time.Hour
	shortWindow = 5 * time.Minute
)

func (p *prometheus) gather(ctx context.Context, alerts []alert.Alert, found *incident.Evidence) []string {
	rule, members := ruleOf(alerts)
	if rule == "" {
		return nil
	}
	err := errLong
	if len(rule) <= maxExpr {
		err = p.do(ctx, func(ctx context.Context) (err error) {
			found.Query, err = p.trend(ctx, rule, members)
			return err
		})
	}
	switch {
	case err != nil && found.Query != nil:
		return []string{"Prometheus did not give the rule's trend: " + err.Error()}
	case err != nil:
		return []string{"Prometheus did not give the rule's values and trend: " + err.Error()}
	case len(found.Query.Series) == 0:
		return []string{"Prometheus has no series for these alerts; another server may have raised them."}
	}
	return nil
}

// ruleOf returns the expression that raised most of the alerts, and those alerts.
// Rules may share a name. The link is only read, never requested.
func ruleOf(alerts []alert.Alert) (rule string, members []alert.Alert) {
	expr := func(a alert.Alert) string {
		link, err := url.Parse(strings.TrimSpace(a.GeneratorURL))
		if err != nil {
			return ""
		}
		return strings.TrimSpace(link.Query().Get("g0.expr"))
	}
	rules := incident.Tally(alerts, expr)
	if len(rules) == 0 {
		return "", nil
	}
	rule = rules[0].Value
	return rule, slices.DeleteFunc(slices.Clone(alerts), func(a alert.Alert) bool { return expr(a) != rule })
}

// trend finds the members' series, and reads their history without the rule's filter.
func (p *prometheus) trend(ctx context.Context, rule string, members []alert.Alert) (*incident.Query, error) {
	watched := unfilter(rule)
	firing, err := p.instant(ctx, rule)
	if err != nil && !errors.Is(err, errTooLarge) {
		return nil, err
	}
	complete := err == nil
	firing = watched.worst(firing, members)

	var sets []model.Metric
	for _, stream := range firing {
		sets = append(sets, stream.Metric)
	}
	if len(sets) == 0 {
		if sets, err = p.guessSeries(ctx, watched.expr, members); err != nil {
			return nil, err
		}
	}
	query := &incident.Query{Rule: p.text.line(rule, maxLog)}
	end := time.Now().Truncate(time.Millisecond)
	streams, err := p.recent(ctx, watched, sets, members, end)
	if len(streams) == 0 {
		// Without its filter the rule may be too heavy. Its current values are still worth having.
		streams, watched, end = firing, measure{expr: rule}, time.Time{}
	}
	query.Measured, query.Above, query.Below = p.text.line(watched.expr, maxLog), watched.above, watched.below
	for _, stream := range streams {
		series := p.series(stream, end)
		series.Subject = p.text.name(owner(stream.Metric, members).Subject())
		query.Series = append(query.Series, series)
	}
	query.Cleared = complete && len(firing) == 0 && len(streams) > 0
	return query, err
}

// recent returns the history of the series that agree with the label sets.
func (p *prometheus) recent(ctx context.Context, watched measure, sets []model.Metric, members []alert.Alert, end time.Time) (model.Matrix, error) {
	if len(sets) == 0 {
		return nil, nil
	}
	expr := narrow(watched.expr, sets)
	streams, err := p.history(ctx, expr, end, trendWindow)
	if len(streams) > 0 && !slices.ContainsFunc(streams, func(s *model.SampleStream) bool { return len(s.Values) > youngSteps }) {
		if finer, err := p.history(ctx, expr, end, shortWindow); err == nil && len(finer) > 0 {
			streams = finer
		}
	}
	return watched.worst(streams, members), err
}

// guessSeries returns label sets for members whose series the rule did not
// return. An alert also has labels that the rule and the server added, so any
// one series of expr shows which of them to go by.
func (p *prometheus) guessSeries(ctx context.Context, expr string, members []alert.Alert) ([]model.Metric, error) {
	sample, err := p.instant(ctx, fmt.Sprintf("topk(1, %s)", expr))
	if err != nil || len(sample) == 0 {
		return nil, err
	}
	var sets []model.Metric
	for _, member := range first(members, maxSeries) {
		set := model.Metric{}
		for name := range sample[0].Metric {
			if value, ok := member.Labels[string(name)]; ok && identifies(name) {
				set[name] = model.LabelValue(value)
			}
		}
		sets = append(sets, set)
	}
	return sets, nil
}

// worst returns the few streams of members that are furthest on the alerting side.
func (m measure) worst(streams model.Matrix, members []alert.Alert) model.Matrix {
	streams = slices.DeleteFunc(streams, func(stream *model.SampleStream) bool { return len(stream.Values) == 0 })
	slices.SortFunc(streams, func(a, b *model.SampleStream) int {
		order := cmp.Compare(b.Values[len(b.Values)-1].Value, a.Values[len(a.Values)-1].Value)
		if m.below {
			order = -order
		}
		if order != 0 {
			return order
		}
		return cmp.Compare(a.Metric.Fingerprint(), b.Metric.Fingerprint())
	})
	var kept model.Matrix
	for _, stream := range streams {
		if len(kept) < maxSeries && owner(stream.Metric, members) != nil {
			kept = append(kept, stream)
		}
	}
	return kept
}

// owner returns the member that a series raised: they have a label in common,
// unless the series has none, and differ in none that both have.
func owner(metric model.Metric, members []alert.Alert) *alert.Alert {
members:
	for i := range members {
		labels, shared := 0, 0
		for name, value := range metric {
			if !identifies(name) {
				continue
			}
			labels++
			if own, ok := members[i].Labels[string(name)]; ok {
				if own != string(value) {
					continue members
				}
				shared++
			}
		}
		if shared > 0 || labels == 0 {
			return &members[i]
		}
	}
	return nil
}

// identifies reports whether a series's label reaches its alert unchanged.
func identifies(name model.LabelName) bool {
	return name != model.MetricNameLabel && name != model.AlertNameLabel && name != "severity"
}
