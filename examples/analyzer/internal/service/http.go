package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/breakwater/breakwater/examples/analyzer/internal/dashboard"
	"github.com/breakwater/breakwater/examples/analyzer/internal/dependency"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
	"github.com/breakwater/breakwater/examples/analyzer/internal/web"
)

// listen comes before all else, so that a second copy of the service stops at a
// port in use before it has touched the database.
func (s *Service) listen() (err error) {
	if s.web, err = s.listenOn("PORT", s.cfg.Port); err == nil {
		s.metrics, err = s.listenOn("METRICS_PORT", s.cfg.MetricsPort)
	}
	return err
}

func (s *Service) listenOn(variable string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(strings.Trim(s.cfg.ListenHost, "[]"), strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("LISTEN_HOST and %s: %w", variable, err)
	}
	s.onClose(func(context.Context) error {
		_ = listener.Close() // Its server, if it got one, has closed it.
		return nil
	})
	return listener, nil
}

// URL returns the address of the webhooks and the dashboard.
func (s *Service) URL() string {
	addr := s.web.Addr().(*net.TCPAddr)
	if host, err := os.Hostname(); err == nil && addr.IP.IsUnspecified() {
		return "http://" + net.JoinHostPort(host, strconv.Itoa(addr.Port))
	}
	return "http://" + addr.String()
}

func (s *Service) serve() error {
	pages, err := dashboard.New(dashboard.Config{
		Store: s.db, Tracker: s.tracker, Storm: s.storm, Breaker: s.breaker, DailyBudget: int64(s.cfg.DailyTokenBudget), Log: s.log,
	})
	if err != nil {
		return err
	}
	routes, err := web.New(web.Config{
		WebhookSecret: s.cfg.WebhookSecret, AdminToken: s.cfg.AdminToken,
		Receive: s.triage.Receive, Ready: s.ready, Dashboard: pages,
		Redactor: s.redactor, Registerer: s.registry, Logger: s.log,
	})
	if err != nil {
		pages.Close()
		return err
	}
	scrape := http.NewServeMux()
	scrape.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}))
	s.serveOn(s.metrics, scrape)
	s.serveOn(s.web, routes).RegisterOnShutdown(pages.Close)
	return nil
}

func (s *Service) serveOn(listener net.Listener, handler http.Handler) *http.Server {
	server := web.NewServer(handler, s.log)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- err
		}
	}()
	s.onClose(func(ctx context.Context) error { return errors.Join(server.Shutdown(ctx), server.Close()) })
	return server
}

// ready needs the tracker as well, since a full disk still answers reads.
func (s *Service) ready(ctx context.Context) error {
	if health := s.tracker.Health(triage.Database); !health.Paused && !dependency.InUse(health.Level) {
		return errors.New(health.Reason)
	}
	return s.db.Reachable(ctx)
}
