package cooldown_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/cooldown"
)

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func key32(i int) string { return fmt.Sprintf("%032d", i) }

// So many keys also make some share a hash tag, which only their names tell apart.
func TestALiveKeyTakesAtMost100BytesAndGivesThemBack(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		const keys = 200_000
		empty := heap()
		for i := 1; i <= keys; i++ {
			ttl := time.Minute
			if i%100 == 0 {
				ttl = time.Hour
			}
			require.True(t, m.CheckAndSet(key32(i), ttl))
			if i%20_000 == 0 {
				assert.LessOrEqual(t, heap()-empty, 100*i, "with %d keys", i)
			}
		}
		full := heap() - empty

		time.Sleep(time.Minute)
		assert.False(t, m.CheckAndSet(key32(100), time.Hour)) // Any use will do.
		time.Sleep(time.Second)
		assert.Less(t, heap()-empty, full/20)
		for i := 100; i <= keys; i += 100 {
			require.False(t, m.CheckAndSet(key32(i), time.Hour), "a live key was swept")
		}
	})
}

func TestMemoryLevelsOffUnderASteadyFlowOfNewKeys(t *testing.T) {
	inBubble(t, func(t *testing.T, m *cooldown.Manager) {
		const live = 10_000
		empty := heap()
		for i := range 10 * live {
			m.CheckAndSet(key32(i), time.Millisecond)
			if i%100 == 0 {
				time.Sleep(100 * time.Millisecond / live)
			}
		}
		assert.Less(t, heap()-empty, 200*live)
		runtime.KeepAlive(m)
	})
}

func TestAnIdleManagerIsCollectedWithoutBeingClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newManager(t, 0)
		m.CheckAndSet("a", time.Hour)
		pointer := weak.Make(m)
		time.Sleep(time.Minute)
		runtime.GC()
		assert.Nil(t, pointer.Value())
	})
}
