package incident

import (
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
)

// Report is what a notification has to say about one incident.
type Report struct {
	Name     string
	Scope    string // may be empty
	Severity alert.Severity
	Opened   time.Time
	Link     string // the incident's page; may be empty

	// Alerts are the members that this notification must name.
	Alerts []Member
	// Members and Firing count the whole incident. Omitted counts the alerts
	// that the source cut from the group.
	Members, Firing, Omitted int

	// Analysis is the latest one. It is nil if the incident resolved before it
	// was analysed, and people then hear of it for the first time.
	Analysis *Analysis
	// Update is set if people have been told of this incident before.
	Update bool
}

// Member is an alert as a notification names it.
type Member struct {
	Fingerprint string
	Subject     string
	Resolved    bool
	Flapping    bool // it fired again within the cooldown
}

// Digest says why reports were held back to go out together.
type Digest string

// The digests.
const (
	StormDigest      Digest = "storm"      // analysed during a storm
	BreakerDigest    Digest = "breaker"    // the models could not be asked
	ReplayDigest     Digest = "replay"     // analysed again once the models were back
	SuppressedDigest Digest = "suppressed" // joined an incident that people already know of
	ResolvedDigest   Digest = "resolved"
)
