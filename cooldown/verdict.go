package cooldown

import (
	"fmt"
	"strings"
)

// Verdict is the answer to a claim.
type Verdict int

// When both keys are cooling, the verdict is FingerprintCooling.
const (
	Accepted           Verdict = iota // neither key was cooling: do the work
	FingerprintCooling                // this very event was claimed lately
	GroupCooling                      // the event is new, but another of its group was claimed lately
)

var verdictNames = [...]string{"accepted", "fingerprint_cooling", "group_cooling"}

func (v Verdict) valid() bool { return v >= 0 && int(v) < len(verdictNames) }

// String returns "accepted", "fingerprint_cooling" or "group_cooling".
func (v Verdict) String() string {
	if !v.valid() {
		return fmt.Sprintf("Verdict(%d)", int(v))
	}
	return verdictNames[v]
}

// MarshalText returns the same text as String.
func (v Verdict) MarshalText() ([]byte, error) {
	if !v.valid() {
		return nil, fmt.Errorf("cooldown: %d is not a verdict", int(v))
	}
	return []byte(v.String()), nil
}

// UnmarshalText reads the text of String, in any letter case.
func (v *Verdict) UnmarshalText(text []byte) error {
	if v == nil {
		return errNilTarget
	}
	for i, name := range verdictNames {
		if strings.EqualFold(strings.TrimSpace(string(text)), name) {
			*v = Verdict(i)
			return nil
		}
	}
	return fmt.Errorf("cooldown: %.40q is not a verdict; want one of %s", text, strings.Join(verdictNames[:], ", "))
}
