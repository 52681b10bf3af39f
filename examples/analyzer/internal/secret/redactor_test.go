package secret_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

const (
	ownToken = "our/own+t0ken<1>"
	ownHook  = "https://chat.example.com/notifications/Xy7Qp2Lm9Zt4?room=ops"
)

func ownRedactor(t testing.TB) *secret.Redactor {
	token, _, _ := onDisk(t, ownToken)
	return secret.NewRedactor(token, secret.Literal(ownHook),
		secret.Literal("postgres://analyzer:d%40tabase-9@db:5432/analyzer"),
		secret.Literal("host=db user=analyzer password=keyword-form-7"))
}

func TestOurOwnSecretsGoInEverySpelling(t *testing.T) {
	r := ownRedactor(t)
	for _, spelling := range []string{
		ownToken, url.QueryEscape(ownToken), url.PathEscape(ownToken), `our/own+t0ken\u003c1\u003e`,
		ownHook, "Xy7Qp2Lm9Zt4", "d%40tabase-9", "d@tabase-9", "keyword-form-7",
	} {
		assert.Equal(t, "a[redacted]b", r.Text("a"+spelling+"b"), spelling)
	}
	const rest = "notifications for analyzer on db in room ops"
	assert.Equal(t, rest, r.Text(rest))
}

func TestAPasswordThatIsAWordLeavesAlertsAloneAndGoesFromErrors(t *testing.T) {
	r := secret.NewRedactor(secret.Literal("postgres://app:postgres@db/app"))
	a := alert.Alert{Labels: map[string]string{"namespace": "postgres"}}
	r.Alert(&a)
	assert.Equal(t, "postgres", a.Labels["namespace"])
	assert.EqualError(t, r.Error(errors.New("postgresql refused postgres")), "postgresql refused [redacted]")
}

func TestARedactedErrorKeepsItsChain(t *testing.T) {
	r := ownRedactor(t)
	err := r.Error(&url.Error{Op: "Post", URL: ownHook, Err: context.DeadlineExceeded})
	assert.Equal(t, `Post "[redacted]": context deadline exceeded`, fmt.Sprintf("%+v", err))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorAs(t, err, new(*url.Error))
	assert.NoError(t, r.Error(nil))
}

func TestNoPartOfALogLineHoldsASecret(t *testing.T) {
	var out bytes.Buffer
	options := &slog.HandlerOptions{ReplaceAttr: ownRedactor(t).ReplaceAttr}
	for _, handler := range []slog.Handler{slog.NewTextHandler(&out, options), slog.NewJSONHandler(&out, options)} {
		out.Reset()
		slog.New(handler).With("with", ownToken).WithGroup("g").Warn("message "+ownToken,
			"error", errors.New(ownToken), "bytes", []byte(ownToken), "struct", struct{ S []string }{[]string{ownToken}},
			slog.Group("inner", "s", ownToken), ownToken, "as a key", "password", "t0ken", "count", 3)
		assert.NotContains(t, out.String(), "t0ken")
		assert.Regexp(t, `WARN.*message \[redacted\].*count"?[=:]3`, out.String())
	}
}

func ordinaryAlert() alert.Alert {
	return alert.Alert{
		Name: "KubePodCrashLooping",
		Labels: map[string]string{
			"alertname": "KubePodCrashLooping", "severity": "critical", "namespace": "shop", "cluster": "prod",
			"pod": "checkout-5d9c7b7f6d-x2x9z", "node": "worker-3", "instance": "10.0.3.7:8080", "secret": "tls-cert",
		},
		Annotations: map[string]string{
			"summary":     "Pod is crash looping.",
			"description": "Pod shop/checkout-5d9c7b7f6d-x2x9z (app) is in waiting state (reason: CrashLoopBackOff).",
		},
		GeneratorURL: "http://prometheus:9090/graph?g0.expr=" + url.QueryEscape(`rate(restarts_total{namespace="shop"}[5m]) > 0`) + "&g0.tab=1",
	}
}

func TestAnOrdinaryAlertIsUntouchedAndCostsNoAllocation(t *testing.T) {
	r, a := ownRedactor(t), ordinaryAlert()
	assert.Zero(t, testing.AllocsPerRun(20, func() { r.Alert(&a) }))
	assert.Equal(t, ordinaryAlert(), a)
}

func TestAnAlertLosesCredentialsByKeyByFormAndInsideItsLink(t *testing.T) {
	a := alert.Alert{
		Fingerprint: "f1",
		Labels:      map[string]string{"db_password": "letmein", "API-Key": "abc", "secret": filler, "dsn": "mysql://app:pw@db/", "auth": "oauth2"},
		Annotations: map[string]string{"description": "sent " + ownToken, "token": "a1b2c3"},
		GeneratorURL: "http://app:pw@prometheus/graph?g0.expr=" +
			url.QueryEscape(`up{password="letmein",target="https://app:pw@shop/"}`) + "&g0.tab=1",
	}
	ownRedactor(t).Alert(&a)
	const gone = secret.Placeholder
	require.Equal(t, alert.Alert{
		Fingerprint: "f1",
		Labels:      map[string]string{"db_password": gone, "API-Key": gone, "secret": gone, "dsn": "mysql://app:" + gone + "@db/", "auth": "oauth2"},
		Annotations: map[string]string{"description": "sent " + gone, "token": gone},
		GeneratorURL: "http://app:" + gone + "@prometheus/graph?g0.expr=" +
			url.QueryEscape(`up{password="[redacted]",target="https://app:[redacted]@shop/"}`) + "&g0.tab=1",
	}, a)
}

func BenchmarkAlert(b *testing.B) {
	r, a := ownRedactor(b), ordinaryAlert()
	b.ReportAllocs()
	for b.Loop() {
		r.Alert(&a)
	}
}
