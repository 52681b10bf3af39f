package source

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"time"
)

// signatureAge is how far a signed timestamp may be from now.
const signatureAge = 5 * time.Minute

// Signed reports whether the request has Grafana's signature of body under key.
// If it has a timestamp, that is signed too and must be within five minutes of now.
func Signed(h http.Header, body []byte, key string, now time.Time) bool {
	signature, err := hex.DecodeString(strings.TrimSpace(h.Get("X-Grafana-Alerting-Signature")))
	if err != nil || key == "" || len(signature) != sha256.Size {
		return false
	}
	mac := hmac.New(sha256.New, []byte(key))
	// Grafana's user names this header. These two names are the usual choices.
	if stamp := cmp.Or(h.Get("X-Grafana-Alerting-Timestamp"), h.Get("X-Grafana-Alerting-Signature-Timestamp")); stamp != "" {
		if now.Sub(parseTime(stamp)).Abs() > signatureAge {
			return false
		}
		mac.Write([]byte(stamp + ":"))
	}
	mac.Write(body)
	return hmac.Equal(signature, mac.Sum(nil))
}

// readGrafanaField keeps what Grafana adds to an alert as an annotation, and
// skips any other field.
func (r *reader) readGrafanaField(name string, annotations *map[string]string) {
	switch name {
	case "values":
		values, _ := r.pairs(0, maxAnnotations, maxNameBytes)
		var parts []string
		for ref, value := range values {
			parts = append(parts, ref+"="+value)
		}
		slices.Sort(parts)
		set(annotations, "values", cut(strings.Join(parts, ", "), maxTextBytes))
	case "valuestring":
		set(annotations, "value_string", cut(r.text(), maxTextBytes))
	case "silenceurl", "dashboardurl", "panelurl":
		set(annotations, strings.TrimSuffix(name, "url")+"_url", cut(r.text(), maxTextBytes))
	default:
		r.skip()
	}
}
