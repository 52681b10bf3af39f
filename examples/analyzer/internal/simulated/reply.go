package simulated

import "encoding/json"

// object is a JSON object.
type object = map[string]any

// reply is an answer, or a call of the PromQL tool. Its token counts are a
// quarter of the bytes.
type reply struct {
	model, text, query string
	input              int
}

func (r reply) output() int { return (len(r.text)+len(r.query))/4 + 1 }

func (r reply) anthropic() object {
	block, stop := object{"type": "text", "text": r.text}, "end_turn"
	if r.query != "" {
		block, stop = object{"type": "tool_use", "id": "toolu_simulated", "name": queryTool, "input": object{"query": r.query}}, "tool_use"
	}
	return object{
		"id": "msg_simulated", "type": "message", "role": "assistant", "model": r.model,
		"content": []object{block}, "stop_reason": stop,
		"usage": object{"input_tokens": r.input, "output_tokens": r.output()},
	}
}

func (r reply) openAI() object {
	message, stop := object{"role": "assistant", "content": r.text}, "stop"
	if r.query != "" {
		args, _ := json.Marshal(object{"query": r.query}) // A string always marshals.
		function := object{"name": queryTool, "arguments": string(args)}
		message["tool_calls"], stop = []object{{"id": "call_simulated", "type": "function", "function": function}}, "tool_calls"
	}
	return object{
		"id": "chatcmpl-simulated", "object": "chat.completion", "model": r.model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": stop}},
		"usage":   object{"prompt_tokens": r.input, "completion_tokens": r.output(), "total_tokens": r.input + r.output()},
	}
}
