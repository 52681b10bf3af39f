package source_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
)

func TestGrafanasValuesAndLinksBecomeAnnotations(t *testing.T) {
	a := parse(t, string(sample(t, "grafana-firing")))[0]
	assert.Equal(t, alert.Grafana, a.Source)
	assert.Equal(t, time.Date(2027, 1, 2, 14, 4, 10, 0, time.UTC), a.StartsAt)
	assert.False(t, a.Test)
	assert.Equal(t, map[string]string{
		"summary":       "Memory use on db-1 is above 90%.",
		"values":        "B=94.25, C=1",
		"value_string":  "[ var='B' labels={instance=db-1:9100} value=94.25 ], [ var='C' labels={instance=db-1:9100} value=1 ]",
		"silence_url":   "https://grafana.example.com/alerting/silence/new?alertmanager=grafana&matcher=alertname%3DHighMemoryUsage",
		"dashboard_url": "https://grafana.example.com/d/nodes?orgId=1",
		"panel_url":     "https://grafana.example.com/d/nodes?orgId=1&viewPanel=4",
	}, a.Annotations)
}

func TestGrafanasTestButtonIsMarked(t *testing.T) {
	a := parse(t, string(sample(t, "grafana-test")))[0]
	assert.True(t, a.Test)
	assert.NotContains(t, a.Annotations, "values")
}

func TestSigned(t *testing.T) {
	sign := func(key, text string) string {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(text))
		return hex.EncodeToString(mac.Sum(nil))
	}
	now := time.Unix(1_800_000_000, 0)
	for name, c := range map[string]struct {
		key, signature, stamp string
		want                  bool
	}{
		"of the body":          {"key", sign("key", "body"), "", true},
		"in capitals":          {"key", strings.ToUpper(sign("key", "body")), "", true},
		"with a timestamp":     {"key", sign("key", "1799999700:body"), "1799999700", true},
		"too old":              {"key", sign("key", "1799999699:body"), "1799999699", false},
		"from the future":      {"key", sign("key", "1800000301:body"), "1800000301", false},
		"timestamp renewed":    {"key", sign("key", "1700000000:body"), "1800000000", false},
		"timestamp removed":    {"key", sign("key", "1700000000:body"), "", false},
		"timestamp unreadable": {"key", sign("key", "now:body"), "now", false},
		"another body":         {"key", sign("key", "other"), "", false},
		"another key":          {"key", sign("other", "body"), "", false},
		"no key":               {"", sign("", "body"), "", false},
		"no signature":         {"key", "", "", false},
	} {
		for _, stampHeader := range []string{"X-Grafana-Alerting-Timestamp", "X-Grafana-Alerting-Signature-Timestamp"} {
			h := http.Header{"X-Grafana-Alerting-Signature": {c.signature}, stampHeader: {c.stamp}}
			assert.Equal(t, c.want, source.Signed(h, []byte("body"), c.key, now), name)
		}
	}
}
