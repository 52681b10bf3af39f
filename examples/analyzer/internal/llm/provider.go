package llm

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

type provider struct {
	analyst incident.Analyst
	api     api
	models  map[alert.Severity]string
	slots   *bulkhead.Bulkhead
}

func (p *provider) subsystem() string { return Subsystem + ":" + string(p.analyst) }

// api begins a conversation in one provider's wire format. All else is shared.
type api interface {
	begin(model, system string, tools []incident.Tool) conversation
}

type conversation interface {
	// send adds a turn of ours, and then the model's reply.
	send(context.Context, turn) (reply, error)
}

// turn is the results of the tools that the last reply called, then some text.
// Either may be empty.
type turn struct {
	results   []toolResult
	text      string
	noTools   bool
	maxTokens int64
}

type toolResult struct {
	id, text string
	failed   bool
}

type reply struct {
	text  string
	calls []toolCall
	stop  stop
	usage incident.Usage
}

type toolCall struct{ id, name, arguments string }

// stop is why a model stopped writing.
type stop int

const (
	finished stop = iota // with an answer, or with calls of tools
	paused               // it wants to go on
	cutShort             // it ran out of output tokens
	overfull             // it ran out of context
	declined
)

// probe asks each of the provider's models for one token. One that a person has
// misnamed would otherwise be parked and healed for ever.
func (p *provider) probe(pool *Pool) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, model := range slices.Compact(slices.Sorted(maps.Values(p.models))) {
			_, err := p.api.begin(model, "", nil).send(ctx, turn{text: "ping", maxTokens: 1})
			if refusal, ok := errors.AsType[*statusError](err); ok && refusal.Permanent() {
				// A model that reasons cannot answer in one token, and says so.
				if strings.Contains(refusal.body, "max_tokens") {
					continue
				}
				err = errors.New(err.Error()) // A probe's request is never at fault.
			}
			if err != nil {
				return pool.cfg.Redactor.Error(err)
			}
		}
		return nil
	}
}

// schema returns the JSON Schema of each of a tool's arguments, and the names of
// those that are required.
func schema(tool incident.Tool) (properties map[string]map[string]string, required []string) {
	properties, required = map[string]map[string]string{}, []string{}
	for _, param := range tool.Params {
		properties[param.Name] = map[string]string{"type": param.Type, "description": param.Description}
		if param.Required {
			required = append(required, param.Name)
		}
	}
	return properties, required
}
