package service

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/config"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/rules"
	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
)

// Analyze writes what people would be told about each incident in a payload. It
// stores and sends nothing.
func Analyze(ctx context.Context, cfg *config.Config, payload io.Reader, stdout, stderr io.Writer) error {
	body, err := io.ReadAll(io.LimitReader(payload, source.MaxBody+1))
	if err != nil {
		return err
	}
	if len(body) > source.MaxBody {
		return source.ErrBodyTooLarge
	}
	batch, err := source.Any(body)
	if err != nil {
		return err
	}
	p, err := newParts(cfg, stderr)
	if err != nil {
		return err
	}
	defer p.close()
	if err := p.addModels(nil); err != nil {
		return err
	}
	for _, skipped := range batch.Skipped {
		p.log.Warn("an entry is not an alert", "error", skipped)
	}

	groups := p.firingGroups(batch.Alerts)
	if len(groups) == 0 {
		fmt.Fprintf(stdout, "Nothing to analyse: the payload has %d alerts, and all are resolved or ignored by rule.\n", len(batch.Alerts))
	}
	for n, members := range groups {
		message := notice.Analysis(p.report(ctx, members))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if n > 0 {
			fmt.Fprintln(stdout)
		}
		fmt.Fprintf(stdout, "%s\n\n%s\n", message.Title, message.Body())
	}
	return nil
}

// firingGroups returns the redacted members of each group, in order of arrival.
func (p *parts) firingGroups(alerts []alert.Alert) (groups [][]alert.Alert) {
	index, seen := map[string]int{}, map[string]bool{}
	for _, a := range alerts {
		if a.Resolved || a.Ignored || seen[a.Episode()] {
			continue
		}
		seen[a.Episode()] = true
		p.redactor.Alert(&a)
		n, ok := index[a.Group()]
		if !ok {
			n, groups = len(groups), append(groups, nil)
			index[a.Group()] = n
		}
		groups[n] = append(groups[n], a)
	}
	return groups
}

func (p *parts) report(ctx context.Context, members []alert.Alert) incident.Report {
	c := incident.Case{Alerts: members[:min(len(members), incident.MaxInView)], Firing: len(members)}
	c.Evidence = p.evidence.Gather(ctx, c.Alerts)
	analysis := rules.Analyze(c, time.Now())
	if p.models != nil {
		ctx, cancel := context.WithTimeout(ctx, p.analysisTimeout())
		defer cancel()
		if written, err := p.models.Analyze(ctx, c, false); err == nil {
			analysis = written
		} else {
			analysis.Caveats = append(analysis.Caveats, "No model could analyse this: "+p.redactor.Text(err.Error()))
		}
	}
	first := &members[0]
	report := incident.Report{
		Name: first.Name, Scope: first.Scope(), Severity: first.Severity, Opened: first.StartsAt,
		Members: len(members), Firing: len(members), Omitted: first.Omitted, Analysis: &analysis,
	}
	for _, a := range members {
		report.Alerts = append(report.Alerts, incident.Member{Fingerprint: a.Fingerprint, Subject: a.Subject()})
	}
	return report
}
