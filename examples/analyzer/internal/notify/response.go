package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/breakwater/breakwater/degrade/retry"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

// longestWait caps the wait that a service can ask for, so that one wrong
// header does not silence a channel for days.
const longestWait = time.Hour

// judge turns a response into nil, or an error that says whose fault it is.
func (s *service) judge(response *http.Response, answer []byte, scrub func(string) string) error {
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	err := errors.New(describe(status, scrub(string(answer))))
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %w", errMessageRefused, err)
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden:
		return fmt.Errorf("%w: %w", errCredentialRefused, err)
	case http.StatusNotFound, http.StatusGone:
		if s.revocable {
			return fmt.Errorf("%w: %w", errCredentialRefused, err)
		}
	}
	wait := askedWait(response.Header, answer)
	if wait == 0 && status == http.StatusTooManyRequests {
		wait = max(s.pace.every, time.Second)
	}
	if wait > 0 {
		return retry.After(err, wait)
	}
	return err
}

func describe(status int, answer string) string {
	text := strings.TrimSpace("HTTP " + strconv.Itoa(status) + " " + http.StatusText(status))
	if status/100 == 3 {
		return text + ": redirects are not followed, so configure the final URL"
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(answer, " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	if len(words) == 0 {
		return text
	}
	return text + ": " + notice.Limit{Max: 200, Size: characters}.Cut(strings.Join(words, " "))
}

// askedWait reads Retry-After and Discord's retry_after, and takes the longer.
func askedWait(header http.Header, answer []byte) time.Duration {
	var body struct {
		Seconds float64 `json:"retry_after"`
	}
	_ = json.Unmarshal(answer, &body) // Most answers have no such field.
	seconds, value := body.Seconds, header.Get("Retry-After")
	if asked, err := strconv.ParseFloat(value, 64); err == nil && asked > seconds {
		seconds = asked
	} else if until, err := http.ParseTime(value); err == nil {
		seconds = max(seconds, time.Until(until).Seconds())
	}
	return time.Duration(min(max(seconds, 0), longestWait.Seconds()) * float64(time.Second))
}
