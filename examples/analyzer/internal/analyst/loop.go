package analyst

import (
	"context"
	"errors"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/prompt"
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/wire"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

const (
	maxOutput = 4096 // tokens in one reply, which a model's thinking shares
	answerNow = "Answer now, briefly and in the required form, from what you have. Call no tools."
)

var (
	errRefused     = retry.Permanent(errors.New("the model declined to answer"))
	errContextFull = retry.Permanent(errors.New("the incident does not fit the model's context window"))
	errTokenCap    = retry.Permanent(errors.New("the incident needs more tokens than one analysis may use"))
	errNoAnswer    = errors.New("the model gave no answer")
)

// inquiry is one analysis, which may be put to several providers in turn.
type inquiry struct {
	*Pool
	severity               alert.Severity
	instructions, question string
	rounds                 int

	usage   incident.Usage // as the providers reported it
	charged int64          // that, and estimates where they reported nothing
}

// ask is the tool loop. It makes at most rounds+1 calls, and the last must be
// an answer.
func (q *inquiry) ask(ctx context.Context, pr *provider) (incident.Analysis, error) {
	setup := wire.Setup{Model: pr.model(q.severity), System: q.instructions, MaxOutput: maxOutput}
	if q.rounds > 0 {
		setup.Tools = q.cfg.Tools
	}
	var (
		conversation = pr.api.Start(setup)
		turn         = wire.Turn{Text: q.question}
		size         = estimate(len(setup.System) + toolBytes(setup.Tools)) // of the next prompt, in tokens
		slowest      time.Duration
		toolCalls    []string
	)
	for round := 0; ; round++ {
		began := time.Now()
		size += estimate(turnBytes(turn))
		hurried := round < q.rounds && !q.roomForRound(ctx, size, slowest)
		turn.Last = turn.Last || round >= q.rounds || hurried
		if turn.Last && len(setup.Tools) > 0 {
			turn.Text += "\n\n" + answerNow
		}
		reply, err := q.paidCall(ctx, pr, conversation, turn, size)
		if err != nil {
			return incident.Analysis{}, err
		}
		size = carried(size, reply)

		switch a := prompt.Answer(q.cfg.Redactor, reply.Text); {
		case reply.Stop == wire.Refused:
			return incident.Analysis{}, errRefused
		case reply.Stop == wire.Tools && !turn.Last:
			results, lines := q.runTools(ctx, reply.Calls)
			turn, toolCalls = wire.Turn{Results: results}, append(toolCalls, lines...)
		case reply.Stop == wire.Paused && !turn.Last:
			turn = wire.Turn{}
		case a.Cause != "" && (len(reply.Calls) == 0 || a.NextStep != ""): // and not "Let me check the logs."
			a.Analyst, a.Model, a.ToolCalls = pr.name, setup.Model, toolCalls
			if reply.Stop == wire.Cut || reply.Stop == wire.ContextFull {
				a.Caveats = append(a.Caveats, "The model's answer was cut short.")
			}
			if hurried {
				a.Caveats = append(a.Caveats, "The model had to answer early, to stay within its time and tokens.")
			}
			return a, nil
		case reply.Stop == wire.ContextFull:
			return incident.Analysis{}, errContextFull
		case turn.Last:
			return incident.Analysis{}, errNoAnswer
		default:
			turn = wire.Turn{Last: true}
		}
		slowest = max(slowest, time.Since(began))
	}
}

// roomForRound reports whether a call with a prompt of size tokens, and the
// tools that it may ask for, would leave the time and the tokens for an answer.
func (q *inquiry) roomForRound(ctx context.Context, size int64, slowest time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 3*slowest {
		return false
	}
	this := size + maxOutput
	return q.withinCap(this + this + estimate(maxRoundBytes+maxCalls*callOverhead) + maxOutput)
}

func (q *inquiry) withinCap(tokens int64) bool {
	return q.cfg.TokenCap == 0 || q.charged+tokens <= q.cfg.TokenCap
}

// paidCall makes a call whose prompt has size tokens, if the cap and the budget
// allow for the most that it can cost.
func (q *inquiry) paidCall(ctx context.Context, pr *provider, c wire.Conversation, turn wire.Turn, size int64) (wire.Reply, error) {
	if !q.withinCap(size + maxOutput) {
		return wire.Reply{}, errTokenCap
	}
	held, err := q.budget.reserve(ctx, q.severity, size+maxOutput)
	if err != nil {
		if errors.Is(err, ErrBudget) {
			q.metrics.overBudget.WithLabelValues(string(q.severity)).Inc()
		}
		return wire.Reply{}, q.cfg.Redactor.Error(err)
	}
	reply, err := q.call(ctx, pr, pr.model(q.severity), string(q.severity), c, turn)

	cost := reply.Usage.Total()
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		cost = size // It may well have been read, and billed.
	case err == nil && cost == 0:
		cost = carried(size, reply)
	}
	q.charged += cost
	q.usage.Input += reply.Usage.Input
	q.usage.Output += reply.Usage.Output
	q.usage.CacheWrite += reply.Usage.CacheWrite
	q.usage.CacheRead += reply.Usage.CacheRead
	if err := held.settle(ctx, cost); err != nil {
		q.cfg.Logger.Warn("a call stays in the budget at its reserved cost", "error", err)
	}
	return reply, err
}
