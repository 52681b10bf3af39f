package transport

import (
	"context"
	"io"
	"net/http"

	"github.com/breakwater/breakwater/degrade/bulkhead"
)

// slots are an attempt's places in its host's bulkhead and in the shared one.
type slots struct{ host, shared *bulkhead.Permit }

// acquire waits for the host's slot first, so that those who queue for a host
// that hangs hold nothing that other hosts need.
func (s *slots) acquire(ctx context.Context, host, shared *bulkhead.Bulkhead) (err error) {
	if host != nil {
		s.host, err = host.Acquire(ctx)
	}
	if shared != nil && err == nil {
		s.shared, err = shared.Acquire(ctx)
	}
	return err
}

func (s slots) release() {
	s.shared.Release()
	s.host.Release()
}

// holdFor keeps the slots for as long as the response's body is in use. A body
// that can be written to is an upgraded connection and no longer a request.
func (s slots) holdFor(req *http.Request, response *http.Response) {
	if s == (slots{}) {
		return
	}
	if response == nil || !hasBody(response.Body) || req.Method == http.MethodHead {
		s.release()
		return
	}
	if _, upgraded := response.Body.(io.Writer); upgraded {
		s.release()
		return
	}
	response.Body = &heldBody{response.Body, s, context.AfterFunc(req.Context(), s.release)}
}

type heldBody struct {
	io.ReadCloser
	slots   slots
	unwatch func() bool
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.release()
	}
	return n, err
}

func (b *heldBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

func (b *heldBody) release() {
	b.unwatch()
	b.slots.release()
}
