package notify

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

// printer writes each notification whole, in one call of Write.
func printer(w io.Writer) sendFunc {
	var mu sync.Mutex
	return func(_ context.Context, n notice.Notification) error {
		mu.Lock()
		defer mu.Unlock()
		_, err := fmt.Fprintf(w, "=== %s\n%s\n\n", n.Title, n.Body())
		return err
	}
}
