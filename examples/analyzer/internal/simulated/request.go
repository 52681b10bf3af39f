package simulated

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const queryTool = "prometheus_query"

// request is what matters of a request in either API.
type request struct {
	Model               string
	MaxTokens           int             `json:"max_tokens"`
	MaxCompletionTokens int             `json:"max_completion_tokens"`
	ToolChoice          json.RawMessage `json:"tool_choice"`
	Tools               []tool
	Messages            []struct {
		Role    string
		Content content
	}
	bytes int
}

type tool struct {
	Name     string
	Function struct{ Name string }
}

// content is a message's text, and the text of the tool results in it.
type content struct{ text, results string }

func (c *content) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &c.text) == nil {
		return nil
	}
	var blocks []struct {
		Text    string
		Content content
	}
	err := json.Unmarshal(data, &blocks)
	for _, block := range blocks {
		c.text += block.Text
		c.results += block.Content.text
	}
	return err
}

func readRequest(r io.Reader) (*request, error) {
	body, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	req := &request{bytes: len(body)}
	return req, json.Unmarshal(body, req)
}

func (r *request) isProbe() bool { return max(r.MaxTokens, r.MaxCompletionTokens) == 1 }

func (r *request) mayQuery() bool {
	return !strings.Contains(string(r.ToolChoice), "none") &&
		slices.ContainsFunc(r.Tools, func(t tool) bool { return t.Name == queryTool || t.Function.Name == queryTool })
}

var (
	nameLine   = regexp.MustCompile(`(?m)^Alert: (.*)$`)
	firingLine = regexp.MustCompile(`(?m)^Firing: (\d+)$`)
	factLine   = regexp.MustCompile(`(?m)^  ((?:summary|namespace|node|host)(?::| differs) .*)$`)
	marking    = regexp.MustCompile(`</?untrusted_data[^>]*>`)
)

func (r *request) answer(query string) reply {
	var prompt, results string
	for _, message := range r.Messages {
		switch results += message.Content.results; message.Role {
		case "user":
			prompt += message.Content.text
		case "tool":
			results += message.Content.text
		}
	}
	out := reply{model: r.Model, input: r.bytes / 4}
	switch {
	case r.isProbe():
		out.text = "ok"
	case query != "" && results == "" && r.mayQuery():
		out.query = query
	default:
		out.text = analysis(prompt, results)
	}
	return out
}

func analysis(prompt, results string) string {
	field := func(line *regexp.Regexp) string {
		if match := line.FindStringSubmatch(prompt); match != nil {
			return match[1]
		}
		return "unknown"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "CAUSE: Simulated analysis of %s, with %s firing.\nEVIDENCE:\n", field(nameLine), field(firingLine))
	if results != "" {
		fmt.Fprintf(&b, "- The query returned: %s\n", strings.Join(strings.Fields(marking.ReplaceAllString(results, "")), " "))
	}
	for _, fact := range factLine.FindAllStringSubmatch(prompt, 3) {
		fmt.Fprintf(&b, "- %s\n", fact[1])
	}
	return b.String() + "NEXT STEP: None: this answer is simulated, and no model wrote it."
}
