package source

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// Webhook reads what Alertmanager or Grafana posts, or a bare list of alerts.
// It is an error if there are entries and none is an alert.
func Webhook(body []byte) (Batch, error) {
	g := group{reader: newReader(body), source: alert.Alertmanager}
	if g.peek() == '[' {
		g.readAlerts()
	} else {
		g.readEnvelope()
	}
	switch err := g.finish(); {
	case err != nil:
		return Batch{}, err
	case !g.hasAlerts && g.likeCheckmk:
		return Batch{}, errIsCheckmk
	case !g.hasAlerts:
		return Batch{}, errors.New(`source: the payload must be a JSON object with a list named "alerts"`)
	case len(g.Alerts) == 0 && len(g.Skipped) > 0:
		return Batch{}, g.Skipped[0]
	}
	for i := range g.Alerts {
		g.complete(&g.Alerts[i], g.drafts[i])
	}
	return g.Batch, g.err
}

// group is a payload being read. What it says of all its alerts may follow
// them, so they are completed at the end.
type group struct {
	*reader
	Batch
	drafts []draft // one for each alert

	source                 alert.Source
	resolved               bool
	omitted                int
	commonLabels           map[string]string
	hasAlerts, likeCheckmk bool
}

// draft holds what an alert still needs to be completed.
type draft struct {
	hasStatus bool
	lost      uint64
}

func (g *group) readEnvelope() {
	for isObject := g.enter('{'); isObject && g.more(); {
		switch g.field() {
		case "alerts":
			g.readAlerts()
		case "status":
			g.resolved, _ = parseStatus(g.text())
		case "version":
			if g.text() == "1" {
				g.source = alert.Grafana
			}
		case "orgid":
			if g.text() != "" {
				g.source = alert.Grafana
			}
		case "truncatedalerts":
			omitted, _ := strconv.ParseInt(g.text(), 10, 32) // 0 if it is no number.
			g.omitted = max(int(omitted), 0)
		case "commonlabels":
			g.commonLabels, _ = g.pairs(0, 0, maxLabelBytes)
		case "hostname", "notifyhostname", "notificationtype":
			g.likeCheckmk = true
			g.skip()
		default:
			g.skip()
		}
	}
}

func (g *group) readAlerts() {
	if kind := g.peek(); kind == '[' || kind == 'n' {
		g.hasAlerts = true
	}
	for isList := g.enter('['); isList && g.more(); {
		position := len(g.Alerts) + len(g.Skipped) + 1
		if position > MaxAlerts {
			g.fail(fmt.Errorf("%w: it has more than %d alerts; set the sender's max_alerts", ErrTooLarge, MaxAlerts))
			return
		}
		a, d := g.readAlert()
		if a.Labels == nil && a.Annotations == nil && a.Fingerprint == "" {
			g.Skipped = append(g.Skipped, fmt.Errorf("source: alert %d is not an object with labels, annotations or a fingerprint", position))
			continue
		}
		g.Alerts, g.drafts = append(g.Alerts, a), append(g.drafts, d)
	}
}

func (g *group) readAlert() (a alert.Alert, d draft) {
	var expected int
	if len(g.Alerts) > 0 {
		expected = len(g.Alerts[len(g.Alerts)-1].Labels)
	}
	var endsAt string
	var extras map[string]string
	for isObject := g.enter('{'); isObject && g.more(); {
		switch name := g.field(); name {
		case "status":
			a.Resolved, d.hasStatus = parseStatus(g.text())
		case "labels":
			a.Labels, d.lost = g.pairs(expected, maxLabels, maxLabelBytes)
		case "annotations":
			a.Annotations, _ = g.pairs(0, maxAnnotations, maxTextBytes)
		case "startsat":
			a.StartsAt = parseTime(g.text())
		case "endsat":
			endsAt = g.text()
		case "generatorurl":
			a.GeneratorURL = cut(g.text(), maxTextBytes)
		case "fingerprint":
			a.Fingerprint = identifier(g.text())
		default:
			g.readGrafanaField(name, &extras)
		}
	}
	g.count(len(extras))
	for name, value := range extras {
		set(&a.Annotations, name, value)
	}
	if !d.hasStatus {
		end := parseTime(endsAt)
		a.Resolved = !end.IsZero() && end.Before(time.Now())
	}
	return a, d
}

func (g *group) complete(a *alert.Alert, d draft) {
	if a.Labels["alertname"] == "" {
		g.count(len(g.commonLabels))
		for name, value := range g.commonLabels {
			set(&a.Labels, name, value)
		}
	}
	switch {
	case a.Fingerprint != "":
	case a.Labels != nil:
		a.Fingerprint = fingerprint(a.Labels, d.lost)
	default:
		a.Fingerprint = fingerprint(a.Annotations, 0)
	}
	name := a.Labels["alertname"]
	if name == "" {
		name = cmp.Or(a.Labels["rulename"], a.Annotations["summary"], "Unnamed alert")
	}
	a.Source, a.Name, a.Omitted = g.source, cut(name, maxNameBytes), g.omitted
	a.Severity = alert.ParseSeverity(cmp.Or(a.Labels["severity"], a.Labels["priority"]))
	a.Resolved = a.Resolved || !d.hasStatus && g.resolved
	a.Ignored = strings.EqualFold(name, "Watchdog") || strings.EqualFold(name, "InfoInhibitor")
	a.Test = strings.EqualFold(name, "TestAlert") && strings.EqualFold(a.Labels["instance"], "Grafana")
}

func parseStatus(status string) (resolved, known bool) {
	switch strings.ToLower(status) {
	case "resolved", "ok":
		return true, true
	case "firing", "alerting":
		return false, true
	}
	return false, false
}

// identifier hashes an ID that is too long to keep, where a cut could make two
// of them one.
func identifier(id string) string {
	if len(id) > maxNameBytes {
		return fingerprint(nil, hash(id))
	}
	return id
}
