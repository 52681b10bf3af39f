package pipeline

import (
	"errors"
	"fmt"
	"time"
)

var errNilRunner = errors.New("pipeline: the Runner is nil")

// Runner admits and processes jobs. It is safe for concurrent use, starts no
// goroutine and needs no Close. A nil *Runner admits every job and fails it.
type Runner[J, R any] struct {
	config    Config[J, R]
	local     *local // config.Cooldown, if it is ours: asking it needs no slices
	markerTTL time.Duration
	counts    counts
}

// New returns a Runner, or an error that names the field that is wrong.
func New[J, R any](config Config[J, R]) (*Runner[J, R], error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("pipeline: %w", err)
	}
	config.setDefaults()
	r := &Runner[J, R]{config: config}
	r.local, _ = config.Cooldown.(*local)
	if config.Storm != nil {
		// A resent job must not count twice in one window, nor while it is suppressed.
		r.markerTTL = max(config.Storm.Window(), config.TTL, config.GroupTTL)
	}
	return r, nil
}
