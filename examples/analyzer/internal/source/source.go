// Package source reads the payloads of Alertmanager, Grafana and Checkmk as
// alerts. It is tolerant, since a sender that is refused may never try again:
// field names match in any letter case, a field of the wrong type counts as
// missing, and one that is too long is cut.
package source

import (
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// The limits of one body. 32 MiB of typical alerts stay within both.
const (
	MaxAlerts = 50_000
	MaxFields = 1_000_000 // labels and annotations, in all
)

// ErrTooLarge is matched by the error for a body past MaxAlerts or MaxFields.
var ErrTooLarge = errors.New("source: the payload is too large")

var errIsCheckmk = errors.New(`source: the payload has no "alerts" and looks like one of Checkmk's, which go to /webhook/checkmk`)

// Batch is what one body holds.
type Batch struct {
	Alerts []alert.Alert
	// Skipped has an error for each entry that nothing could be made of.
	Skipped []error
}

// Any reads a file that holds the payload of any source.
func Any(body []byte) (Batch, error) {
	body, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil {
		return Batch{}, fmt.Errorf("source: the file is not text: %w", err)
	}
	batch, err := Webhook(body)
	if errors.Is(err, errIsCheckmk) {
		return Checkmk(body)
	}
	return batch, err
}
