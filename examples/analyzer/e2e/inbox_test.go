package e2e_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/breakwater/breakwater/internal/testserver"
)

// message is what the docs promise of the generic webhook.
type message struct {
	Version                         int
	ID, Kind, Title, Body, Severity string
	Alerts                          []struct{ Fingerprint, Name, Analyst string }
}

// breakable is a server that can be made to answer every request with a status.
type breakable struct {
	URL    string
	status atomic.Int32
}

func startBreakable(t testing.TB, healthy http.HandlerFunc) *breakable {
	b := &breakable{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := b.status.Load(); status != 0 {
			w.WriteHeader(int(status))
			return
		}
		healthy(w, r)
	}))
	t.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

func (b *breakable) fail(status int32) { b.status.Store(status) }
func (b *breakable) mend()             { b.status.Store(0) }

// inbox is the people on call. It drops a message whose ID it has seen.
type inbox struct {
	*breakable
	t testing.TB

	mu       sync.Mutex
	messages []message
	analysts map[string]string // the latest, by fingerprint
}

func startInbox(t testing.TB) *inbox {
	in := &inbox{t: t, analysts: map[string]string{}}
	seen := map[string]bool{}
	in.breakable = startBreakable(t, func(w http.ResponseWriter, r *http.Request) {
		var m message
		if json.NewDecoder(r.Body).Decode(&m) != nil { // The sender was killed.
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		assert.Equal(t, 1, m.Version)
		in.mu.Lock()
		defer in.mu.Unlock()
		if !seen[m.ID] {
			seen[m.ID], in.messages = true, append(in.messages, m)
			for _, a := range m.Alerts {
				in.analysts[a.Fingerprint] = a.Analyst
			}
		}
	})
	return in
}

func (in *inbox) env() string { return "NOTIFY_WEBHOOK_URL=" + in.URL }

// find returns the messages of a kind, or of any if it is empty, whose title or
// body holds text.
func (in *inbox) find(kind, text string) []message {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.messages), func(m message) bool {
		return kind != "" && m.Kind != kind || !strings.Contains(m.Title+"\n"+m.Body, text)
	})
}

func (in *inbox) await(kind, text string) message {
	in.t.Helper()
	testserver.Await(in.t, "a notification of kind "+kind+" that says "+text, func() bool { return len(in.find(kind, text)) > 0 })
	return in.find(kind, text)[0]
}

// count returns how many alerts were last named with this analyst.
func (in *inbox) count(analyst string) (n int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, last := range in.analysts {
		if last == analyst {
			n++
		}
	}
	return n
}

// unnamed returns those of fingerprints that no notification has named.
func (in *inbox) unnamed(fingerprints []string) []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(fingerprints), func(f string) bool { _, ok := in.analysts[f]; return ok })
}

func (in *inbox) awaitAll(fingerprints []string) {
	in.t.Helper()
	assert.NotEmpty(in.t, fingerprints)
	testserver.Await(in.t, "every accepted alert to be named", func() bool {
		fingerprints = in.unnamed(fingerprints)
		return len(fingerprints) == 0
	})
}
