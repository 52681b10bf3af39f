package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
)

// maxResponse is far beyond what a model writes in one reply.
const maxResponse = 4 << 20

// newClient follows no redirect, which would carry the key elsewhere.
func newClient(concurrency int) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = concurrency
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// checked is the HTTP client of both SDKs. It turns each refusal into a
// statusError before they see it, so that errors are judged in one place.
type checked struct{ client *http.Client }

func (c checked) Do(request *http.Request) (*http.Response, error) {
	response, err := c.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // The URL may be a secret.
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponse)
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10)) // The status is enough.
	err = &statusError{status: response.StatusCode, body: string(body)}

	header := response.Header.Get("Retry-After")
	if seconds, bad := strconv.ParseUint(header, 10, 31); bad == nil {
		err = retry.After(err, time.Duration(seconds)*time.Second)
	} else if date, bad := http.ParseTime(header); bad == nil {
		err = retry.After(err, time.Until(date))
	}
	return nil, err
}

type statusError struct {
	status int
	body   string
}

// Error quotes only a message in the form that the APIs use: a proxy's page is noise.
func (e *statusError) Error() string {
	var nested struct{ Error struct{ Message string } }
	var flat struct{ Error, Message string }
	_, _ = json.Unmarshal([]byte(e.body), &nested), json.Unmarshal([]byte(e.body), &flat) // One shape at most fits.
	return fmt.Sprintf("HTTP %d: %s", e.status, cmp.Or(nested.Error.Message, flat.Error, flat.Message, http.StatusText(e.status), "no message"))
}

// needsPerson reports a refused credential, a spent quota, or a wrong model or
// address: waiting will not mend those.
func (e *statusError) needsPerson() bool {
	switch e.status {
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusNotFound:
		return true
	case http.StatusBadRequest, http.StatusTooManyRequests:
		return e.mentions("spend_limit_reached", "insufficient_quota", "usage limit", "credit balance",
			"model_not_found", "not a valid model", "invalid model", "invalid_api_key")
	}
	return false
}

// Permanent reports that the request itself was at fault.
func (e *statusError) Permanent() bool {
	switch e.status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return !e.needsPerson()
	}
	return false
}

func (e *statusError) mentions(phrases ...string) bool {
	body := strings.ToLower(e.body)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(body, phrase) })
}
