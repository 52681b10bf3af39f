package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"sync/atomic"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

type openAIAPI struct {
	completions openai.ChatCompletionService
	key         secret.Value
	// newLimit is set once the server has asked for max_completion_tokens. The
	// older max_tokens goes first, since some servers silently ignore the newer.
	newLimit atomic.Bool
	// noTools is set once the server has said that its model cannot use any.
	noTools atomic.Bool
}

// newOpenAI makes the service alone: a whole client would read the environment.
func newOpenAI(cfg *Config, client checked) *openAIAPI {
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithMaxRetries(0), option.WithHTTPClient(client)}
	if cfg.OpenAIURL != "" {
		options = append(options, option.WithBaseURL(cfg.OpenAIURL))
	}
	return &openAIAPI{completions: openai.NewChatCompletionService(options...), key: cfg.OpenAIKey}
}

// thought is what local reasoning models write before their answer.
var thought = regexp.MustCompile(`(?s)^.*</think>|^\s*<think>.*`)

type openAIConversation struct {
	api    *openAIAPI
	params openai.ChatCompletionNewParams
}

func (a *openAIAPI) begin(model, system string, tools []incident.Tool) conversation {
	params := openai.ChatCompletionNewParams{Model: model}
	if system != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(system))
	}
	for _, tool := range tools {
		properties, required := schema(tool)
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: tool.Name, Description: openai.String(tool.Description),
			Parameters: openai.FunctionParameters{"type": "object", "properties": properties, "required": required},
		}))
	}
	return &openAIConversation{api: a, params: params}
}

func (c *openAIConversation) send(ctx context.Context, t turn) (reply, error) {
	for _, result := range t.results {
		c.params.Messages = append(c.params.Messages, openai.ToolMessage(result.text, result.id))
	}
	if t.text != "" {
		c.params.Messages = append(c.params.Messages, openai.UserMessage(t.text))
	}
	if t.noTools && len(c.params.Tools) > 0 {
		c.params.ToolChoice.OfAuto = openai.String("none")
	}
	completion, err := c.api.complete(ctx, c.params, t.maxTokens)
	if err != nil {
		return reply{}, err
	}
	if completion == nil || len(completion.Choices) == 0 {
		return reply{}, errors.New("the reply has no choices")
	}

	choice, usage := completion.Choices[0], completion.Usage
	read, written := usage.PromptTokensDetails.CachedTokens, usage.PromptTokensDetails.CacheWriteTokens
	r := reply{
		text:  thought.ReplaceAllString(choice.Message.Content, ""),
		usage: incident.Usage{Input: usage.PromptTokens - read - written, CacheRead: read, CacheWrite: written, Output: usage.CompletionTokens},
	}
	switch {
	case choice.FinishReason == "content_filter", choice.Message.Refusal != "":
		r.stop = declined
	case choice.FinishReason == "length":
		r.stop = cutShort
	}
	said := openai.AssistantMessage(r.text)
	for _, call := range choice.Message.ToolCalls {
		arguments := cmp.Or(call.Function.Arguments, "{}")
		r.calls = append(r.calls, toolCall{call.ID, call.Function.Name, arguments})
		if !json.Valid([]byte(arguments)) {
			arguments = "{}" // Servers parse the history, and would refuse it.
		}
		said.OfAssistant.ToolCalls = append(said.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Function.Name, Arguments: arguments},
			},
		})
	}
	c.params.Messages = append(c.params.Messages, said)
	return r, nil
}

// complete asks again, once for each, when the server names a form that it does
// not take. Servers differ, and no setting should be needed to tell them apart.
func (a *openAIAPI) complete(ctx context.Context, params openai.ChatCompletionNewParams, maxTokens int64) (*openai.ChatCompletion, error) {
	request, newLimit, noTools := params, a.newLimit.Load(), a.noTools.Load()
	if newLimit {
		request.MaxCompletionTokens = openai.Int(maxTokens)
	} else {
		request.MaxTokens = openai.Int(maxTokens)
	}
	if noTools {
		request.Tools, request.ToolChoice = nil, openai.ChatCompletionToolChoiceOptionUnionParam{}
	}
	completion, err := a.completions.New(ctx, request, option.WithAPIKey(a.key.Get()))
	switch refusal, refused := errors.AsType[*statusError](err); {
	case refused && !newLimit && refusal.mentions("use 'max_completion_tokens'"):
		a.newLimit.Store(true)
	case refused && !noTools && refusal.mentions("does not support tools", "enable-auto-tool-choice", "support tool use"):
		a.noTools.Store(true)
	default:
		return completion, err
	}
	return a.complete(ctx, params, maxTokens)
}
