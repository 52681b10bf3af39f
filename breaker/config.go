package breaker

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/internal/fault"
)

// Config describes a breaker. Threshold, FailureRate and SlowRate are its
// policies: any one of them opens it, and with none of them it is off. Other
// fields take their defaults when zero.
type Config struct {
	// Threshold is the number of failures in a row that opens the breaker.
	Threshold int
	// FailureRate, from 0 to 1, is the share of failures in the window that
	// opens it.
	FailureRate float64
	// SlowRate, from 0 to 1, is the share of calls in the window that opens it
	// by taking longer than SlowCall. A slow probe has failed. Each of the two
	// fields needs the other.
	SlowRate float64
	SlowCall time.Duration

	// WindowCalls makes the window the last so many calls. The default is 100,
	// or MinCalls if that is more.
	WindowCalls int
	// Window makes it the calls of the last stretch of time instead. A call
	// counts for between nine tenths of Window and all of it.
	Window time.Duration
	// MinCalls is the number of calls that the window must hold before a rate
	// counts. The default is 20, or WindowCalls if that is less.
	MinCalls int

	// OpenFor is how long the breaker stays open. The default is 60s.
	OpenFor time.Duration
	// MaxOpenFor lets each failed probe double the open period, up to this.
	// By default the period does not grow.
	MaxOpenFor time.Duration
	// MaxRetryAfter caps how long the RetryAfter of the failure that opens the
	// breaker can keep it open. The default is 15m.
	MaxRetryAfter time.Duration

	// Probes is the number of calls in flight while half-open. The default is 1.
	Probes int
	// SuccessThreshold is the number of probes that must pass to close the
	// breaker. The default is Probes.
	SuccessThreshold int
	// MaxProbe is the time after which a probe has failed. The default is 60s.
	MaxProbe time.Duration

	// Shadow makes the breaker change state and report as usual, but refuse
	// nothing and cut no probe short. See [Stats].Shadowed.
	Shadow bool
	// MaxKeys caps the breakers of a [Group]. The default is 10,000.
	MaxKeys int

	// Classify says what a non-nil error means for the dependency's health.
	Classify func(error) Outcome
	// OnChange receives each transition, in order, one at a time and under no
	// lock. It may call the breaker. A panic in it is counted and goes no further.
	OnChange func(Transition)
}

func (c Config) off() bool { return c.Threshold == 0 && !c.rated() }

func (c *Config) rated() bool { return c.FailureRate != 0 || c.SlowRate != 0 }

// complete checks c and fills in the defaults.
func (c Config) complete() (Config, error) {
	if err := errors.Join(
		fault.NotNegative("Threshold", c.Threshold),
		share("FailureRate", c.FailureRate),
		share("SlowRate", c.SlowRate),
		fault.NotNegative("SlowCall", c.SlowCall),
		fault.NotNegative("WindowCalls", c.WindowCalls),
		fault.NotNegative("Window", c.Window),
		fault.NotNegative("MinCalls", c.MinCalls),
		fault.NotNegative("OpenFor", c.OpenFor),
		fault.NotNegative("MaxOpenFor", c.MaxOpenFor),
		fault.NotNegative("MaxRetryAfter", c.MaxRetryAfter),
		fault.NotNegative("Probes", c.Probes),
		fault.NotNegative("SuccessThreshold", c.SuccessThreshold),
		fault.NotNegative("MaxProbe", c.MaxProbe),
		fault.NotNegative("MaxKeys", c.MaxKeys),
	); err != nil {
		return c, fmt.Errorf("breaker: %w", err)
	}

	if c.rated() {
		if c.Window == 0 {
			c.WindowCalls = cmp.Or(c.WindowCalls, max(100, c.MinCalls))
		}
		c.MinCalls = cmp.Or(c.MinCalls, min(20, cmp.Or(c.WindowCalls, 20)))
	}
	c.OpenFor = cmp.Or(c.OpenFor, time.Minute)
	c.MaxOpenFor = cmp.Or(c.MaxOpenFor, c.OpenFor)
	c.MaxRetryAfter = cmp.Or(c.MaxRetryAfter, 15*time.Minute)
	c.Probes = cmp.Or(c.Probes, 1)
	c.SuccessThreshold = cmp.Or(c.SuccessThreshold, c.Probes)
	c.MaxProbe = cmp.Or(c.MaxProbe, time.Minute)
	c.MaxKeys = cmp.Or(c.MaxKeys, 10_000)
	return c, c.contradiction()
}

func (c Config) contradiction() error {
	switch {
	case (c.SlowRate == 0) != (c.SlowCall == 0):
		return errors.New("breaker: SlowRate and SlowCall need each other; set both or neither")
	case !c.rated() && (c.WindowCalls != 0 || c.Window != 0 || c.MinCalls != 0):
		return errors.New("breaker: WindowCalls, Window and MinCalls need a FailureRate or a SlowRate")
	case c.WindowCalls != 0 && c.Window != 0:
		return errors.New("breaker: WindowCalls and Window are both set; choose one")
	case c.Window == 0 && c.MinCalls > c.WindowCalls:
		return fmt.Errorf("breaker: MinCalls is %d; it must not exceed WindowCalls (%d)", c.MinCalls, c.WindowCalls)
	case c.MaxOpenFor < c.OpenFor:
		return fmt.Errorf("breaker: MaxOpenFor is %v; it must be 0 or at least OpenFor (%v)", c.MaxOpenFor, c.OpenFor)
	}
	return nil
}

// replacement is complete for a config that is to replace a running one.
func (c Config) replacement() (Config, error) {
	if c.off() {
		return c, errors.New("breaker: Reconfigure needs a Threshold, FailureRate or SlowRate; to stop refusing calls, set Shadow")
	}
	return c.complete()
}

// inherit takes from old the callbacks that c leaves nil.
func (c Config) inherit(old *Config) *Config {
	if c.Classify == nil {
		c.Classify = old.Classify
	}
	if c.OnChange == nil {
		c.OnChange = old.OnChange
	}
	return &c
}

func share(field string, value float64) error {
	if value >= 0 && value <= 1 { // NaN is neither.
		return nil
	}
	return fmt.Errorf("%s is %v; want 0 to 1, such as 0.5 for half", field, value)
}
