package e2e_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/breakwater/breakwater/examples/analyzer/internal/simulator"
)

// model is a simulated one, which also keeps its first requests.
type model struct {
	simulator.Model
	url string

	mu       sync.Mutex
	requests bytes.Buffer
}

func startModel(t testing.TB) *model {
	m := &model{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The model refuses half a request.
		m.mu.Lock()
		if m.requests.Len() < 32<<20 {
			m.requests.Write(body)
		}
		m.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		m.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(m.Heal)
	m.url = server.URL
	return m
}

func (m *model) anthropic() string { return "ANTHROPIC_BASE_URL=" + m.url }
func (m *model) openAI() string    { return "OPENAI_BASE_URL=" + m.url + "/v1" }

func (m *model) prompts() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests.String()
}
