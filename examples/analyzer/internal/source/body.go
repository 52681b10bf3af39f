package source

import "errors"

// MaxBody is the most bytes that a payload may have. Whoever reads one holds it
// to that, and refuses a longer one with ErrBodyTooLarge.
const MaxBody = 32 << 20

// ErrBodyTooLarge says that a payload is over MaxBody.
var ErrBodyTooLarge = errors.New("source: the body is over 32 MiB; set max_alerts in the sender's webhook")
