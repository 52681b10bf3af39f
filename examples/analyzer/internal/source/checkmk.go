package source

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// checkmkEvent is one notification of Checkmk's.
type checkmkEvent struct {
	kind, what, problemID                      string
	host, address, hostState, hostOutput       string
	service, state, output, longOutput, values string
}

// target returns where a field goes, by the script's name for it or Checkmk's.
func (e *checkmkEvent) target(field string) *string {
	switch strings.TrimPrefix(field, "notify") {
	case "notificationtype":
		return &e.kind
	case "what":
		return &e.what
	case "problemid", "serviceproblemid":
		return &e.problemID
	case "hostname":
		return &e.host
	case "hostaddress":
		return &e.address
	case "hoststate":
		return &e.hostState
	case "hostoutput":
		return &e.hostOutput
	case "servicedescription", "servicedesc":
		return &e.service
	case "servicestate":
		return &e.state
	case "serviceoutput":
		return &e.output
	case "longpluginoutput", "longserviceoutput":
		return &e.longOutput
	case "perfdata", "serviceperfdata":
		return &e.values
	}
	return nil
}

// Checkmk reads what the notification script posts. The alert is undated: the
// payload's timestamp is only the time of sending.
func Checkmk(body []byte) (Batch, error) {
	var e checkmkEvent
	r := newReader(body)
	for isObject := r.enter('{'); isObject && r.more(); {
		if target := e.target(r.field()); target == nil {
			r.skip()
		} else if value := r.text(); !isMacro(value) {
			*target = value
		}
	}
	if err := r.finish(); err != nil {
		return Batch{}, err
	}
	if e.host == "" {
		return Batch{}, errors.New(`source: a Checkmk payload must be a JSON object with a "hostname"`)
	}
	return Batch{Alerts: []alert.Alert{e.alert()}}, nil
}

// isMacro reports whether the core left a value unexpanded, as in "$SERVICEDESC$".
func isMacro(value string) bool {
	return len(value) > 2 && value[0] == '$' && strings.TrimLeft(value[1:], "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "$"
}

func (e *checkmkEvent) alert() alert.Alert {
	name, state := e.service, longState(e.state, "OK", "WARNING", "CRITICAL", "UNKNOWN")
	if e.service == "" || strings.EqualFold(e.what, "HOST") {
		name, state = "Host down", longState(cmp.Or(e.hostState, e.state), "UP", "DOWN", "UNREACHABLE")
		e.service, e.output = "", cmp.Or(e.hostOutput, e.output)
		if state == "UNREACHABLE" {
			name = "Host unreachable"
		}
	}
	is := func(kind string) bool { return strings.HasPrefix(strings.ToUpper(e.kind), kind) }
	a := alert.Alert{
		Source:      alert.Checkmk,
		Fingerprint: fingerprint(map[string]string{"host": e.host, "service": e.service}, 0),
		Name:        cut(name, maxNameBytes),
		Severity:    alert.Warning,
		Resolved:    is("RECOVERY") || state == "OK" || state == "UP",
		Ignored:     slices.ContainsFunc([]string{"ACKNOWLEDGEMENT", "FLAPPING", "DOWNTIME", "CUSTOM", "ALERTHANDLER"}, is),
	}
	if state == "CRITICAL" || state == "DOWN" || state == "UNREACHABLE" {
		a.Severity = alert.Critical
	}
	if e.problemID != "0" { // The core's word for none.
		a.ProblemID = identifier(e.problemID)
	}
	set(&a.Labels, "host", cut(e.host, maxLabelBytes))
	set(&a.Labels, "service", cut(e.service, maxLabelBytes))
	set(&a.Labels, "address", cut(e.address, maxLabelBytes))
	set(&a.Labels, "state", cut(state, maxLabelBytes))
	set(&a.Annotations, "summary", cut(e.output, maxTextBytes))
	set(&a.Annotations, "description", cut(clean(strings.ReplaceAll(e.longOutput, `\n`, "\n")), maxTextBytes))
	set(&a.Annotations, "perf_data", cut(e.values, maxTextBytes))
	return a
}

// longState returns the long name of a state given by its name, the start of
// its name or its number, which is its place in names.
func longState(state string, names ...string) string {
	state = strings.ToUpper(state)
	for number, name := range names {
		if state == string(rune('0'+number)) || len(state) > 1 && strings.HasPrefix(name, state) {
			return name
		}
	}
	return state
}
