package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

const (
	maxOutput        = 4096 // tokens in one reply, thinking included
	maxCallsPerRound = 8
	maxResults       = 24 << 10 // bytes of tool output in one round
	answerNow        = "Use no more tools. Give your answer now, from what you have."
)

// inquiry is one analysis. Its tokens add up over the providers that try it.
type inquiry struct {
	pool             *Pool
	severity         alert.Severity
	system, question string
	rounds           int

	usage incident.Usage
	// final is why no provider should be asked, in words that need no context.
	final error

	// These are of the latest provider.
	model              string
	toolCalls, caveats []string
}

// ask is the tool loop. It returns the model's answer.
func (q *inquiry) ask(ctx context.Context, p *provider) (string, error) {
	q.model, q.toolCalls, q.caveats = p.models[q.severity], nil, nil
	var tools []incident.Tool
	if q.rounds > 0 {
		tools = q.pool.cfg.Tools
	}
	talk := p.api.begin(q.model, q.system, tools)
	next := turn{text: q.question, maxTokens: maxOutput}
	size := estimate(q.system) + 300*int64(len(tools)) // the prompt's tokens so far
	late := halfway(ctx)

	for round := 0; ; round++ {
		size += next.tokens()
		// Another round means two more calls, and the second has the tools' results.
		next.noTools = next.noTools || round == q.rounds || late() || !q.fits(2*size+3*maxOutput+maxResults/2)
		if next.noTools && round > 0 {
			next.text = answerNow
		}
		r, err := q.call(ctx, p, talk, next, size)
		if err != nil {
			return "", err
		}
		size = r.usage.Total()

		// Beside calls of tools, text is mostly "Let me look", unless it has an answer's form.
		answered := strings.TrimSpace(r.text) != "" && len(r.calls) == 0 && r.stop != paused ||
			next.noTools && parseAnswer(r.text).NextStep != ""
		switch {
		case r.stop == declined:
			return "", retry.Permanent(errors.New("the model declined to answer"))
		case answered:
			if r.stop != finished {
				q.caveats = append(q.caveats, "The model's answer was cut short.")
			}
			return r.text, nil
		case r.stop == overfull:
			return "", retry.Permanent(errors.New("the incident does not fit the model's context"))
		case next.noTools:
			return "", errors.New("the model gave no answer")
		}
		next = turn{results: q.run(ctx, r.calls), maxTokens: maxOutput, noTools: len(r.calls) == 0 && r.stop != paused}
	}
}

// halfway returns a function that reports whether half of ctx's time has gone.
func halfway(ctx context.Context) func() bool {
	deadline, ok := ctx.Deadline()
	half := time.Until(deadline) / 2
	return func() bool { return ok && time.Until(deadline) < half }
}

// call makes one request, whose prompt has about size tokens, and pays for it.
func (q *inquiry) call(ctx context.Context, p *provider, talk conversation, t turn, size int64) (reply, error) {
	settle, err := q.reserve(ctx, size+t.maxTokens)
	if err != nil {
		q.final = err
		return reply{}, retry.Permanent(err) // It says nothing of the provider, and the next would fare no better.
	}
	limited, cancel := context.WithTimeout(ctx, q.pool.cfg.Timeout)
	defer cancel()
	start := time.Now()
	r, err := talk.send(limited, t)

	switch timedOut := err != nil && limited.Err() != nil; {
	case timedOut:
		r.usage.Input = size // It may well have been read, and so billed.
		if ctx.Err() == nil {
			err = fmt.Errorf("no answer within %s: %w", q.pool.cfg.Timeout, err)
		}
	case err == nil && (r.usage.Total() == 0 || min(r.usage.Input, r.usage.Output, r.usage.CacheRead, r.usage.CacheWrite) < 0): // Some servers do not count.
		r.usage = incident.Usage{Input: size, Output: estimate(r.text)}
	}
	settle(r.usage)
	q.pool.metrics.observe(p, q.severity, r.usage, time.Since(start), err)
	return r, err
}

// run answers each call of a tool. A failure is the model's to deal with.
func (q *inquiry) run(ctx context.Context, calls []toolCall) []toolResult {
	// A slow tool must not use up the model's time, and so count as its failure.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/3)
		defer cancel()
	}
	tools := q.pool.cfg.Tools
	results := make([]toolResult, len(calls))
	for n, call := range calls {
		var text string
		var err error
		switch found := slices.IndexFunc(tools, func(t incident.Tool) bool { return t.Name == call.name }); {
		case n >= maxCallsPerRound:
			err = fmt.Errorf("at most %d tools are run in one round", maxCallsPerRound)
		case found < 0:
			err = errors.New("there is no such tool")
		default:
			text, err = tools[found].Run(ctx, json.RawMessage(call.arguments))
			q.toolCalls = append(q.toolCalls, tidy(q.pool.cfg.Redactor.Text(call.name+" "+call.arguments), 300))
		}
		if err != nil {
			text = "Error: " + err.Error()
		}
		results[n] = toolResult{id: call.id, text: untrusted("tool output", clip(text, maxResults/len(calls))), failed: err != nil}
	}
	return results
}
