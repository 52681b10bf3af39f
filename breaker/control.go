package breaker

import (
	"errors"
	"time"
)

// ForceOpen refuses every call until [Breaker.Reset] or [Breaker.ForceClosed].
// The refusals suggest a wait of OpenFor.
func (b *Breaker) ForceOpen() {
	if b = b.lock(true); b != nil {
		defer b.unlock()
		wait := func() time.Duration { return b.cfg.Load().OpenFor }
		b.enter(&period{state: Open, forced: true, since: b.now(), refusal: &refusal{wait: wait}}, nil)
	}
}

// ForceClosed admits every call until [Breaker.Reset] or [Breaker.ForceOpen].
func (b *Breaker) ForceClosed() {
	if b = b.lock(true); b != nil {
		defer b.unlock()
		b.enter(&period{state: Closed, forced: true, since: b.now()}, nil)
	}
}

// Reset ends any forcing, closes the breaker and forgets the recent calls. The
// totals in [Stats] stay.
func (b *Breaker) Reset() {
	if b = b.lock(false); b != nil {
		defer b.unlock()
		b.close()
	}
}

var errOff = errors.New("breaker: it was made with no policy, and Reconfigure cannot turn it on; start it with Shadow instead")

// Reconfigure replaces the config of a running breaker. Zero fields take their
// defaults, as in [New], but a nil Classify or OnChange keeps the present one.
//
// The state, the streak and the window stay, and the next outcome is judged by
// the new policies. An open period or a probe under way keeps its end. Only a
// switch between WindowCalls and Window empties the window.
func (b *Breaker) Reconfigure(cfg Config) error {
	if b == nil && cfg.off() {
		return nil
	}
	cfg, err := cfg.replacement()
	if err != nil {
		return err
	}
	if b == nil {
		return errOff
	}
	if b = b.lock(true); b == nil {
		return errors.New("breaker: its group is full of breakers that cannot be evicted; raise MaxKeys")
	}
	defer b.unlock()
	b.configure(cfg.inherit(b.cfg.Load()))
	b.customised = true
	return nil
}

func (b *Breaker) configure(cfg *Config) {
	b.slideWindow()
	if old := b.cfg.Swap(cfg); !cfg.rated() || (cfg.Window == 0) != (old.Window == 0) {
		b.window = window{}
	}
	b.window.trim(cfg)
	b.slideWindow()
}
