package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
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
}

// newOpenAI makes the service alone: a whole client would read the environment.
func newOpenAI(cfg *Config, client checked) *openAIAPI {
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithMaxRetries(0), option.WithHTTPClient(client)}
	if cfg.OpenAIURL != "" {
		options = append(options, option.WithBaseURL(cfg.OpenAIURL))
	}
	return &openAIAPI{completions: openai.NewChatCompletionService(options...), key: cfg.OpenAIKey}
}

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
	cached := min(usage.PromptTokensDetails.CachedTokens, usage.PromptTokens)
	r := reply{text: choice.Message.Content, usage: incident.Usage{Input: usage.PromptTokens - cached, CacheRead: cached, Output: usage.CompletionTokens}}
	if _, answer, thought := strings.Cut(r.text, "</think>"); thought { // as local reasoning models write
		r.text = answer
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

func (a *openAIAPI) complete(ctx context.Context, params openai.ChatCompletionNewParams, maxTokens int64) (*openai.ChatCompletion, error) {
	key := option.WithAPIKey(a.key.Get())
	if !a.newLimit.Load() {
		old := params
		old.MaxTokens = openai.Int(maxTokens)
		completion, err := a.completions.New(ctx, old, key)
		if refusal, ok := errors.AsType[*statusError](err); !ok || !refusal.mentions("use 'max_completion_tokens'", "unsupported_parameter") {
			return completion, err
		}
		a.newLimit.Store(true)
	}
	params.MaxCompletionTokens = openai.Int(maxTokens)
	return a.completions.New(ctx, params, key)
}
