package cooldown_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/cooldown"
)

type modelKey struct {
	group bool
	name  string
}

type hold struct {
	until time.Time
	owner cooldown.Claim
}

type wish struct {
	modelKey
	ttl time.Duration
}

func (w wish) skipped() bool { return w.name == "" || w.ttl <= 0 }

// model is a Manager as one map, from which expired keys vanish at once.
type model struct {
	held  map[modelKey]hold
	stats cooldown.Stats
}

func (m *model) expire() {
	for k, h := range m.held {
		if !time.Now().Before(h.until) {
			delete(m.held, k)
		}
	}
}

func (m *model) claim(owner cooldown.Claim, wishes ...wish) cooldown.Verdict {
	for _, w := range wishes {
		if _, cooling := m.held[w.modelKey]; !cooling || w.skipped() {
			continue
		}
		if w.group {
			m.stats.GroupCooling++
			return cooldown.GroupCooling
		}
		m.stats.FingerprintCooling++
		return cooldown.FingerprintCooling
	}
	m.stats.Accepted++
	m.install(owner, wishes...)
	return cooldown.Accepted
}

func (m *model) install(owner cooldown.Claim, wishes ...wish) {
	keys := len(m.held)
	for _, w := range wishes {
		if _, held := m.held[w.modelKey]; !held && !w.skipped() {
			keys++
		}
	}
	if keys > m.stats.MaxKeys {
		m.stats.Overflowed++
		return
	}
	for _, w := range wishes {
		if !w.skipped() {
			m.held[w.modelKey] = hold{time.Now().Add(w.ttl), owner}
		}
	}
}

func (m *model) owned(c cooldown.Claim) (keys []modelKey) {
	for k, h := range m.held {
		if h.owner == c && c != (cooldown.Claim{}) {
			keys = append(keys, k)
		}
	}
	return keys
}

// The durations lie on both sides of the spans in which the clock is not read.
var durations = rapid.SampledFrom([]time.Duration{
	0, 1, 99 * time.Millisecond, 100 * time.Millisecond, time.Second, 1100 * time.Millisecond, 2 * time.Second, 6 * time.Second, time.Hour,
})

func drawWishes(t *rapid.T) (fingerprint, group wish) {
	names := rapid.SampledFrom([]string{"", "a", "b", "c", "\x00\xff", strings.Repeat("long", 50)})
	return wish{modelKey{false, names.Draw(t, "fingerprint")}, durations.Draw(t, "ttl")},
		wish{modelKey{true, names.Draw(t, "group")}, durations.Draw(t, "group ttl")}
}

func TestManagerAgreesWithAPlainMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, checkAgainstModel) })
}

func checkAgainstModel(t *rapid.T) {
	maxKeys := rapid.SampledFrom([]int{1, 2, 3, 5, 100, 10_000}).Draw(t, "MaxKeys")
	m, want := newManager(t, maxKeys), model{map[modelKey]hold{}, cooldown.Stats{MaxKeys: maxKeys}}
	claims := []cooldown.Claim{{}}
	drawClaim := func(t *rapid.T) cooldown.Claim {
		return claims[len(claims)-1-rapid.IntRange(0, len(claims)-1).Draw(t, "claims ago")]
	}
	checkAndSet := func(t *rapid.T, w wish) {
		set := m.CheckAndSet
		if w.group {
			set = m.CheckAndSetGroup
		}
		require.Equal(t, want.claim(cooldown.Claim{}, w) == cooldown.Accepted, set(w.name, w.ttl))
	}
	t.Repeat(map[string]func(*rapid.T){
		"claim": func(t *rapid.T) {
			f, g := drawWishes(t)
			c, verdict := m.CheckAndSetWithGroup(f.name, f.ttl, g.name, g.ttl)
			require.Equal(t, want.claim(c, f, g), verdict)
			claims = append(claims, c)
		},
		"claim one at a time": func(t *rapid.T) {
			f, g := drawWishes(t)
			checkAndSet(t, f)
			checkAndSet(t, g)
		},
		"burst": func(t *rapid.T) { // Enough to rebuild the tables.
			from, ttl := rapid.IntRange(0, 300).Draw(t, "from"), durations.Draw(t, "ttl")
			for i := range 150 {
				checkAndSet(t, wish{modelKey{i%2 == 0, strconv.Itoa(from + i)}, ttl})
			}
		},
		"install": func(t *rapid.T) {
			f, g := drawWishes(t)
			c := m.NewClaim(f.name, g.name)
			m.Install(c, f.ttl, g.ttl)
			want.install(c, f, g)
			claims = append(claims, c)
		},
		"release": func(t *rapid.T) {
			c := drawClaim(t)
			m.Release(c)
			for _, k := range want.owned(c) {
				delete(want.held, k)
			}
		},
		"renew": func(t *rapid.T) {
			c := drawClaim(t)
			f, g := drawWishes(t)
			require.Equal(t, len(want.owned(c)) > 0, m.Renew(c, f.ttl, g.ttl))
			for _, k := range want.owned(c) {
				if until := time.Now().Add(map[bool]wish{false: f, true: g}[k.group].ttl); until.After(want.held[k].until) {
					want.held[k] = hold{until, c}
				}
			}
		},
		"clear": func(t *rapid.T) {
			f, g := drawWishes(t)
			m.Clear(f.name)
			m.ClearGroup(g.name)
			delete(want.held, f.modelKey)
			delete(want.held, g.modelKey)
		},
		"wait": func(t *rapid.T) {
			time.Sleep(durations.Draw(t, "wait"))
			want.expire()
		},
		"peek": func(t *rapid.T) {
			f, _ := drawWishes(t)
			require.Equal(t, max(time.Until(want.held[f.modelKey].until), 0), m.Remaining(f.name))
		},
		// Stats purges, so it is a step like any other, and not a check after each.
		"stats": func(t *rapid.T) {
			want.stats.Keys = len(want.held)
			require.Equal(t, want.stats, m.Stats())
		},
	})
}
