package cooldown_test

import (
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/internal/niltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newManager(t require.TestingT, maxKeys int) *cooldown.Manager {
	m, err := cooldown.New(cooldown.Config{MaxKeys: maxKeys})
	require.NoError(t, err)
	return m
}

// inBubble runs test on a default manager whose time is simulated.
func inBubble(t *testing.T, test func(*testing.T, *cooldown.Manager)) {
	synctest.Test(t, func(t *testing.T) { test(t, newManager(t, 0)) })
}

// claim starts cooldowns of a minute for the fingerprint and an hour for the group.
func claim(m *cooldown.Manager, fingerprint, group string) (cooldown.Claim, cooldown.Verdict) {
	return m.CheckAndSetWithGroup(fingerprint, time.Minute, group, time.Hour)
}

func verdictOf(m *cooldown.Manager, fingerprint, group string) cooldown.Verdict {
	_, verdict := claim(m, fingerprint, group)
	return verdict
}

func TestNewChecksMaxKeys(t *testing.T) {
	_, err := cooldown.New(cooldown.Config{MaxKeys: -1})
	assert.ErrorContains(t, err, "MaxKeys")
	assert.Equal(t, 1<<20, newManager(t, 0).Stats().MaxKeys)
	assert.True(t, newManager(t, math.MaxInt).CheckAndSet("a", time.Hour))
}

func TestNilAcceptsEverything(t *testing.T) {
	niltest.Methods[cooldown.Manager](t)
	var m *cooldown.Manager
	for range 2 {
		assert.True(t, m.CheckAndSet("a", time.Hour))
		assert.True(t, m.CheckAndSetGroup("g", time.Hour))
		assert.Equal(t, cooldown.Accepted, verdictOf(m, "a", "g"))
	}
	assert.Error(t, (*cooldown.Claim)(nil).UnmarshalText(nil))
	assert.Error(t, (*cooldown.Verdict)(nil).UnmarshalText([]byte("accepted")))
}

func TestRepeatsAreSuppressedUntilExactlyTheTTLAndDoNotExtendIt(t *testing.T) {
	for _, ttl := range []time.Duration{2, 50 * time.Millisecond, 1100 * time.Millisecond, 1101 * time.Millisecond, time.Hour} {
		inBubble(t, func(t *testing.T, m *cooldown.Manager) {
			require.True(t, m.CheckAndSet("a", ttl))
			assert.False(t, m.CheckAndSet("a", 2*ttl))
			time.Sleep(ttl - 1)
			assert.False(t, m.CheckAndSet("a", ttl))
			assert.Equal(t, time.Nanosecond, m.Remaining("a"))
			time.Sleep(time.Nanosecond)
			assert.Zero(t, m.Remaining("a"))
			assert.True(t, m.CheckAndSet("a", ttl))
		})
	}
}

func TestTheLongestTTLDoesNotWrapAround(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		time.Sleep(time.Hour)
		require.True(t, m.CheckAndSet("a", math.MaxInt64))
		time.Sleep(time.Hour)
		assert.False(t, m.CheckAndSet("a", time.Second))
	})
}

func TestBothKeysAreSetAndExpireIndependently(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		require.Equal(t, cooldown.Accepted, verdictOf(m, "a", "g"))
		assert.Equal(t, cooldown.FingerprintCooling, verdictOf(m, "a", "g"), "the fingerprint wins when both cool")
		time.Sleep(time.Minute)
		assert.Equal(t, cooldown.GroupCooling, verdictOf(m, "a", "g"))
		time.Sleep(time.Hour - time.Minute)
		assert.Equal(t, cooldown.Accepted, verdictOf(m, "a", "g"))
	})
}

func TestARefusedClaimSetsNeitherKey(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		claim(m, "a", "g")
		refused, verdict := claim(m, "a", "other group")
		assert.Equal(t, cooldown.FingerprintCooling, verdict)
		assert.Zero(t, refused)
		assert.Equal(t, cooldown.GroupCooling, verdictOf(m, "other fingerprint", "g"))
		assert.Equal(t, cooldown.Accepted, verdictOf(m, "other fingerprint", "other group"))
	})
}

func TestAnEmptyKeyOrNoTTLSkipsThatKey(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		assert.Equal(t, cooldown.Accepted, verdictOf(m, "a", ""))
		assert.Equal(t, cooldown.Accepted, verdictOf(m, "b", ""))
		assert.Equal(t, cooldown.FingerprintCooling, verdictOf(m, "a", ""))
		assert.Equal(t, cooldown.Accepted, verdictOf(m, "", "g"))
		assert.Equal(t, cooldown.Accepted, verdictOf(m, "", "h"))
		for _, ttl := range []time.Duration{0, -time.Second} {
			assert.True(t, m.CheckAndSet("a", ttl))
			assert.True(t, m.CheckAndSetGroup("g", ttl))
			c, verdict := m.CheckAndSetWithGroup("a", ttl, "g", ttl)
			assert.Equal(t, cooldown.Accepted, verdict)
			assert.Zero(t, c)
		}
		assert.Equal(t, 4, m.Stats().Keys)
	})
}

