// Package simulator stands in for a language model, in the demo and in tests. It
// speaks enough of Anthropic's and OpenAI's APIs, and says that it is simulated.
package simulator

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// Model is an http.Handler. Its zero value is healthy, and takes any key.
type Model struct {
	mu      sync.Mutex
	status  int
	hanging chan struct{} // closed when the hang ends
	key     string
	query   string
	stats   Stats
}

// Stats counts a Model's requests.
type Stats struct {
	Calls    int // that asked for more than a probe's one token
	Analyses int // answers that it has written
	Hanging  int // requests that hang now
}

// Stats returns a snapshot.
func (m *Model) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stats
}

func (m *Model) change(apply func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	apply()
}

// Fail has every request answered with an HTTP status, until Heal.
func (m *Model) Fail(status int) { m.change(func() { m.status = status }) }

// Hang has every request wait, until Heal.
func (m *Model) Hang() {
	m.change(func() {
		if m.hanging == nil {
			m.hanging = make(chan struct{})
		}
	})
}

// Heal ends Fail and Hang.
func (m *Model) Heal() {
	m.change(func() {
		if m.hanging != nil {
			close(m.hanging)
		}
		m.status, m.hanging = 0, nil
	})
}

// RequireKey has any other key refused.
func (m *Model) RequireKey(key string) { m.change(func() { m.key = key }) }

// Query has each analysis on Anthropic's API run a PromQL query, if it is offered
// the tool, and quote the result.
func (m *Model) Query(promQL string) { m.change(func() { m.query = promQL }) }

type object = map[string]any

type request struct {
	MaxTokens int `json:"max_tokens"`
	Tools     []struct{ Name string }
	Messages  []struct{ Content json.RawMessage }
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked request
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &asked) != nil || len(asked.Messages) == 0 {
		http.Error(w, "not a request for a model", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	status, query := m.admit(r, asked.MaxTokens > 1)
	if status != 0 {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(object{"error": object{"message": "a simulated failure"}}) // The client may have gone.
		return
	}

	block, stop := object{"type": "text", "text": answer(&asked)}, "end_turn"
	if query != "" && len(asked.Tools) > 0 && len(asked.Messages) == 1 {
		block, stop = object{"type": "tool_use", "id": "call", "name": "prometheus_query", "input": object{"query": query}}, "tool_use"
	} else if asked.MaxTokens > 1 {
		m.change(func() { m.stats.Analyses++ })
	}
	input, output := len(body)/4, len(fmt.Sprint(block))/4
	reply := object{"type": "message", "role": "assistant", "content": []object{block}, "stop_reason": stop,
		"usage": object{"input_tokens": input, "output_tokens": output}}
	if strings.HasSuffix(r.URL.Path, "/chat/completions") {
		reply = object{"choices": []object{{"finish_reason": "stop", "message": object{"role": "assistant", "content": block["text"]}}},
			"usage": object{"prompt_tokens": input, "completion_tokens": output}}
	}
	_ = json.NewEncoder(w).Encode(reply) // The client may have gone.
}

// admit returns the status with which to refuse r, or else 0 and the query to run.
func (m *Model) admit(r *http.Request, counts bool) (status int, query string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if counts {
		m.stats.Calls++
	}
	if end := m.hanging; end != nil {
		m.stats.Hanging++
		m.mu.Unlock()
		select {
		case <-end:
		case <-r.Context().Done():
		}
		m.mu.Lock()
		m.stats.Hanging--
	}
	switch {
	case r.Context().Err() != nil:
		return http.StatusRequestTimeout, ""
	case m.key != "" && r.Header.Get("Authorization") != "Bearer "+m.key:
		return http.StatusUnauthorized, ""
	}
	return m.status, m.query
}

var (
	summary = regexp.MustCompile(`Annotation summary of the first: (.*?)\\n`)
	name    = regexp.MustCompile(`Name: (.*?)\\n`)
	firing  = regexp.MustCompile(`Alerts firing: \d+`)
	output  = regexp.MustCompile(`tool output.*?\\n(.*?)\\n\S*/untrusted`)
)

// answer repeats parts of the conversation, as JSON has spelled them, in the form
// of an analysis.
func answer(asked *request) string {
	var all string
	for _, message := range asked.Messages {
		all += string(message.Content)
	}
	cause := "an alert is firing."
	for _, pattern := range []*regexp.Regexp{name, summary} {
		if match := pattern.FindStringSubmatch(all); match != nil {
			cause = match[1]
		}
	}
	evidence := "- " + firing.FindString(all)
	if match := output.FindStringSubmatch(all); match != nil {
		evidence += "\n- The query gave: " + strings.NewReplacer(`\n`, " ", `\"`, `"`).Replace(match[1])
	}
	return "CAUSE: (Simulated model) " + cause + "\nEVIDENCE:\n" + evidence + "\nNEXT STEP: None: a simulated model only repeats what it was told."
}
