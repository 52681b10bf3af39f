package analyst

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/prompt"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/wire"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

const (
	maxCalls      = 6        // that are run in one round
	maxRoundBytes = 24 << 10 // of their results together
)

// runTools answers each call, and describes those that it ran in a line each.
// Whatever goes wrong is an answer for the model, and never an error.
func (p *Pool) runTools(ctx context.Context, calls []wire.Call) (results []wire.Result, lines []string) {
	if deadline, ok := ctx.Deadline(); ok {
		// A slow source must not use up the model's time, which would count against the model.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/3)
		defer cancel()
	}
	for i, call := range calls {
		if i >= maxCalls {
			results = append(results, wire.Result{CallID: call.ID, Failed: true, Text: fmt.Sprintf("Not run: %d calls a round at most.", maxCalls)})
			continue
		}
		text, err := p.runTool(ctx, call)
		line := prompt.Line(p.cfg.Redactor, call.Name+" "+string(call.Args), 300)
		if err != nil {
			text, line = "Error: "+err.Error(), line+" (failed)"
		}
		text = prompt.Untrusted(p.cfg.Redactor, "tool", cmp.Or(text, "No output."), maxRoundBytes/min(len(calls), maxCalls))
		results, lines = append(results, wire.Result{CallID: call.ID, Text: text, Failed: err != nil}), append(lines, line)
	}
	return results, lines
}

func (p *Pool) runTool(ctx context.Context, call wire.Call) (string, error) {
	i := slices.IndexFunc(p.cfg.Tools, func(tool incident.Tool) bool { return tool.Name == call.Name })
	if i < 0 {
		return "", fmt.Errorf("there is no tool named %q", call.Name)
	}
	text, err := p.cfg.Tools[i].Run(ctx, call.Args)
	p.metrics.observeTool(call.Name, err)
	return text, err
}
