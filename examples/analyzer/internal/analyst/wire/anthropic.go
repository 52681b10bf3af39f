package wire

import (
	"context"
	"errors"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// DefaultClaudeModel is the Anthropic model that is used unless another is named.
const DefaultClaudeModel = anthropic.ModelClaudeSonnet5_5

// Anthropic is the Messages API.
type Anthropic struct {
	messages   anthropic.MessageService
	key, token secret.Value
}

// NewAnthropic returns the API at baseURL, or Anthropic's own if that is empty.
// It sends key as x-api-key and token as a Bearer, whichever are set.
func NewAnthropic(transport http.RoundTripper, baseURL string, key, token secret.Value) *Anthropic {
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(), option.WithoutOpenTelemetry(),
		option.WithMaxRetries(0), option.WithHTTPClient(newSender(transport)),
	}
	if baseURL != "" {
		options = append(options, option.WithBaseURL(baseURL))
	}
	return &Anthropic{anthropic.NewClient(options...).Messages, key, token}
}

// Start begins a conversation.
func (a *Anthropic) Start(setup Setup) Conversation {
	c := &anthropicConversation{api: a, params: anthropic.MessageNewParams{Model: setup.Model, MaxTokens: setup.MaxOutput}}
	if setup.System != "" {
		// Tools come before the system prompt, so this one mark caches both.
		c.params.System = []anthropic.TextBlockParam{{Text: setup.System, CacheControl: anthropic.NewCacheControlEphemeralParam()}}
	}
	for _, tool := range setup.Tools {
		properties, required := schema(tool)
		c.params.Tools = append(c.params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: tool.Name, Description: anthropic.String(tool.Description),
			InputSchema: anthropic.ToolInputSchemaParam{Properties: properties, Required: required},
		}})
	}
	return c
}

type anthropicConversation struct {
	api    *Anthropic
	params anthropic.MessageNewParams
}

func (c *anthropicConversation) Send(ctx context.Context, turn Turn) (Reply, error) {
	var blocks []anthropic.ContentBlockParamUnion
	for _, result := range turn.Results {
		blocks = append(blocks, anthropic.NewToolResultBlock(result.CallID, result.Text, result.Failed))
	}
	if turn.Text != "" {
		blocks = append(blocks, anthropic.NewTextBlock(turn.Text))
	}
	if len(blocks) > 0 {
		c.params.Messages = append(c.params.Messages, anthropic.NewUserMessage(blocks...))
		if !turn.Last {
			// The next round reads all of this from the cache. The mark moves along
			// with the conversation, since a request may have only four.
			mark := blocks[len(blocks)-1].GetCacheControl()
			*mark = anthropic.NewCacheControlEphemeralParam()
			defer func() { *mark = anthropic.CacheControlEphemeralParam{} }()
		}
	}
	if turn.Last && len(c.params.Tools) > 0 {
		c.params.ToolChoice = anthropic.ToolChoiceUnionParam{OfNone: &anthropic.ToolChoiceNoneParam{}}
	}

	message, err := c.api.messages.New(ctx, c.params, c.api.credentials()...)
	if err != nil {
		return Reply{}, err
	}
	if message == nil || message.StopReason == "" && len(message.Content) == 0 {
		return Reply{}, errors.New("the answer is not a message")
	}
	reply := anthropicReply(message)
	if reply.Stop == Tools || reply.Stop == Paused && len(message.Content) > 0 {
		c.params.Messages = append(c.params.Messages, message.ToParam()) // with its thinking, which must come back
	}
	return reply, nil
}

func (a *Anthropic) credentials() (options []option.RequestOption) {
	if a.key.IsSet() {
		options = append(options, option.WithAPIKey(a.key.Get()))
	}
	if a.token.IsSet() {
		options = append(options, option.WithAuthToken(a.token.Get()))
	}
	return options
}

func anthropicReply(message *anthropic.Message) Reply {
	used := message.Usage
	reply := Reply{Usage: incident.Usage{
		Input: used.InputTokens, Output: used.OutputTokens,
		CacheWrite: used.CacheCreationInputTokens, CacheRead: used.CacheReadInputTokens,
	}}
	for _, block := range message.Content {
		switch block.Type {
		case "text":
			reply.Text += block.Text
		case "tool_use":
			reply.Calls = append(reply.Calls, Call{ID: block.ID, Name: block.Name, Args: block.Input})
		}
	}
	switch reason := message.StopReason; {
	case reason == anthropic.StopReasonRefusal:
		reply.Stop = Refused
	case reason == anthropic.StopReasonMaxTokens:
		reply.Stop = Cut
	case reason == anthropic.StopReasonModelContextWindowExceeded:
		reply.Stop = ContextFull
	case len(reply.Calls) > 0:
		reply.Stop = Tools
	case reason == anthropic.StopReasonPauseTurn:
		reply.Stop = Paused
	}
	return reply
}
