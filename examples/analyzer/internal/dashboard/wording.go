package dashboard

import (
	"html/template"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// tone picks a state's colour and shape from the health page's styles.
type tone string

const (
	toneIdle   tone = "idle"
	toneOK     tone = "ok"
	toneBusy   tone = "busy"
	toneWait   tone = "wait"
	toneWarn   tone = "warn"
	toneBad    tone = "bad"
	toneDown   tone = "down"
	tonePaused tone = "paused"
)

// wording is what the templates use to put facts into words.
func wording() template.FuncMap {
	return template.FuncMap{
		"author":   author,
		"count":    grouped[int],
		"count64":  grouped[int64],
		"plural":   plural,
		"tally":    tally,
		"title":    title,
		"severity": severityTone,
		"spans":    spans,
		"webURL":   webURL,
		"linkedID": linkedID,
		"minus":    func(a, b int) int { return a - b },
		"in":       func(f frame, item any) frame { f.Facts = item; return f },
	}
}

func author(a incident.Analysis) string {
	switch a.Analyst {
	case incident.Rules:
		return "fixed rules, with no model"
	case incident.Cache:
		return strings.TrimSpace("an earlier analysis of this alert " + parenthesised(a.Model))
	default:
		return strings.TrimSpace(string(a.Analyst) + " " + parenthesised(a.Model))
	}
}

func parenthesised(text string) string {
	if text == "" {
		return ""
	}
	return "(" + text + ")"
}

// grouped writes 1234567 as "1,234,567".
func grouped[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return grouped(n) + " " + many
}

func tally(n int) string {
	if n >= store.MaxTally {
		return grouped(store.MaxTally) + "+"
	}
	return grouped(n)
}

// title capitalises one of our own ASCII names.
func title(name string) string {
	first := min(1, len(name))
	return strings.ToUpper(name[:first]) + name[first:]
}

func severityTone(s alert.Severity) tone {
	return map[alert.Severity]tone{alert.Critical: toneBad, alert.Warning: toneWarn, alert.Info: toneIdle}[s]
}

// webURL reports whether text from an alert or a model may be made a link.
func webURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

// linkedID returns the ID in a link to an incident's page, or 0.
func linkedID(link string) int64 {
	id, _ := strconv.ParseInt(path.Base(link), 10, 64)
	return id
}
