// Package incident defines what the stages of the analyzer hand to each other:
// the case that an analyst reads, its analysis, and the report that people get.
package incident

import (
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// MaxInView is the number of members that a Case holds in full.
const MaxInView = 1000

// Case is all that is known about one incident when it is analysed.
type Case struct {
	// Alerts are the members that still fire: at least one, and at most
	// MaxInView. They share a name, a scope and a severity.
	Alerts []alert.Alert
	// Firing counts the members that still fire, in view or not.
	Firing   int
	History  History
	Evidence Evidence
}

// History describes the earlier incidents of the same group.
type History struct {
	LastDay, LastWeek int        // how many there were
	Previous          time.Time  // when the latest one opened; zero if there was none
	Analyses          []Analysis // the latest few that a model wrote, newest first
}
