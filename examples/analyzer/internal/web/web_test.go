package web_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
	"github.com/breakwater/breakwater/examples/analyzer/internal/triage"
	"github.com/breakwater/breakwater/examples/analyzer/internal/web"
)

const (
	payload = `{"alerts": [{"labels": {"alertname": "Crash"}}]}`
	bearer  = "Bearer hook-secret"
)

func newHandler(t *testing.T, adjust func(*web.Config)) http.Handler {
	t.Helper()
	cfg := web.Config{
		WebhookSecret: secret.Literal("hook-secret"), AdminToken: secret.Literal("admin-token"),
		Receive: func(_ context.Context, alerts []alert.Alert) (triage.Receipt, error) {
			return triage.Receipt{New: len(alerts)}, nil
		},
		Ready:      func(context.Context) error { return nil },
		Dashboard:  http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }),
		Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
	}
	if adjust != nil {
		adjust(&cfg)
	}
	handler, err := web.New(cfg)
	require.NoError(t, err)
	return handler
}

// call makes a request such as "POST /webhook", with headers as name, value.
func call(h http.Handler, request string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, path, body), httptest.NewRecorder()
	for n := 0; n < len(headers); n += 2 {
		r.Header.Set(headers[n], headers[n+1])
	}
	h.ServeHTTP(w, r)
	return w
}

func sign(body, key string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

func TestEachRouteOpensToItsOwnSecretAlone(t *testing.T) {
	h := newHandler(t, nil)
	for _, c := range []struct {
		request, header, value string
		want                   int
	}{
		{"POST /webhook", "Authorization", bearer, 202},
		{"POST /webhook/", "Authorization", "bearer  hook-secret ", 202},
		{"POST /webhook", "Authorization", "Basic YW55Omhvb2stc2VjcmV0", 202},
		{"POST /webhook", "X-Grafana-Alerting-Signature", sign(payload, "hook-secret"), 202},
		{"POST /webhook", "X-Grafana-Alerting-Signature", sign(payload, "other"), 401},
		{"POST /webhook", "Authorization", "Bearer admin-token", 401},
		{"POST /webhook", "Authorization", "Bearer ", 401},
		{"POST /webhook/checkmk", "Accept", "*/*", 401},
		{"GET /webhook", "Authorization", bearer, 405},
		{"GET /health", "Accept", "*/*", 200},
		{"GET /ready", "Accept", "*/*", 200},
		{"GET /health/degradation", "Authorization", bearer, 401},
		{"GET /", "Authorization", "Bearer admin-token", http.StatusTeapot},
	} {
		assert.Equal(t, c.want, call(h, c.request, strings.NewReader(payload), c.header, c.value).Code, c)
	}
}

func TestDashboardIsClosedWithoutAnAdminToken(t *testing.T) {
	h := newHandler(t, func(cfg *web.Config) { cfg.AdminToken = secret.Value{} })
	w := call(h, "GET /", nil, "Authorization", "Bearer ")
	assert.Equal(t, http.StatusForbidden, w.Code)
	assert.Contains(t, w.Body.String(), "ADMIN_TOKEN")
}

func TestOnlyReadyDependsOnTheDatabase(t *testing.T) {
	h := newHandler(t, func(cfg *web.Config) { cfg.Ready = func(context.Context) error { return assert.AnError } })
	assert.Equal(t, http.StatusServiceUnavailable, call(h, "GET /ready", nil).Code)
	assert.Equal(t, http.StatusOK, call(h, "GET /health", nil).Code)
}

func TestBadBodyGetsItsCauseAndOneBadAlertSparesTheRest(t *testing.T) {
	h := newHandler(t, nil)
	w := call(h, "POST /webhook", strings.NewReader(`{"alerts": [`), "Authorization", bearer)
	assert.Equal(t, http.StatusBadRequest, w.Code)
	assert.Contains(t, w.Body.String(), "JSON")

	w = call(h, "POST /webhook", strings.NewReader(`{"alerts": [7, {"labels": {"alertname": "Crash"}}]}`), "Authorization", bearer)
	assert.Equal(t, http.StatusAccepted, w.Code)
	assert.Contains(t, w.Body.String(), `"new":1`)
	assert.Contains(t, w.Body.String(), `"skipped":[`)
}

func TestAlertsThatCannotBeStoredGetA503(t *testing.T) {
	h := newHandler(t, func(cfg *web.Config) {
		cfg.Receive = func(context.Context, []alert.Alert) (triage.Receipt, error) {
			return triage.Receipt{}, triage.ErrBacklog
		}
	})
	w := call(h, "POST /webhook", strings.NewReader(payload), "Authorization", bearer)
	assert.Equal(t, http.StatusServiceUnavailable, w.Code)
	assert.Contains(t, w.Body.String(), "MAX_PENDING")
}

func TestBodyMayBe32MiBAndNoMore(t *testing.T) {
	h := newHandler(t, nil)
	padded := payload + strings.Repeat(" ", source.MaxBody+1-len(payload))
	assert.Equal(t, http.StatusAccepted, call(h, "POST /webhook", strings.NewReader(padded[:source.MaxBody]), "Authorization", bearer).Code)

	declared := strings.NewReader(padded)
	assert.Equal(t, http.StatusRequestEntityTooLarge, call(h, "POST /webhook", declared, "Authorization", bearer).Code)
	assert.Equal(t, len(padded), declared.Len(), "a declared length is refused unread")

	chunked := io.MultiReader(strings.NewReader(padded))
	assert.Equal(t, http.StatusRequestEntityTooLarge, call(h, "POST /webhook", chunked, "Authorization", bearer).Code)
}

func TestStrangersWhoStallCannotKeepSendersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHandler(t, nil)
		stalled, end := io.Pipe()
		var strangers sync.WaitGroup
		for range 200 {
			strangers.Go(func() { call(h, "POST /webhook", stalled, "X-Grafana-Alerting-Signature", "00") })
		}
		synctest.Wait()
		assert.Equal(t, http.StatusAccepted, call(h, "POST /webhook", strings.NewReader(payload), "Authorization", bearer).Code)
		require.NoError(t, end.Close())
		strangers.Wait()
	})
}
