package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Kind says whose fault an HTTP error is. It is a metric's label.
type Kind string

// The kinds.
const (
	Credential   Kind = "credential"
	Quota        Kind = "quota"
	UnknownModel Kind = "unknown_model" // or a wrong base URL, which looks the same
	RateLimited  Kind = "rate_limited"
	Server       Kind = "server"
	Request      Kind = "request"
)

// StatusError is a provider's answer with a status other than 2xx.
type StatusError struct {
	Status  int
	Kind    Kind
	Message string // the server's own words, neither redacted nor cut
	wait    time.Duration
}

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.Status, e.Message) }

// RetryAfter is the wait that the server asked for, or 0.
func (e *StatusError) RetryAfter() time.Duration { return e.wait }

// Permanent reports whether the request itself was at fault.
func (e *StatusError) Permanent() bool { return e.Kind == Request }

// Says reports whether the message holds one of phrases, given in lower case.
func (e *StatusError) Says(phrases ...string) bool { return mentions(e.Message, phrases...) }

const (
	maxReplyBytes = 4 << 20
	maxErrorBytes = 64 << 10
)

// sender is the HTTP client of both SDKs. It reads errors itself, because
// gateways and local servers send bodies that an SDK fails to parse, and the
// status is then lost.
type sender struct{ client *http.Client }

func newSender(transport http.RoundTripper) sender {
	// A redirect would carry x-api-key to wherever it points.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return sender{&http.Client{Transport: transport, CheckRedirect: stay}}
}

func (s sender) Do(request *http.Request) (*http.Response, error) {
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
		return response, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status is enough.
	return nil, &StatusError{
		Status:  response.StatusCode,
		Kind:    kindOf(response.StatusCode, string(body)),
		Message: cmp.Or(messageOf(body), http.StatusText(response.StatusCode), "no message"),
		wait:    retryAfter(response.Header.Get("Retry-After")),
	}
}

func kindOf(status int, body string) Kind {
	badRequest, tooMany := status == http.StatusBadRequest, status == http.StatusTooManyRequests
	switch {
	case status == http.StatusPaymentRequired,
		(badRequest || tooMany) && mentions(body, "spend_limit_reached", "insufficient_quota"),
		badRequest && mentions(body, "usage limit", "credit balance"):
		return Quota
	case status == http.StatusForbidden && mentions(body, "flagged"): // by OpenRouter's moderation
		return Request
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		badRequest && mentions(body, "api key not valid", "invalid_api_key", "has been disabled"):
		return Credential
	case status < http.StatusBadRequest, status == http.StatusNotFound, status == http.StatusMethodNotAllowed,
		badRequest && mentions(body, "model_not_found", "not a valid model", "invalid model"):
		return UnknownModel
	case tooMany:
		return RateLimited
	case badRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		return Request
	}
	return Server
}

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// messageOf reads {"error": {"message": M}}, {"error": M} and {"message": M}.
func messageOf(body []byte) string {
	var nested struct{ Error struct{ Message string } }
	var flat struct{ Error, Message string }
	_, _ = json.Unmarshal(body, &nested), json.Unmarshal(body, &flat) // One shape at most fits.
	return cmp.Or(nested.Error.Message, flat.Error, flat.Message)
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
	}
	due, _ := http.ParseTime(header) // The zero time is long past.
	return max(time.Until(due), 0)
}
