package transport

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
)

// StatusError stands for a failed response in the callbacks of the breakers and
// the retrier, which find it with errors.As. The client gets the response itself.
type StatusError struct{ Code int }

// Error names the status.
func (e *StatusError) Error() string {
	return strings.TrimSpace("transport: the server answered " + strconv.Itoa(e.Code) + " " + http.StatusText(e.Code))
}

// statusFailure returns nil unless the response says that the host is in trouble.
func statusFailure(response *http.Response) error {
	if response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests {
		return nil
	}
	failure := &StatusError{response.StatusCode}
	if wait := retryAfter(response.Header); wait > 0 {
		return retry.After(failure, wait)
	}
	return failure
}

// retryAfter returns the wait that a response asks for, or 0. A date counts from
// the response's own Date, since the server's clock may differ from ours.
func retryAfter(header http.Header) time.Duration {
	text := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
	}
	due, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		return due.Sub(sent)
	}
	return time.Until(due)
}
