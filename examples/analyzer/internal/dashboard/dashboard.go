// Package dashboard serves the analyzer's pages and their JSON: its health, the
// incidents with all that was decided about each, and the dead letters.
//
// Pages are rendered here, with relative links, and use the styles, the script
// and the live panel of the library's health page.
package dashboard

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"

	"github.com/breakwater/breakwater/adapter/health"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/storm"
)

// Config holds what the dashboard shows. Only Store is required.
type Config struct {
	Store   *store.Store
	Tracker *degrade.Tracker
	Storm   *storm.Detector
	Breaker *breaker.Breaker
	// DailyBudget is in tokens, and 0 if there is no limit.
	DailyBudget int64
	Log         *slog.Logger
}

// Dashboard is the handler for the root of a server. It lets whoever reaches it
// read and act, so it belongs behind authentication; it refuses cross-site
// actions itself.
type Dashboard struct {
	cfg     Config
	health  *health.Handler
	pages   *template.Template
	handler http.Handler
}

//go:embed templates assets
var files embed.FS

// New returns a dashboard, which records changes of health until Close.
func New(cfg Config) (*Dashboard, error) {
	if cfg.Store == nil {
		return nil, errors.New("dashboard: Store is required")
	}
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	pages, err := template.New("").Funcs(wording()).ParseFS(files, "templates/*")
	if err != nil {
		return nil, fmt.Errorf("dashboard: %w", err)
	}
	panel, err := health.New(health.Config{Tracker: cfg.Tracker, Authorize: func(*http.Request) bool { return true }})
	if err != nil {
		return nil, err
	}
	d := &Dashboard{cfg: cfg, health: panel, pages: pages}

	mux := http.NewServeMux()
	mux.Handle("GET /health/degradation", panel)
	mux.Handle("GET /events", panel)
	mux.Handle("/api/health/", panel)
	mux.Handle("GET /assets/{file}", http.FileServerFS(files))

	mux.Handle("GET /{$}", d.page("overview.html", d.overview))
	mux.Handle("GET /incidents", d.page("incidents.html", d.incidents))
	mux.Handle("GET /incidents/{id}", d.page("incident.html", d.incident))
	mux.Handle("GET /dead-letters", d.page("letters.html", d.deadLetters))
	mux.Handle("POST /dead-letters", d.resendForm())

	mux.Handle("GET /api/incidents", d.api(d.incidents))
	mux.Handle("GET /api/incidents/{id}", d.api(d.incident))
	mux.Handle("GET /api/dead-letters", d.api(d.deadLetters))
	mux.Handle("POST /api/dead-letters/resend", d.api(func(r *http.Request) (any, error) { return d.resend(r) }))

	d.handler = http.NewCrossOriginProtection().Handler(mux)
	return d, nil
}

// ServeHTTP implements http.Handler.
func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	health.SetHeaders(w.Header())
	d.handler.ServeHTTP(w, r)
}

// Close ends the event streams, which would hold up a server's shutdown.
func (d *Dashboard) Close() { d.health.Close() }