func TestKeysAreComparedExactlyAndInTheirOwnNamespace(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		long := strings.Repeat("x", 1<<20)
		keys := []string{"a", "A", "a ", "a\x00", "\xff", "\u00e9", "e\u0301", long + "1", long + "2"}
		for _, want := range []bool{true, false} {
			for i, key := range keys {
				assert.Equal(t, want, m.CheckAndSet(key, time.Hour), i)
				assert.Equal(t, want, m.CheckAndSetGroup(key, time.Hour), i)
			}
		}
	})
}

func TestReleaseFreesOnlyWhatTheClaimStillOwns(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		first, _ := claim(m, "a", "g")
		time.Sleep(time.Minute)
		require.True(t, m.CheckAndSet("a", time.Hour))
		m.Release(first)
		assert.Equal(t, time.Hour, m.Remaining("a"), "the fingerprint is someone else's by now")
		assert.Equal(t, cooldown.Accepted, verdictOf(m, "b", "g"))
		m.Release(first)
		assert.False(t, m.CheckAndSetGroup("g", time.Hour), "a second release")
	})
}

func TestAClaimFromBeforeARestartOwnsNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		old, _ := claim(newManager(t, 0), "a", "g")
		current, _ := claim(m, "a", "g")
		assert.NotEqual(t, old.Owner(), current.Owner())
		assert.False(t, m.Renew(old, time.Hour, time.Hour))
		m.Release(old)
		m.Install(old, time.Hour, time.Hour)
		assert.Equal(t, time.Minute, m.Remaining("a"))
	})
}

func TestRenewExtendsButNeverShortensOrRetakes(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		c, _ := claim(m, "a", "g")
		assert.True(t, m.Renew(c, time.Second, -1))
		assert.Equal(t, time.Minute, m.Remaining("a"))
		assert.True(t, m.Renew(c, 2*time.Minute, 0))
		assert.Equal(t, 2*time.Minute, m.Remaining("a"))
		time.Sleep(2 * time.Minute)
		assert.True(t, m.Renew(c, time.Hour, 0), "it still owns the group")
		assert.Zero(t, m.Remaining("a"))
		time.Sleep(time.Hour)
		assert.False(t, m.Renew(c, time.Hour, time.Hour))
	})
}

func TestMaxKeysCountsLiveKeysInAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 1000
		m := newManager(t, limit)
		for round := range 3 {
			for i := range limit {
				require.True(t, m.CheckAndSet(strconv.Itoa(round*limit+i), time.Millisecond))
			}
			for i := range limit {
				require.False(t, m.CheckAndSet(strconv.Itoa(round*limit+i), time.Millisecond))
			}
			assert.True(t, m.CheckAndSet("one too many", time.Hour))
			assert.True(t, m.CheckAndSet("one too many", time.Hour), "a duplicate is better than a loss")
			time.Sleep(time.Millisecond)
		}
		assert.Equal(t, cooldown.Stats{MaxKeys: limit, Accepted: 3*limit + 6, FingerprintCooling: 3 * limit, Overflowed: 6}, m.Stats())
	})
}

func TestConcurrentClaimsHaveOneWinner(t *testing.T) {
	m := newManager(t, 0)
	const groups, callers = 2000, 8
	var (
		winners [groups]atomic.Int32
		wg      sync.WaitGroup
	)
	for caller := range callers {
		wg.Go(func() {
			for i := range groups {
				group := strconv.Itoa(i)
				if _, verdict := m.CheckAndSetWithGroup(group+"/"+strconv.Itoa(caller%4), time.Hour, group, time.Hour); verdict == cooldown.Accepted {
					winners[i].Add(1)
				}
			}
		})
	}
	wg.Wait()
	for i := range winners {
		require.EqualValues(t, 1, winners[i].Load(), "group %d", i)
	}
	stats := m.Stats()
	assert.Equal(t, 2*groups, stats.Keys, "a loser left a key behind")
	assert.EqualValues(t, groups*callers, stats.Accepted+stats.FingerprintCooling+stats.GroupCooling)
}

func TestConcurrentClaimsNeverPassMaxKeys(t *testing.T) {
	const limit, callers = 501, 8
	m := newManager(t, limit)
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for i := range limit {
				m.CheckAndSet(strconv.Itoa(caller*limit+i), time.Hour)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, (callers-1)*limit, m.Stats().Overflowed)
}

func TestCrossedKeysDoNotDeadlock(t *testing.T) {
	m := newManager(t, 100)
	var wg sync.WaitGroup
	for caller := range 4 {
		wg.Go(func() {
			for i := range 20_000 {
				a, b := strconv.Itoa(i%3), strconv.Itoa(i%5)
				if caller%2 == 0 {
					a, b = b, a
				}
				c, _ := claim(m, a, b)
				m.Release(c)
			}
		})
	}
	wg.Wait()
	assert.Zero(t, m.Stats().Keys)
}

func TestASuppressedClaimDoesNotAllocate(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		claim(m, "a", "g")
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			m.CheckAndSet("a", time.Hour)
			m.CheckAndSetGroup("g", time.Hour)
			claim(m, "a", "g")
			claim(m, "b", "g")
		}))
	})
}
