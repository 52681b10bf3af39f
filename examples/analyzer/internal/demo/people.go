package demo

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
)

// message is what the generic webhook sends.
type message struct {
	Kind, Title, Body string
	Alerts            []struct{ Fingerprint, Analyst string }
}

func (m message) byline() string {
	if len(m.Alerts) == 0 {
		return ""
	}
	return fmt.Sprintf("  [%s, by %s]", m.Kind, m.Alerts[0].Analyst)
}

// people is the channel: it keeps what those on call would have been told.
type people struct {
	mu       sync.Mutex
	messages []message
	shown    int
	analysts map[string]string // the latest, by fingerprint
}

func newPeople() *people { return &people{analysts: map[string]string{}} }

func (p *people) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m message
	if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.messages = append(p.messages, m)
	for _, a := range m.Alerts {
		p.analysts[a.Fingerprint] = a.Analyst
	}
}

// news returns the messages that have come since the last call.
func (p *people) news() []message {
	p.mu.Lock()
	defer p.mu.Unlock()
	news := p.messages[p.shown:]
	p.shown = len(p.messages)
	return news
}

func anything(message) bool { return true }

func ofKind(kind string) func(message) bool { return func(m message) bool { return m.Kind == kind } }

func (p *people) count(match func(message) bool) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.messages {
		if match(m) {
			n++
		}
	}
	return n
}

// unheard counts the fingerprints that no message has named.
func (p *people) unheard(fingerprints map[string]bool) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for fingerprint := range fingerprints {
		if _, named := p.analysts[fingerprint]; !named {
			n++
		}
	}
	return n
}

// lastToldBy counts the alerts whose latest analysis is by analyst.
func (p *people) lastToldBy(analyst string) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, last := range p.analysts {
		if last == analyst {
			n++
		}
	}
	return n
}
