package health

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/breakwater/breakwater/degrade"
)

// healthMap is the JSON of the "degradation" route.
type healthMap struct {
	Level      degrade.Level               `json:"level"`
	Subsystems map[string]degrade.Snapshot `json:"subsystems"`
	Now        time.Time                   `json:"now"` // so that a page need not trust its own clock
	Actions    bool                        `json:"actions"`
}

// healthMap takes the overall level from the snapshots that it holds, so that
// the two always agree.
func (h *Handler) healthMap() healthMap {
	m := healthMap{Subsystems: map[string]degrade.Snapshot{}, Now: time.Now(), Actions: h.authorize != nil}
	for name, snapshot := range h.tracker.All() {
		// Of names that differ only in invalid bytes, the worst is shown.
		name = shownName(name)
		if other, taken := m.Subsystems[name]; !taken || snapshot.Level.Compare(other.Level) > 0 {
			m.Subsystems[name] = snapshot
		}
		if snapshot.Level.Compare(m.Level) > 0 {
			m.Level = snapshot.Level
		}
	}
	return m
}

// shownName is a name as JSON can carry it.
func shownName(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

func (h *Handler) serveMap(w http.ResponseWriter, _ *http.Request) { writeJSON(w, h.healthMap()) }

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The client has gone.
}
