package health

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/degrade"
)

const (
	// pingInterval keeps proxies from closing a quiet stream, and lets each end
	// notice that the other has gone.
	pingInterval = 15 * time.Second
	// writeTimeout is how long a client may leave an event unread, and so how long
	// one can outlast Close.
	writeTimeout = 5 * time.Second
	historySize  = 100
)

type clients struct {
	slots         chan struct{} // holds a token for each open stream
	refused, gaps atomic.Uint64
}

// snapshot is the event that a stream starts from. The map is read after the
// history, so it may already show a change that follows it, but never lacks one
// that came before.
type snapshot struct {
	healthMap
	History []degrade.Transition `json:"history"` // the oldest first
}

func (h *Handler) serveEvents(w http.ResponseWriter, r *http.Request) {
	refuse := func(why string) {
		w.Header().Set("Retry-After", "5")
		http.Error(w, "health: "+why, http.StatusServiceUnavailable)
	}
	select {
	case <-h.closed:
		refuse("shutting down")
		return
	default:
	}
	select {
	case h.clients.slots <- struct{}{}:
		defer func() { <-h.clients.slots }()
	default:
		h.clients.refused.Add(1)
		refuse("too many open streams")
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	if r.Method != http.MethodHead {
		h.follow(r, &stream{w: w, control: http.NewResponseController(w)})
	}
}

// follow sends events until the client goes, a write fails or h is closed.
func (h *Handler) follow(r *http.Request, s *stream) {
	// A browser that reconnects keeps its first URL, so the header is the newer.
	lastID := cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("last_event_id"))
	position, known := h.log.position(lastID)
	ping := time.NewTicker(pingInterval)
	defer ping.Stop()
	for first := true; s.err == nil; first = false {
		changes, grown, ok := h.log.after(position)
		if !ok || !known {
			if !first || lastID != "" {
				h.clients.gaps.Add(1)
			}
			var history []degrade.Transition
			history, position = h.log.recent(historySize)
			send(s, "snapshot", h.log.id(position), snapshot{h.healthMap(), history})
			known = true
			continue
		}
		for _, change := range changes {
			position++
			send(s, "change", h.log.id(position), change)
		}
		if !s.flush() {
			return
		}
		select {
		case <-grown:
		case <-ping.C:
			send(s, "ping", h.log.id(position), struct{}{})
		case <-r.Context().Done():
			return
		case <-h.closed:
			return
		}
	}
}

// stream writes events, and does nothing after its first error.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	err     error
}

// send writes data as JSON, which has no line break that could end the event.
func send[T any](s *stream, event, id string, data T) {
	s.write(func() error {
		text, err := json.Marshal(data)
		if err == nil {
			_, err = fmt.Fprintf(s.w, "id: %s\nevent: %s\ndata: %s\n\n", id, event, text)
		}
		return err
	})
}

func (s *stream) flush() bool {
	s.write(s.control.Flush)
	return s.err == nil
}

// write runs a write under a deadline of its own, in place of the server's. The
// deadline is lifted afterwards, since HTTP/2 would reset an idle stream at it.
func (s *stream) write(do func() error) {
	if s.err != nil {
		return
	}
	// A ResponseWriter that cannot set deadlines is left to the server's.
	_ = s.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if s.err = do(); s.err == nil {
		_ = s.control.SetWriteDeadline(time.Time{})
	}
}
