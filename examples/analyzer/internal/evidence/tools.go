package evidence

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

const (
	maxToolSeries  = 20
	maxToolMinutes = 7 * 24 * 60
	maxToolLines   = 200
)

// arguments are a tool's, as a model wrote them.
type arguments interface{ check() error }

// tool completes a description with the code that runs it behind the source's guard.
func tool[A arguments](g *guard, t incident.Tool, run func(context.Context, A) (string, error)) incident.Tool {
	t.Run = func(ctx context.Context, raw json.RawMessage) (string, error) {
		var args A
		err := json.Unmarshal(raw, &args)
		if err == nil {
			err = args.check()
		}
		if err != nil {
			return "", g.text.error(retry.Permanent(fmt.Errorf("bad arguments: %w", err)))
		}
		var answer string
		err = g.do(ctx, func(ctx context.Context) (err error) {
			answer, err = run(ctx, args)
			return err
		})
		if err != nil {
			return "", fmt.Errorf("%s: %w", g.name, err)
		}
		return head(answer, maxAnswer), nil
	}
	return t
}

// count is a whole number, which small models often put in quotes.
type count int

func (c *count) UnmarshalJSON(raw []byte) error {
	var number float64
	if json.Unmarshal([]byte(strings.Trim(string(raw), `"`)), &number) != nil || number != float64(count(number)) {
		return fmt.Errorf("%s is not a whole number", raw)
	}
	*c = count(number)
	return nil
}

type queryArguments struct {
	Query   string
	Minutes count
}

func (a queryArguments) check() error {
	switch {
	case strings.TrimSpace(a.Query) == "":
		return errors.New("query is required")
	case len(a.Query) > maxExpr:
		return errLong
	case a.Minutes < 0 || a.Minutes > maxToolMinutes:
		return fmt.Errorf("minutes must be from 0 to %d", maxToolMinutes)
	}
	return nil
}

func (p *prometheus) tools() []incident.Tool {
	return []incident.Tool{tool(p.guard, incident.Tool{
		Name:        "prometheus_query",
		Description: fmt.Sprintf("Run a PromQL query. At most %d series are shown, so aggregate or use topk.", maxToolSeries),
		Params: []incident.Param{
			{Name: "query", Type: "string", Description: "The PromQL expression.", Required: true},
			{Name: "minutes", Type: "integer", Description: fmt.Sprintf(
				"Also show the history over this many minutes, up to %d. Omit it for current values only.", maxToolMinutes)},
		},
	}, p.answerQuery)}
}

func (p *prometheus) answerQuery(ctx context.Context, args queryArguments) (string, error) {
	var (
		streams model.Matrix
		end     time.Time
		err     error
	)
	if args.Minutes == 0 {
		streams, err = p.instant(ctx, args.Query)
	} else {
		end = time.Now().Truncate(time.Millisecond)
		streams, err = p.history(ctx, args.Query, end, time.Duration(args.Minutes)*time.Minute)
	}
	var shown []incident.Series
	for _, stream := range first(streams, maxToolSeries) {
		shown = append(shown, p.series(stream, end))
	}
	return incident.Join("\n", fmt.Sprintf("%d series, %d shown", len(streams), len(shown)), incident.Lines(shown)), err
}

type podArguments struct {
	Namespace, Pod, Container string
	Previous                  bool
	Lines                     count
}

func (a podArguments) check() error {
	switch {
	case a.Namespace == "" || a.Pod == "":
		return errors.New("namespace and pod are required")
	case a.Lines < 0 || a.Lines > maxToolLines:
		return fmt.Errorf("lines must be from 1 to %d", maxToolLines)
	}
	return checkNames(a.Namespace, a.Pod, cmp.Or(a.Container, a.Pod))
}

func (k *kubernetes) tools() []incident.Tool {
	params := func(more ...incident.Param) []incident.Param {
		return append([]incident.Param{
			{Name: "namespace", Type: "string", Description: "The pod's namespace.", Required: true},
			{Name: "pod", Type: "string", Description: "The pod's exact name.", Required: true},
		}, more...)
	}
	return []incident.Tool{
		tool(k.guard, incident.Tool{
			Name: "pod_status", Params: params(),
			Description: "Show a Kubernetes pod's phase and node, and each container's image, state, restarts and last exit.",
		}, k.answerStatus),
		tool(k.guard, incident.Tool{
			Name: "pod_events", Params: params(),
			Description: "Show a Kubernetes pod's latest events, the newest first. They outlast a deleted pod for a while.",
		}, k.answerEvents),
		tool(k.guard, incident.Tool{
			Name: "pod_logs", Description: "Show the end of the log of one container of a Kubernetes pod.",
			Params: params(
				incident.Param{Name: "container", Type: "string", Description: "The container. The default is the most troubled one."},
				incident.Param{Name: "previous", Type: "boolean", Description: "Show the run before the last restart, which holds a crash."},
				incident.Param{Name: "lines", Type: "integer", Description: fmt.Sprintf("How many lines, up to %d. The default is %d.", maxToolLines, logLines)},
			),
		}, k.answerLogs),
	}
}

func (k *kubernetes) answerStatus(ctx context.Context, args podArguments) (string, error) {
	pod, _, err := k.pod(ctx, args.Namespace, args.Pod)
	return pod.String(), err
}

func (k *kubernetes) answerEvents(ctx context.Context, args podArguments) (string, error) {
	events, err := k.events(ctx, args.Namespace, args.Pod, "")
	return cmp.Or(incident.Lines(events), "no events"), err
}

// answerLogs reads the pod first, which also tells a failing API server from a failing node.
func (k *kubernetes) answerLogs(ctx context.Context, args podArguments) (string, error) {
	pod, _, err := k.pod(ctx, args.Namespace, args.Pod)
	if err != nil {
		return "", err
	}
	if args.Container == "" && len(pod.Containers) > 0 {
		args.Container = pod.Containers[0].Name
	}
	text, err := k.log(ctx, args.Namespace, args.Pod, args.Container, args.Previous, cmp.Or(int(args.Lines), logLines), maxAnswer)
	return cmp.Or(text, "the log is empty"), err
}
