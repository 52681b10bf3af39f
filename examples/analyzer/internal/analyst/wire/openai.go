package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// DefaultOpenAIModel is the model that is used on OpenAI's own service unless
// another is named.
const DefaultOpenAIModel = openai.ChatModelGPT5_4Mini

// OpenAI is the Chat Completions API, as OpenAI, Ollama, vLLM and OpenRouter speak it.
type OpenAI struct {
	completions openai.ChatCompletionService
	key         secret.Value

	// The server's dialect, which its refusals correct.
	completionTokens atomic.Bool // it wants max_completion_tokens, not max_tokens
	noTools          atomic.Bool
}

// NewOpenAI returns the API at baseURL, or OpenAI's own if that is empty. key
// may be unset.
func NewOpenAI(transport http.RoundTripper, baseURL string, key secret.Value) *OpenAI {
	baseURL = cmp.Or(baseURL, "https://api.openai.com/v1/")
	// Unlike a client, a service that is made alone reads no OPENAI_ variable.
	o := &OpenAI{key: key, completions: openai.NewChatCompletionService(
		option.WithBaseURL(baseURL), option.WithMaxRetries(0), option.WithHTTPClient(newSender(transport)),
	)}
	// Others get max_tokens first, since some ignore the newer name in silence.
	o.completionTokens.Store(strings.Contains(baseURL, "//api.openai.com/"))
	return o
}

// Start begins a conversation.
func (o *OpenAI) Start(setup Setup) Conversation {
	c := &openAIConversation{api: o, setup: setup}
	if setup.System != "" {
		c.messages = append(c.messages, openai.SystemMessage(setup.System))
	}
	return c
}

type openAIConversation struct {
	api      *OpenAI
	setup    Setup
	messages []openai.ChatCompletionMessageParamUnion
}

func (c *openAIConversation) Send(ctx context.Context, turn Turn) (Reply, error) {
	for _, result := range turn.Results {
		c.messages = append(c.messages, openai.ToolMessage(result.Text, result.CallID))
	}
	if turn.Text != "" {
		c.messages = append(c.messages, openai.UserMessage(turn.Text))
	}
	completion, err := c.complete(ctx, turn.Last)
	if err != nil {
		return Reply{}, err
	}
	if completion == nil {
		return Reply{}, errors.New("the answer is not a completion")
	}
	if len(completion.Choices) == 0 || completion.Choices[0].FinishReason == "error" {
		// OpenRouter reports a failure behind it with a 200.
		return Reply{}, errors.New(cmp.Or(messageOf([]byte(completion.RawJSON())), "the answer holds no completion"))
	}
	reply := openAIReply(completion, len(c.messages))
	if reply.Stop == Tools {
		c.messages = append(c.messages, assistantMessage(reply))
	}
	return reply, nil
}

// complete sends the request in the dialect that the server is known to speak.
// If the server refuses the dialect, it is sent in the other: once for the name
// of the output limit, and once for tools.
func (c *openAIConversation) complete(ctx context.Context, last bool) (*openai.ChatCompletion, error) {
	var credentials []option.RequestOption
	if c.api.key.IsSet() {
		credentials = append(credentials, option.WithAPIKey(c.api.key.Get()))
	}
	completionTokens, tools := c.api.completionTokens.Load(), !c.api.noTools.Load() && len(c.setup.Tools) > 0
	for renamed := false; ; {
		completion, err := c.api.completions.New(ctx, c.params(completionTokens, tools, last), credentials...)
		refusal, ok := errors.AsType[*StatusError](err)
		switch {
		case !ok:
			if err == nil {
				c.api.completionTokens.Store(completionTokens)
			}
			return completion, err
		case tools && refusal.Says("does not support tools", "enable-auto-tool-choice", "support tool use"):
			tools = false
			c.api.noTools.Store(true)
		case !renamed && refusal.Kind == Request && refusal.Says("max_completion_tokens") &&
			refusal.Says("unsupported", "not supported", "unknown", "unrecognized", "not permitted"):
			renamed, completionTokens = true, !completionTokens
		default:
			return nil, err
		}
	}
}

func (c *openAIConversation) params(completionTokens, tools, last bool) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: c.setup.Model, Messages: c.messages}
	if completionTokens {
		params.MaxCompletionTokens = openai.Int(c.setup.MaxOutput)
	} else {
		params.MaxTokens = openai.Int(c.setup.MaxOutput)
	}
	if !tools {
		return params
	}
	for _, tool := range c.setup.Tools {
		properties, required := schema(tool)
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: tool.Name, Description: openai.String(tool.Description),
			Parameters: openai.FunctionParameters{"type": "object", "properties": properties, "required": required},
		}))
	}
	if last {
		params.ToolChoice.OfAuto = openai.String("none")
	}
	return params
}

// openAIReply makes up an ID, from position, for a call that has none.
func openAIReply(completion *openai.ChatCompletion, position int) Reply {
	choice, used := completion.Choices[0], completion.Usage
	read, written := used.PromptTokensDetails.CachedTokens, used.PromptTokensDetails.CacheWriteTokens
	reply := Reply{Text: choice.Message.Content, Usage: incident.Usage{
		Input: used.PromptTokens - read - written, Output: used.CompletionTokens, CacheWrite: written, CacheRead: read,
	}}
	for i, call := range choice.Message.ToolCalls {
		reply.Calls = append(reply.Calls, Call{
			ID:   cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", position, i)),
			Name: call.Function.Name, Args: json.RawMessage(cmp.Or(call.Function.Arguments, "{}")),
		})
	}
	switch {
	case choice.FinishReason == "content_filter", choice.Message.Refusal != "":
		reply.Stop = Refused
	case choice.FinishReason == "length":
		reply.Stop = Cut
	case len(reply.Calls) > 0: // Some servers say "stop" here.
		reply.Stop = Tools
	}
	return reply
}

func assistantMessage(reply Reply) openai.ChatCompletionMessageParamUnion {
	var message openai.ChatCompletionAssistantMessageParam
	if reply.Text != "" {
		message.Content.OfString = openai.String(reply.Text)
	}
	for _, call := range reply.Calls {
		args := string(call.Args)
		if !json.Valid(call.Args) {
			args = "{}" // A server that parses the history would refuse all of it.
		}
		message.ToolCalls = append(message.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: args},
			},
		})
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &message}
}
