// Package web is the analyzer's HTTP interface: its routes, who may use them,
// and how much they take.
package web

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
)

// Config holds what the routes lead to.
type Config struct {
	WebhookSecret, AdminToken secret.Value
	// Receive takes the alerts of one request. Nil means that they are safe.
	Receive func(context.Context, []alert.Alert) (triage.Receipt, error)
	// Ready reports whether alerts can be stored.
	Ready func(context.Context) error
	// Dashboard serves every other path, to holders of AdminToken.
	Dashboard http.Handler

	Redactor   *secret.Redactor
	Registerer prometheus.Registerer
	Logger     *slog.Logger
}

// New returns the handler of every route.
func New(cfg Config) (http.Handler, error) {
	hooks, err := newWebhooks(cfg)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	for path, hook := range map[string]http.Handler{
		"/webhook":         hooks.route(source.Webhook),
		"/webhook/checkmk": hooks.route(source.Checkmk),
	} {
		mux.Handle(path, hook)
		mux.Handle(path+"/{$}", hook) // A sender would not follow a redirect.
	}
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, r *http.Request) {
		if cfg.Ready(r.Context()) != nil {
			refuse(w, http.StatusServiceUnavailable, "the database is not available")
			return
		}
		reply(w, http.StatusOK, map[string]string{"status": "ready"})
	})
	mux.Handle("/", adminOnly(cfg.AdminToken, cfg.Dashboard))
	return mux, nil
}

// NewServer returns a server that no slow or idle client can tie up. It has no
// timeout for writing, since event streams set their own.
func NewServer(handler http.Handler, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		IdleTimeout:       6 * time.Minute, // beyond Alertmanager's own, so that it is the one to hang up
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}

func refuse(w http.ResponseWriter, status int, why string) {
	reply(w, status, map[string]string{"error": why})
}
