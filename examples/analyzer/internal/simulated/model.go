// Package simulated stands in for a model provider, in the demo and in tests.
// It is no model: it repeats what the prompt says, and labels that as simulated.
package simulated

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
)

// Model is an http.Handler that speaks Anthropic's API at any path that ends in
// /messages, and OpenAI's at any that ends in /chat/completions. The zero Model
// is healthy and takes any key. It may be switched while it serves.
type Model struct {
	mu       sync.Mutex
	status   int           // 0 while healthy
	released chan struct{} // not nil while it hangs
	key      string
	query    string

	calls, analyses, probes, hanging int
}

// Heal ends Fail and Hang. Calls that were hanging are answered.
func (m *Model) Heal() { m.Fail(0) }

// Fail answers every call with an HTTP status, those that were hanging too.
func (m *Model) Fail(status int) {
	m.locked(func() {
		m.status = status
		if m.released != nil {
			close(m.released)
			m.released = nil
		}
	})
}

// Hang holds every call until its client gives up, or until Heal or Fail.
func (m *Model) Hang() {
	m.locked(func() {
		if m.released == nil {
			m.released = make(chan struct{})
		}
	})
}

// RequireKey answers 401 to a call with any other key. "" takes any key.
func (m *Model) RequireKey(key string) { m.locked(func() { m.key = key }) }

// Query has the model run promQL whenever it is offered the PromQL tool, and
// quote the result in its answer.
func (m *Model) Query(promQL string) { m.locked(func() { m.query = promQL }) }

// Calls counts the requests that were not probes, whatever became of them.
func (m *Model) Calls() int { return m.read(&m.calls) }

// Analyses counts the calls that were answered with an analysis.
func (m *Model) Analyses() int { return m.read(&m.analyses) }

// Probes counts the requests for one token, whatever became of them.
func (m *Model) Probes() int { return m.read(&m.probes) }

// Hanging is the number of requests that are being held now.
func (m *Model) Hanging() int { return m.read(&m.hanging) }

func (m *Model) locked(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
}

func (m *Model) read(counter *int) (n int) {
	m.locked(func() { n = *counter })
	return n
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var encode func(reply) object
	switch {
	case strings.HasSuffix(r.URL.Path, "/messages"):
		encode = reply.anthropic
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		encode = reply.openAI
	default:
		refuse(w, http.StatusNotFound)
		return
	}
	req, err := readRequest(http.MaxBytesReader(w, r.Body, 8<<20))
	if err != nil {
		refuse(w, http.StatusBadRequest)
		return
	}
	status, query := m.admit(r, req.isProbe())
	if status != 0 {
		refuse(w, status)
		return
	}
	answer := req.answer(query)
	if !req.isProbe() && answer.query == "" {
		m.locked(func() { m.analyses++ })
	}
	respond(w, http.StatusOK, encode(answer))
}

// admit counts a request, waits out a hang, and returns the status to fail with, or 0.
func (m *Model) admit(r *http.Request, probe bool) (status int, query string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if probe {
		m.probes++
	} else {
		m.calls++
	}
	if released := m.released; released != nil {
		m.hanging++
		m.mu.Unlock()
		select {
		case <-released:
		case <-r.Context().Done():
		}
		m.mu.Lock()
		m.hanging--
	}
	switch {
	case r.Context().Err() != nil:
		return http.StatusGatewayTimeout, ""
	case m.key != "" && r.Header.Get("X-Api-Key") != m.key && r.Header.Get("Authorization") != "Bearer "+m.key:
		return http.StatusUnauthorized, ""
	}
	return m.status, m.query
}

func refuse(w http.ResponseWriter, status int) {
	message := strings.TrimSpace("simulated failure " + http.StatusText(status))
	respond(w, status, object{"type": "error", "error": object{"type": "api_error", "message": message}})
}

func respond(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have left.
}
