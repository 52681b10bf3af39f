package llm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/llm"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
	"github.com/breakwater/breakwater/internal/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	apiKey     = "our-own-key-1"
	goodAnswer = "CAUSE: The disk is full.\nEVIDENCE:\n- 0 bytes free\nNEXT STEP: Delete old logs."
)

// say is one scripted reply, which a server spells in its own API's way.
type say struct {
	text, stop string // stop is Anthropic's name for it
	calls      [][2]string
	status     int
	body       string
	retryAfter string
	hang       bool
}

// server checks the shape of each request as its API would, and replies from a
// script. The last reply of the script stands for all that follow.
type server struct {
	analyst incident.Analyst
	url     string

	mu       sync.Mutex
	script   []say
	requests []asked
}

// asked is what a request said, whichever API it was in.
type asked struct {
	raw, model string
	maxTokens  int
	tools      int
	toolsOff   bool
	results    []string
}

func startServer(t *testing.T, analyst incident.Analyst, script ...say) *server {
	s := &server{analyst: analyst, script: script}
	check, spell := checkAnthropic, spellAnthropic
	if analyst == incident.OpenAI {
		check, spell = checkOpenAI, spellOpenAI
	}
	httpServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // check fails on half of one.
		s.mu.Lock()
		request := check(t, r, body)
		request.raw = string(body)
		s.requests = append(s.requests, request)
		next, id := s.script[0], len(s.requests)
		s.script = s.script[min(1, len(s.script)-1):]
		s.mu.Unlock()

		w.Header().Set("Content-Type", "application/json")
		switch {
		case next.hang:
			<-r.Context().Done()
		case next.status != 0:
			w.Header().Set("Retry-After", next.retryAfter)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(next.status)
			fmt.Fprint(w, next.body)
		default:
			assert.NoError(t, json.NewEncoder(w).Encode(spell(next, id)))
		}
	}))
	t.Cleanup(httpServer.Close)
	s.url = httpServer.URL
	return s
}

func (s *server) asked() []asked {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *server) nowSay(script ...say) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

func (s *server) subsystem() string { return "llm:" + string(s.analyst) }

type rig struct {
	*llm.Pool
	t   *testing.T
	cfg llm.Config
}

// newRig returns a pool of servers, with a tool that echoes its argument.
func newRig(t *testing.T, adjust func(*llm.Config), servers ...*server) rig {
	t.Helper()
	tracker, err := degrade.New(degrade.Config{FailureThreshold: 2})
	require.NoError(t, err)
	key := secret.Literal(apiKey)
	cfg := llm.Config{
		ClaudeModels: map[alert.Severity]string{alert.Critical: "large", alert.Warning: "small", alert.Info: "small"},
		Rounds:       map[alert.Severity]int{alert.Critical: 4, alert.Warning: 2},
		Tools: []incident.Tool{{
			Name: "echo", Description: "Repeats.", Params: []incident.Param{{Name: "say", Type: "string", Description: "What.", Required: true}},
			Run: func(_ context.Context, raw json.RawMessage) (string, error) {
				var args struct{ Say string }
				if json.Unmarshal(raw, &args) != nil || args.Say == "" {
					return "", errors.New("say is required")
				}
				return args.Say, nil
			},
		}},
		Timeout: testserver.Patience, ProbeInterval: time.Hour, Concurrency: 10,
		Tracker: tracker, Redactor: secret.NewRedactor(key), Registerer: prometheus.NewRegistry(),
	}
	for _, s := range servers {
		if s.analyst == incident.OpenAI {
			cfg.OpenAIURL, cfg.OpenAIKey, cfg.OpenAIModel = s.url+"/v1", key, "local"
		} else {
			cfg.AnthropicURL, cfg.AnthropicKey = s.url, key
		}
	}
	if adjust != nil {
		adjust(&cfg)
	}
	pool, err := llm.New(cfg)
	require.NoError(t, err)
	for _, d := range pool.Dependencies() {
		tracker.ScheduleProbe(d.Name, d.Probe, d.Interval)
	}
	t.Cleanup(func() {
		assert.NoError(t, tracker.Stop(context.Background()))
		pool.Close()
	})
	return rig{pool, t, cfg}
}

// eachAPI runs test with a server of each kind.
func eachAPI(t *testing.T, test func(t *testing.T, s *server), script ...say) {
	t.Helper()
	for _, analyst := range []incident.Analyst{incident.Anthropic, incident.OpenAI} {
		t.Run(string(analyst), func(t *testing.T) { test(t, startServer(t, analyst, script...)) })
	}
}

func caseOf(severity alert.Severity) incident.Case {
	return incident.Case{Firing: 1, Alerts: []alert.Alert{{
		Source: alert.Alertmanager, Name: "DiskFull", Severity: severity, Annotations: map[string]string{"runbook_url": "https://runbooks.example.com/disk"},
	}}}
}

func (r rig) analyze() (incident.Analysis, error) {
	return r.Analyze(r.t.Context(), caseOf(alert.Warning), false)
}

func (r rig) level(subsystem string) degrade.Level { return r.cfg.Tracker.Health(subsystem).Level }

func permanent(err error) bool {
	var e interface{ Permanent() bool }
	return errors.As(err, &e) && e.Permanent()
}

func rejected(err error) bool {
	var e interface{ Rejected() bool }
	return errors.As(err, &e) && e.Rejected()
}
