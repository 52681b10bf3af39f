package transport

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// repeatable reports whether req may be sent again, and can be.
func repeatable(req *http.Request) bool {
	return (!hasBody(req.Body) || req.GetBody != nil) && idempotent(req)
}

func hasBody(body io.ReadCloser) bool { return body != nil && body != http.NoBody }

func idempotent(req *http.Request) bool {
	switch strings.ToUpper(req.Method) {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	for name, values := range req.Header {
		if strings.EqualFold(name, "Idempotency-Key") || strings.EqualFold(name, "X-Idempotency-Key") {
			// As in net/http, no values marks the request and sends nothing. A
			// blank value is more likely a key that was never filled in.
			if len(values) == 0 || strings.TrimSpace(values[0]) != "" {
				return true
			}
		}
	}
	return false
}

// replay returns a repeatable request with a fresh body.
func replay(req *http.Request) (*http.Request, error) {
	if !hasBody(req.Body) {
		return req, nil
	}
	body, err := req.GetBody()
	return withBody(req, body), err
}

func withBody(req *http.Request, body io.ReadCloser) *http.Request {
	clone := *req
	clone.Body = body
	return &clone
}

// malformed reports whether a header has a name or a value for which net/http
// refuses to send the request. That is no fault of the host.
func malformed(header http.Header) bool {
	notInName := func(r rune) bool { return r <= ' ' || r >= 0x7f || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	notInValue := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	for name, values := range header {
		if name == "" || strings.ContainsFunc(name, notInName) || strings.ContainsFunc(strings.Join(values, ""), notInValue) {
			return true
		}
	}
	return false
}

// An upload is a request's body that may fail to be read, as when a proxy's own
// client hangs up. That is no fault of the host either.
type upload struct {
	io.ReadCloser
	closed, broken atomic.Bool
}

// watchUpload leaves a body that can be replayed alone: it is nearly always in
// memory, and net/http sends those faster if it sees their type.
func watchUpload(req *http.Request) (*http.Request, *upload) {
	if !hasBody(req.Body) || req.GetBody != nil {
		return req, nil
	}
	u := &upload{ReadCloser: req.Body}
	return withBody(req, u), u
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err != nil && err != io.EOF && !u.closed.Load() { // Once Base has closed it, Base is the cause.
		u.broken.Store(true)
	}
	return n, err
}

func (u *upload) Close() error {
	u.closed.Store(true)
	return u.ReadCloser.Close()
}

func (u *upload) failed() bool { return u != nil && u.broken.Load() }
