package health

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/internal/fault"
)

// Config describes a Handler.
type Config struct {
	// Tracker is what is served. Nil is Healthy, with no subsystems.
	Tracker *degrade.Tracker
	// Authorize says whether a request may probe, pause, resume or approve. If it
	// is nil, none may. It is not asked about cross-site requests, which never may.
	Authorize func(*http.Request) bool
	// Buffer is the number of changes kept for streams that reconnect or fall
	// behind. One that has missed more gets a snapshot. The default is 1024.
	Buffer int
	// MaxClients caps the open streams. Further ones get 503. The default is 256.
	MaxClients int
}

// Handler is an http.Handler over one Tracker. It starts no goroutine, and is
// safe for concurrent use. A nil *Handler answers 404.
type Handler struct {
	tracker   *degrade.Tracker
	authorize func(*http.Request) bool
	origins   http.CrossOriginProtection
	log       *changeLog
	clients   clients
	closed    <-chan struct{}
	close     func()
}

// New returns a handler, which records the Tracker's changes from now until
// Close, or an error that names the field that is wrong.
func New(config Config) (*Handler, error) {
	if err := cmp.Or(fault.NotNegative("Buffer", config.Buffer), fault.NotNegative("MaxClients", config.MaxClients)); err != nil {
		return nil, fmt.Errorf("health: %w", err)
	}
	h := &Handler{tracker: config.Tracker, authorize: config.Authorize, log: newChangeLog(cmp.Or(config.Buffer, 1024))}
	h.clients.slots = make(chan struct{}, cmp.Or(config.MaxClients, 256))
	open, cancel := context.WithCancel(context.Background())
	unwatch := config.Tracker.Watch(h.log.add)
	h.closed, h.close = open.Done(), func() {
		cancel()
		unwatch()
	}
	return h, nil
}

// Close ends the streams, refuses new ones, and stops watching the Tracker. Give
// it to [http.Server.RegisterOnShutdown], or Shutdown waits for every open page.
func (h *Handler) Close() {
	if h != nil {
		h.close()
	}
}

// Stats is a snapshot of a Handler.
type Stats struct {
	Clients int    // open streams
	Refused uint64 // streams that found MaxClients open
	Gaps    uint64 // times that a stream had missed more than could be replayed
}

// Stats returns a snapshot.
func (h *Handler) Stats() Stats {
	if h == nil {
		return Stats{}
	}
	return Stats{Clients: len(h.clients.slots), Refused: h.clients.refused.Load(), Gaps: h.clients.gaps.Load()}
}

// ServeHTTP implements http.Handler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h == nil {
		http.NotFound(w, r)
		return
	}
	SetHeaders(w.Header())
	name := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
	allowed, serve := http.MethodGet, http.NotFound
	switch name {
	case "", "health.js", "health.css", "health.svg":
		serve = func(w http.ResponseWriter, _ *http.Request) { serveFile(w, cmp.Or(name, "index.html")) }
	case "degradation":
		serve = h.serveMap
	case "events":
		serve = h.serveEvents
	case "probe", "pause", "resume", "approve":
		allowed, serve = http.MethodPost, func(w http.ResponseWriter, r *http.Request) { h.serveAction(w, r, name) }
	default:
		allowed = r.Method
	}
	if r.Method != allowed && (r.Method != http.MethodHead || allowed != http.MethodGet) {
		w.Header().Set("Allow", allowed)
		http.Error(w, "health: this takes "+allowed+" only", http.StatusMethodNotAllowed)
		return
	}
	serve(w, r)
}
