package cooldown

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// claimVersion leads a claim's text, which is VERSION.OWNER.FINGERPRINT.GROUP
// with the keys in base64. Users store that text, so it may change only with a
// new version.
const claimVersion = "v1"

var errNilTarget = errors.New("cooldown: UnmarshalText on a nil pointer")

// Claim proves who started a cooldown, so that only that caller can release or
// renew it. It is comparable, and marshals as text whatever bytes its keys hold.
//
// The zero Claim owns nothing. Nor does the claim of another Manager, such as
// one from before a restart.
type Claim struct {
	instance, serial   uint64
	fingerprint, group string
}

// Keys returns the claim's keys, with "" for one that it skipped.
func (c Claim) Keys() (fingerprint, group string) { return c.fingerprint, c.group }

// Owner returns a short printable name that no other claim has, or "" for the
// zero Claim. It is for stores that share cooldowns, such as adapter/fleet.
func (c Claim) Owner() string {
	if c.serial == 0 {
		return ""
	}
	return strconv.FormatUint(c.instance, 16) + "-" + strconv.FormatUint(c.serial, 16)
}

// MarshalText returns printable ASCII, which is empty for the zero Claim.
func (c Claim) MarshalText() ([]byte, error) {
	if c.serial == 0 {
		return []byte{}, nil
	}
	text := []byte(claimVersion + "." + c.Owner())
	for _, name := range []string{c.fingerprint, c.group} {
		text = base64.RawURLEncoding.AppendEncode(append(text, '.'), []byte(name))
	}
	return text, nil
}

// UnmarshalText reads the text of MarshalText. On an error, c is unchanged.
func (c *Claim) UnmarshalText(text []byte) error {
	if c == nil {
		return errNilTarget
	}
	claim, err := parseClaim(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("cooldown: claim %.40q: %w", text, err)
	}
	*c = claim
	return nil
}

func parseClaim(text string) (Claim, error) {
	if text == "" {
		return Claim{}, nil
	}
	fields := strings.SplitN(text, ".", 5)
	if fields[0] != claimVersion {
		return Claim{}, errors.New("unknown format version; want " + claimVersion)
	}
	if len(fields) != 4 {
		return Claim{}, errors.New("want a version, an owner and two keys, with dots between")
	}
	first, second, _ := strings.Cut(fields[1], "-")
	instance, instanceErr := strconv.ParseUint(first, 16, 64)
	serial, serialErr := strconv.ParseUint(second, 16, 64)
	if instanceErr != nil || serialErr != nil || serial == 0 {
		return Claim{}, errors.New("malformed owner")
	}
	fingerprint, err := base64.RawURLEncoding.DecodeString(fields[2])
	if err != nil {
		return Claim{}, fmt.Errorf("fingerprint: %w", err)
	}
	group, err := base64.RawURLEncoding.DecodeString(fields[3])
	if err != nil {
		return Claim{}, fmt.Errorf("group: %w", err)
	}
	return Claim{instance, serial, string(fingerprint), string(group)}, nil
}
