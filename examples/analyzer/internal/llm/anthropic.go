package llm

import (
	"context"
	"errors"
	"slices"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// DefaultClaudeModel comes from the SDK, since models retire.
const DefaultClaudeModel = anthropic.ModelClaudeSonnet5_5

type anthropicAPI struct {
	messages   anthropic.MessageService
	key, token secret.Value
}

func newAnthropic(cfg *Config, client checked) *anthropicAPI {
	// Left to itself, the SDK would retry, and pick up whatever credentials it finds.
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(), option.WithoutOpenTelemetry(), option.WithMaxRetries(0), option.WithHTTPClient(client),
	}
	if cfg.AnthropicURL != "" {
		options = append(options, option.WithBaseURL(cfg.AnthropicURL))
	}
	return &anthropicAPI{messages: anthropic.NewClient(options...).Messages, key: cfg.AnthropicKey, token: cfg.AnthropicToken}
}

// credentials are read for each call, so that a rotated file takes effect.
func (a *anthropicAPI) credentials() []option.RequestOption {
	switch {
	case a.token.IsSet():
		return []option.RequestOption{option.WithAuthToken(a.token.Get())}
	case a.key.IsSet():
		return []option.RequestOption{option.WithAPIKey(a.key.Get())}
	}
	return nil
}

type anthropicConversation struct {
	api    *anthropicAPI
	params anthropic.MessageNewParams
}

// begin marks the tools and the system prompt, which every analysis shares, for
// the cache. With tools, each round also caches the conversation for the next.
func (a *anthropicAPI) begin(model, system string, tools []incident.Tool) conversation {
	params := anthropic.MessageNewParams{Model: model}
	if system != "" {
		params.System = []anthropic.TextBlockParam{{Text: system, CacheControl: anthropic.NewCacheControlEphemeralParam()}}
	}
	for _, tool := range tools {
		properties, required := schema(tool)
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: tool.Name, Description: anthropic.String(tool.Description),
			InputSchema: anthropic.ToolInputSchemaParam{Properties: properties, Required: required},
		}})
	}
	return &anthropicConversation{api: a, params: params}
}

func (c *anthropicConversation) send(ctx context.Context, t turn) (reply, error) {
	var blocks []anthropic.ContentBlockParamUnion
	for _, result := range t.results {
		blocks = append(blocks, anthropic.NewToolResultBlock(result.id, result.text, result.failed))
	}
	if t.text != "" {
		blocks = append(blocks, anthropic.NewTextBlock(t.text))
	}
	if len(blocks) > 0 {
		c.params.Messages = append(c.params.Messages, anthropic.NewUserMessage(blocks...))
	}
	c.params.MaxTokens = t.maxTokens
	switch {
	case len(c.params.Tools) == 0:
	case t.noTools:
		c.params.ToolChoice = anthropic.ToolChoiceUnionParam{OfNone: &anthropic.ToolChoiceNoneParam{}}
	case len(blocks) > 0:
		// The mark moves on with each round: a request may have only four.
		mark := blocks[len(blocks)-1].GetCacheControl()
		*mark = anthropic.NewCacheControlEphemeralParam()
		defer func() { *mark = anthropic.CacheControlEphemeralParam{} }()
	}

	message, err := c.api.messages.New(ctx, c.params, c.api.credentials()...)
	if err != nil {
		return reply{}, err
	}
	if message == nil || message.StopReason == "" {
		return reply{}, errors.New("the reply is not a message")
	}
	// The API would refuse a blank block of its own, were it sent back.
	message.Content = slices.DeleteFunc(message.Content, func(b anthropic.ContentBlockUnion) bool { return b.Type == "text" && b.Text == "" })
	if len(message.Content) > 0 {
		c.params.Messages = append(c.params.Messages, message.ToParam())
	}
	return anthropicReply(message), nil
}

func anthropicReply(message *anthropic.Message) reply {
	r := reply{usage: incident.Usage{
		Input: message.Usage.InputTokens, Output: message.Usage.OutputTokens,
		CacheWrite: message.Usage.CacheCreationInputTokens, CacheRead: message.Usage.CacheReadInputTokens,
	}}
	for _, block := range message.Content {
		switch block.Type {
		case "text":
			r.text += block.Text
		case "tool_use":
			r.calls = append(r.calls, toolCall{block.ID, block.Name, string(block.Input)})
		}
	}
	switch message.StopReason {
	case anthropic.StopReasonPauseTurn:
		r.stop = paused
	case anthropic.StopReasonMaxTokens:
		r.stop = cutShort
	case anthropic.StopReasonModelContextWindowExceeded:
		r.stop = overfull
	case anthropic.StopReasonRefusal:
		r.stop = declined
	}
	return r
}
