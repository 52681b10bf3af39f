// Package dependency describes an outside service in the one form that health
// tracking, metrics and the check command all use.
package dependency

import (
	"context"
	"time"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
)

// Dependency is a configured outside service.
type Dependency struct {
	// Name is its subsystem, as in "llm:anthropic", "prometheus" or "channel:ntfy".
	Name string
	// Probe is a cheap call that shows whether it works. It is scheduled every
	// Interval while the subsystem is not healthy. Nil leaves that to real calls.
	Probe    func(context.Context) error
	Interval time.Duration
	// Bulkhead caps the calls in flight. It may be nil.
	Bulkhead *bulkhead.Bulkhead
}

// InUse reports whether a subsystem at this level takes calls other than probes.
func InUse(level degrade.Level) bool { return level.Compare(degrade.Recovering) <= 0 }
