package cooldown_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/cooldown"
)

func throughJSON[T any](t *testing.T, value T) (back T) {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &back))
	return back
}

func TestAClaimStillOwnsItsKeysAfterJSON(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		c, _ := claim(m, "\xff\x00.a", "g\n")
		m.Release(throughJSON(t, c))
		assert.Zero(t, m.Stats().Keys)
		assert.Zero(t, throughJSON(t, cooldown.Claim{}))
		assert.Empty(t, cooldown.Claim{}.Owner())
	})
}

func TestAClaimOfVersion1StillOpens(t *testing.T) {
	text, err := os.ReadFile("testdata/claim-v1.txt")
	require.NoError(t, err)
	var c cooldown.Claim
	require.NoError(t, c.UnmarshalText(text))
	fingerprint, group := c.Keys()
	assert.Equal(t, "pod/\xff\x00é", fingerprint)
	assert.Equal(t, "9:CrashLoop,4:prod", group)
	assert.Equal(t, "268467c569f1efa2-2a", c.Owner())
}

func TestBadClaimTextNamesItsFaultAndChangesNothing(t *testing.T) {
	for text, cause := range map[string]string{
		"v2.1-1.YQ.":    "version",
		"hello":         "version",
		"v1.1-1.YQ":     "two keys",
		"v1.1-1.YQ.YQ.": "two keys",
		"v1.1.YQ.":      "owner",
		"v1.1-0.YQ.":    "owner",
		"v1.x-1.YQ.":    "owner",
		"v1.1-1.!.":     "fingerprint",
		"v1.1-1..!":     "group",
	} {
		before := newManager(t, 0).NewClaim("a", "g")
		c := before
		assert.ErrorContains(t, c.UnmarshalText([]byte(text)), cause, text)
		assert.Equal(t, before, c)
	}
}

func FuzzClaimText(f *testing.F) {
	f.Add("v1.1f-2.YQ.Zw", "")
	f.Add("v1.1-0..", "\xff.")
	f.Add("", "")
	m := newManager(f, 0)
	f.Fuzz(func(t *testing.T, text, group string) {
		claims := []cooldown.Claim{m.NewClaim(text, group), {}}
		_ = claims[1].UnmarshalText([]byte(text)) // Whatever opens must come back the same.
		for _, c := range claims {
			written, err := c.MarshalText()
			require.NoError(t, err)
			require.Regexp(t, `^[\w.-]*$`, string(written))
			require.Equal(t, c, throughJSON(t, c))
		}
	})
}

func TestVerdictText(t *testing.T) {
	for verdict, name := range map[cooldown.Verdict]string{
		cooldown.Accepted: "accepted", cooldown.FingerprintCooling: "fingerprint_cooling", cooldown.GroupCooling: "group_cooling",
	} {
		assert.Equal(t, name, verdict.String())
		assert.Equal(t, verdict, throughJSON(t, verdict))
		typed := cooldown.Verdict(-1)
		assert.NoError(t, typed.UnmarshalText([]byte(" "+strings.ToUpper(name))))
		assert.Equal(t, verdict, typed)
	}
	assert.ErrorContains(t, new(cooldown.Verdict).UnmarshalText([]byte("warm")), "group_cooling")
	assert.Equal(t, "Verdict(3)", cooldown.Verdict(3).String())
	_, err := cooldown.Verdict(3).MarshalText()
	assert.Error(t, err)
}

func TestKeyKeepsItsStoredFormat(t *testing.T) {
	assert.Equal(t, "3:a:b,1:c", cooldown.Key("a:b", "c"))
	assert.Equal(t, "0:,2:é,10:0123456789", cooldown.Key("", "é", "0123456789"))
	assert.Empty(t, cooldown.Key())
	assert.Empty(t, cooldown.Key("", ""))
}

func TestDifferentPartsNeverGiveTheSameKey(t *testing.T) {
	parts := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("01:,")), 0, 4, -1), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		seen := map[string][]string{}
		for _, p := range rapid.SliceOfN(parts, 50, 100).Draw(t, "parts") {
			key := cooldown.Key(p...)
			require.Equal(t, strings.Join(p, "") == "", key == "")
			if earlier, ok := seen[key]; ok && key != "" {
				require.True(t, slices.Equal(earlier, p), "%q and %q", earlier, p)
			}
			seen[key] = p
		}
	})
}

func TestKeyAllocatesOnce(t *testing.T) {
	for size := range 130 {
		part := strings.Repeat("x", size)
		assert.Equal(t, 1.0, testing.AllocsPerRun(10, func() { cooldown.Key("a", part, part) }), size)
	}
}
