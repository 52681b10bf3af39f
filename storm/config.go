package storm

import (
	"cmp"
	"fmt"
	"time"
)

const (
	defaultWindow  = 5 * time.Minute
	defaultBuckets = 60
	maxBuckets     = 1 << 16
)

// Config configures a Detector.
type Config struct {
	// Threshold is the most events in Window that are not a storm. 0 is off.
	Threshold int

	// Window is how long an event counts. The default is 5 minutes.
	Window time.Duration

	// CalmAt is the count at or below which a storm ends. It may not exceed
	// Threshold. The default is 80% of Threshold, rounded down.
	CalmAt int

	// Buckets is the number of steps in which the window slides, at most 65,536.
	// With the default of 60, an event counts for between 59/60 of Window and
	// all of it.
	Buckets int
}

// resolve fills in the defaults and checks the result.
func (c Config) resolve() (Config, error) {
	c.Window = cmp.Or(c.Window, defaultWindow)
	c.Buckets = cmp.Or(c.Buckets, defaultBuckets)
	c.CalmAt = cmp.Or(c.CalmAt, c.Threshold/5*4+c.Threshold%5*4/5) // 80%, without overflow
	switch {
	case c.Threshold < 0:
		return c, fmt.Errorf("storm: Threshold is %d; want a positive number, or 0 for off", c.Threshold)
	case c.CalmAt < 0 || c.CalmAt > c.Threshold:
		return c, fmt.Errorf("storm: CalmAt is %d; want 1 to Threshold (%d), or 0 for the default", c.CalmAt, c.Threshold)
	case c.Buckets < 0 || c.Buckets > maxBuckets:
		return c, fmt.Errorf("storm: Buckets is %d; want 1 to %d, or 0 for the default", c.Buckets, maxBuckets)
	case c.Window < time.Duration(c.Buckets):
		return c, fmt.Errorf("storm: Window is %v; want at least 1ns for each of the %d Buckets, or 0 for the default", c.Window, c.Buckets)
	}
	return c, nil
}
