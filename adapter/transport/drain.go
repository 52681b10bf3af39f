package transport

import (
	"bytes"
	"io"
	"time"
)

// How much of a failed response is read before a retry, and for how long. Past
// either limit, a new connection is cheaper than saving this one.
const (
	drainBytes = 256 << 10
	drainTime  = time.Second
)

// shelve frees what a failed attempt holds, for the wait before the retry. It
// drains the body into memory, not away, because the retry may yet be refused,
// and then this response is the caller's.
func (a *attempt) shelve() {
	defer a.slots.release()
	if a.response == nil || !hasBody(a.response.Body) {
		return
	}
	body := a.response.Body
	stalled := time.AfterFunc(drainTime, func() { _ = body.Close() })
	head, err := io.ReadAll(io.LimitReader(body, drainBytes))
	stalled.Stop()

	rest := io.Reader(body)
	if err != nil {
		rest = endedReader{err}
	} else if len(head) < drainBytes {
		rest = endedReader{io.EOF}
	}
	a.response.Body = shelvedBody{io.MultiReader(bytes.NewReader(head), rest), body}
}

// discard closes the response of an attempt that the caller will not see.
func (a *attempt) discard() {
	if a != nil && a.response != nil && a.response.Body != nil {
		_ = a.response.Body.Close()
		a.response.Body = nil
	}
}

type shelvedBody struct {
	io.Reader
	io.Closer
}

// An endedReader repeats the error with which a body ended.
type endedReader struct{ err error }

func (r endedReader) Read([]byte) (int, error) { return 0, r.err }
