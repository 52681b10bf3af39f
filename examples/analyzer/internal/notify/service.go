package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// service describes a channel that takes JSON over HTTP.
type service struct {
	name       string
	variable   string // that configures url
	url, token secret.Value
	pace       pace
	// revocable is set if the URL is the credential, and stops being found once
	// it is revoked.
	revocable bool
	route     func(*url.URL) // turns the configured URL into the one to post to; may be nil
	payload   func(notice.Notification) any
}

// parseURL reads the URL afresh, since its file may have changed.
func (s *service) parseURL() (*url.URL, error) {
	u, err := url.Parse(s.url.Get()) // Its error quotes the URL.
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s must be a URL that starts with https:// or http://", s.variable)
	}
	return u, nil
}

// sender returns a function that posts, and whose errors hold no secret.
func (s *service) sender(client *http.Client, redactor *secret.Redactor) sendFunc {
	own := secret.NewRedactor(s.url, s.token)
	return func(ctx context.Context, n notice.Notification) error {
		u, err := s.parseURL()
		if err != nil {
			return fmt.Errorf("%w: %w", errCredentialRefused, err)
		}
		if s.route != nil {
			s.route(u)
		}
		scrub := func(text string) string { return redactor.Text(own.Text(withoutPath(text, u))) }
		return redactor.Error(own.Error(s.post(ctx, client, u, n, scrub)))
	}
}

// withoutPath removes the path of u from text, as error pages like to quote it.
func withoutPath(text string, u *url.URL) string {
	for _, path := range []string{u.RequestURI(), u.EscapedPath(), u.Path} {
		if len(path) > len("/") {
			text = strings.ReplaceAll(text, path, secret.Placeholder)
		}
	}
	return text
}

func (s *service) post(ctx context.Context, client *http.Client, u *url.URL, n notice.Notification, scrub func(string) string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(encode(s.payload(n))))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "breakwater-analyzer")
	// This also lets the transport try again when an idle connection has closed.
	request.Header.Set("Idempotency-Key", n.ID)
	if s.token.IsSet() {
		request.Header.Set("Authorization", "Bearer "+s.token.Get())
	}
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status decides.
	return s.judge(response, answer, scrub)
}

func withoutURL(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	return err
}

// encode returns the JSON of one of this package's payloads, which all marshal.
// It leaves <, > and & as they are: escaped, each would take six bytes.
func encode(payload any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(payload)
	return b.Bytes()
}

// isWebLink reports whether a service will take link as the target of a click.
func isWebLink(link string) bool {
	u, err := url.Parse(link)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") &&
		len(link) <= 512 && !strings.ContainsAny(link, ` <>|"\`)
}
