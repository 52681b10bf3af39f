package llm_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

type object = map[string]any

type toolSchema struct {
	Type       string
	Properties map[string]struct{ Type string }
	Required   []string
}

var echoSchema = toolSchema{"object", map[string]struct{ Type string }{"say": {"string"}}, []string{"say"}}

func checkAnthropic(t *testing.T, r *http.Request, body []byte) asked {
	assert.Equal(t, "POST /v1/messages", r.Method+" "+r.URL.Path)
	assert.NotEmpty(t, r.Header.Get("Anthropic-Version"))
	assert.Equal(t, "Bearer "+apiKey, r.Header.Get("Authorization"))
	var request struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Stream    bool
		Tools     []struct {
			Schema toolSchema `json:"input_schema"`
		}
		ToolChoice struct{ Type string } `json:"tool_choice"`
		Messages   []struct {
			Role    string
			Content []struct {
				Type, Text, ID string
				ToolUseID      string `json:"tool_use_id"`
				Content        []struct{ Text string }
			}
		}
	}
	assert.NoError(t, json.Unmarshal(body, &request))
	assert.False(t, request.Stream)
	assert.Positive(t, request.MaxTokens)
	assert.LessOrEqual(t, bytes.Count(body, []byte(`"cache_control"`)), 4)
	assert.Equal(t, "user", request.Messages[0].Role)
	got := asked{model: request.Model, maxTokens: request.MaxTokens, tools: len(request.Tools), toolsOff: request.ToolChoice.Type == "none"}
	for _, tool := range request.Tools {
		assert.Equal(t, echoSchema, tool.Schema)
	}
	var open []string // calls, whose results must come first in the next message
	for _, message := range request.Messages {
		assert.NotEmpty(t, message.Content)
		for _, block := range message.Content {
			switch {
			case block.Type == "tool_use":
				assert.NotEmpty(t, request.Tools)
				open = append(open, block.ID)
			case block.Type == "tool_result" && assert.NotEmpty(t, open):
				assert.Equal(t, open[0], block.ToolUseID)
				open, got.results = open[1:], append(got.results, block.Content[0].Text)
			case block.Type == "text":
				assert.NotEmpty(t, block.Text)
				assert.Empty(t, open)
			}
		}
	}
	assert.Empty(t, open)
	return got
}

func spellAnthropic(s say, id int) object {
	content, stop := []object{{"type": "thinking", "thinking": "Hm.", "signature": "signed"}, {"type": "text", "text": s.text}}, "end_turn"
	for n, call := range s.calls {
		input := json.RawMessage(call[1])
		if !json.Valid(input) {
			input = json.RawMessage(`{}`) // This API sends nothing else.
		}
		content, stop = append(content, object{"type": "tool_use", "id": fmt.Sprint(id, "-", n), "name": call[0], "input": input}), "tool_use"
	}
	return object{"type": "message", "role": "assistant", "content": content, "stop_reason": cmp.Or(s.stop, stop),
		"usage": object{"input_tokens": 100, "output_tokens": 20, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 1000}}
}

func checkOpenAI(t *testing.T, r *http.Request, body []byte) asked {
	assert.Equal(t, "POST /v1/chat/completions", r.Method+" "+r.URL.Path)
	assert.Equal(t, "Bearer "+apiKey, r.Header.Get("Authorization"))
	assert.Empty(t, r.Header.Get("Openai-Organization"))
	var request struct {
		Model      string
		Old        int    `json:"max_tokens"`
		New        int    `json:"max_completion_tokens"`
		ToolChoice string `json:"tool_choice"`
		Stream     bool
		Tools      []struct {
			Type     string
			Function struct{ Parameters toolSchema }
		}
		Messages []struct {
			Role, Content string
			ToolCallID    string `json:"tool_call_id"`
			ToolCalls     []struct {
				ID, Type string
				Function struct{ Arguments string }
			} `json:"tool_calls"`
		}
	}
	assert.NoError(t, json.Unmarshal(body, &request))
	assert.False(t, request.Stream)
	assert.NotEqual(t, request.Old == 0, request.New == 0, "one limit, and not both")
	got := asked{model: request.Model, maxTokens: request.Old + request.New, tools: len(request.Tools), toolsOff: request.ToolChoice == "none"}
	for _, tool := range request.Tools {
		assert.Equal(t, "function", tool.Type)
		assert.Equal(t, echoSchema, tool.Function.Parameters)
	}
	var open []string
	for _, message := range request.Messages {
		if message.Role == "tool" && assert.NotEmpty(t, open) {
			assert.Equal(t, open[0], message.ToolCallID)
			open, got.results = open[1:], append(got.results, message.Content)
			continue
		}
		assert.Empty(t, open)
		for _, call := range message.ToolCalls {
			assert.True(t, json.Valid([]byte(call.Function.Arguments)))
			assert.Equal(t, "function", call.Type)
			open = append(open, call.ID)
		}
	}
	assert.Empty(t, open)
	return got
}

func spellOpenAI(s say, id int) object {
	calls, finish := []object{}, "stop"
	for n, call := range s.calls {
		function := object{"name": call[0], "arguments": call[1]}
		calls, finish = append(calls, object{"type": "function", "id": fmt.Sprint(id, "-", n), "function": function}), "tool_calls"
	}
	finish = cmp.Or(map[string]string{"max_tokens": "length", "refusal": "content_filter"}[s.stop], finish)
	return object{
		"choices": []object{{"finish_reason": finish, "message": object{"role": "assistant", "content": s.text, "tool_calls": calls}}},
		"usage":   object{"prompt_tokens": 1100, "completion_tokens": 20, "prompt_tokens_details": object{"cached_tokens": 1000}},
	}
}
