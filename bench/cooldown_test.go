package main

import (
	"runtime"
	"testing"
	"time"

	"github.com/jellydator/ttlcache/v3"
	"github.com/maypok86/otter/v2"
	gocache "github.com/patrickmn/go-cache"

	"github.com/breakwater/breakwater/cooldown"
)

const (
	cooldownAccepted   = "a repeat was accepted"
	cooldownSuppressed = "a new key was suppressed"
)

func cooldownOnGoCache(keys []string) *gocache.Cache {
	c := gocache.New(time.Hour, 0)
	for _, key := range keys {
		c.SetDefault(key, nil)
	}
	return c
}

// BenchmarkCooldownHit suppresses repeats of 1,000 keys. The caches are only
// read, which is their fastest way to do that.
func BenchmarkCooldownHit(b *testing.B) {
	stored, repeats := cooldownKeys(1000)
	ours, onXsync, onGoCache := cooldownOurs(b, stored), cooldownOnXsync(stored), cooldownOnGoCache(stored)
	onTTLCache := ttlcache.New(ttlcache.WithDisableTouchOnHit[string, struct{}]())
	onOtter := otter.Must(&otter.Options[string, struct{}]{ExpiryCalculator: otter.ExpiryCreating[string, struct{}](time.Hour)})
	for _, key := range stored {
		onTTLCache.Set(key, struct{}{}, time.Hour)
		onOtter.Set(key, struct{}{})
	}
	b.Run("serial/breakwater", func(b *testing.B) {
		keys := cooldownAround(repeats)
		for range b.N {
			if ours.CheckAndSet(keys.next(), time.Hour) {
				b.Fatal(cooldownAccepted)
			}
		}
	})
	b.Run("serial/xsync", func(b *testing.B) {
		keys := cooldownAround(repeats)
		for range b.N {
			if onXsync.claim(keys.next(), time.Hour) {
				b.Fatal(cooldownAccepted)
			}
		}
	})
	b.Run("serial/go-cache", func(b *testing.B) {
		keys := cooldownAround(repeats)
		for range b.N {
			if _, found := onGoCache.Get(keys.next()); !found {
				b.Fatal(cooldownAccepted)
			}
		}
	})
	b.Run("serial/ttlcache", func(b *testing.B) {
		keys := cooldownAround(repeats)
		for range b.N {
			if !onTTLCache.Has(keys.next()) {
				b.Fatal(cooldownAccepted)
			}
		}
	})
	b.Run("serial/otter", func(b *testing.B) {
		keys := cooldownAround(repeats)
		for range b.N {
			if _, found := onOtter.GetIfPresent(keys.next()); !found {
				b.Fatal(cooldownAccepted)
			}
		}
	})
	b.Run("parallel/breakwater", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys := cooldownAround(repeats)
			for pb.Next() {
				if ours.CheckAndSet(keys.next(), time.Hour) {
					b.Error(cooldownAccepted)
					return
				}
			}
		})
	})
	b.Run("parallel/xsync", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys := cooldownAround(repeats)
			for pb.Next() {
				if onXsync.claim(keys.next(), time.Hour) {
					b.Error(cooldownAccepted)
					return
				}
			}
		})
	})
	b.Run("parallel/go-cache", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys := cooldownAround(repeats)
			for pb.Next() {
				if _, found := onGoCache.Get(keys.next()); !found {
					b.Error(cooldownAccepted)
					return
				}
			}
		})
	})
	b.Run("parallel/ttlcache", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys := cooldownAround(repeats)
			for pb.Next() {
				if !onTTLCache.Has(keys.next()) {
					b.Error(cooldownAccepted)
					return
				}
			}
		})
	})
	b.Run("parallel/otter", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys := cooldownAround(repeats)
			for pb.Next() {
				if _, found := onOtter.GetIfPresent(keys.next()); !found {
					b.Error(cooldownAccepted)
					return
				}
			}
		})
	})
}

// BenchmarkCooldownMillion suppresses repeats of a million keys.
func BenchmarkCooldownMillion(b *testing.B) {
	stored, repeats := cooldownKeys(1e6)
	ours, onXsync, onGoCache := cooldownOurs(b, stored), cooldownOnXsync(stored), cooldownOnGoCache(stored)
	b.Run("serial/breakwater", func(b *testing.B) {
		keys := cooldownAround(repeats)
		for range b.N {
			if ours.CheckAndSet(keys.next(), time.Hour) {
				b.Fatal(cooldownAccepted)
			}
		}
	})
	b.Run("serial/xsync", func(b *testing.B) {
		keys := cooldownAround(repeats)
		for range b.N {
			if onXsync.claim(keys.next(), time.Hour) {
				b.Fatal(cooldownAccepted)
			}
		}
	})
	b.Run("serial/go-cache", func(b *testing.B) {
		keys := cooldownAround(repeats)
		for range b.N {
			if _, found := onGoCache.Get(keys.next()); !found {
				b.Fatal(cooldownAccepted)
			}
		}
	})
	b.Run("parallel/breakwater", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys := cooldownAround(repeats)
			for pb.Next() {
				if ours.CheckAndSet(keys.next(), time.Hour) {
					b.Error(cooldownAccepted)
					return
				}
			}
		})
	})
	b.Run("parallel/xsync", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys := cooldownAround(repeats)
			for pb.Next() {
				if onXsync.claim(keys.next(), time.Hour) {
					b.Error(cooldownAccepted)
					return
				}
			}
		})
	})
	b.Run("parallel/go-cache", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys := cooldownAround(repeats)
			for pb.Next() {
				if _, found := onGoCache.Get(keys.next()); !found {
					b.Error(cooldownAccepted)
					return
				}
			}
		})
	})
}

// BenchmarkCooldownTwoKeys suppresses new fingerprints whose groups are cooling:
// the refusal that has to look at both keys.
func BenchmarkCooldownTwoKeys(b *testing.B) {
	stored, repeats := cooldownKeys(1000)
	groups := repeats[:100]
	ours, onXsync, xsyncGroups := cooldownOurs(b, nil), cooldownOnXsync(nil), cooldownOnXsync(stored)
	for _, group := range stored {
		ours.CheckAndSetGroup(group, time.Hour)
	}
	b.Run("serial/breakwater", func(b *testing.B) {
		keys, groupKeys := cooldownAround(repeats), cooldownAround(groups)
		for range b.N {
			if _, verdict := ours.CheckAndSetWithGroup(keys.next(), time.Hour, groupKeys.next(), time.Hour); verdict != cooldown.GroupCooling {
				b.Fatal(verdict)
			}
		}
	})
	b.Run("serial/xsync", func(b *testing.B) {
		keys, groupKeys := cooldownAround(repeats), cooldownAround(groups)
		for range b.N {
			if onXsync.claimBoth(xsyncGroups, keys.next(), groupKeys.next(), time.Hour) {
				b.Fatal(cooldownAccepted)
			}
		}
	})
	b.Run("parallel/breakwater", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys, groupKeys := cooldownAround(repeats), cooldownAround(groups)
			for pb.Next() {
				if _, verdict := ours.CheckAndSetWithGroup(keys.next(), time.Hour, groupKeys.next(), time.Hour); verdict != cooldown.GroupCooling {
					b.Error(verdict)
					return
				}
			}
		})
	})
	b.Run("parallel/xsync", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			keys, groupKeys := cooldownAround(repeats), cooldownAround(groups)
			for pb.Next() {
				if onXsync.claimBoth(xsyncGroups, keys.next(), groupKeys.next(), time.Hour) {
					b.Error(cooldownAccepted)
					return
				}
			}
		})
	})
}

// cooldownBrief is the time to live of keys that never come again.
const cooldownBrief = 10 * time.Millisecond

// BenchmarkCooldownNewKeys claims keys that never come again and soon expire. Ours
// reclaims them in the caller's time. The peers need a janitor for that, which in
// the serial row has an idle core to itself.
func BenchmarkCooldownNewKeys(b *testing.B) {
	cooldownNewKeysSerial(b, runtime.GOMAXPROCS(0))
	b.Run("parallel/breakwater", func(b *testing.B) {
		ours, fresh := cooldownOurs(b, nil), cooldownFreshKeys(b)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			keys := fresh.share()
			for pb.Next() {
				if !ours.CheckAndSet(keys.next(), cooldownBrief) {
					b.Error(cooldownSuppressed)
					return
				}
			}
		})
	})
	b.Run("parallel/xsync", func(b *testing.B) {
		onXsync, fresh := cooldownOnXsync(nil), cooldownFreshKeys(b)
		cooldownJanitor(b, cooldownBrief, onXsync.sweep)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			keys := fresh.share()
			for pb.Next() {
				if !onXsync.claim(keys.next(), cooldownBrief) {
					b.Error(cooldownSuppressed)
					return
				}
			}
		})
	})
	b.Run("parallel/go-cache", func(b *testing.B) {
		onGoCache, fresh := cooldownOnGoCache(nil), cooldownFreshKeys(b)
		cooldownJanitor(b, cooldownBrief, onGoCache.DeleteExpired)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			keys := fresh.share()
			for pb.Next() {
				if onGoCache.Add(keys.next(), nil, cooldownBrief) != nil {
					b.Error(cooldownSuppressed)
					return
				}
			}
		})
	})
}

// BenchmarkCooldownNewKeysOneCore is the serial row with no idle core, so that each
// side pays for its janitor and its garbage.
func BenchmarkCooldownNewKeysOneCore(b *testing.B) { cooldownNewKeysSerial(b, 1) }

func cooldownNewKeysSerial(b *testing.B, cores int) {
	b.Run("serial/breakwater", func(b *testing.B) {
		ours, fresh := cooldownOurs(b, nil), cooldownFreshKeys(b)
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		b.ResetTimer()
		keys := fresh.share()
		for range b.N {
			if !ours.CheckAndSet(keys.next(), cooldownBrief) {
				b.Fatal(cooldownSuppressed)
			}
		}
	})
	b.Run("serial/xsync", func(b *testing.B) {
		onXsync, fresh := cooldownOnXsync(nil), cooldownFreshKeys(b)
		cooldownJanitor(b, cooldownBrief, onXsync.sweep)
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		b.ResetTimer()
		keys := fresh.share()
		for range b.N {
			if !onXsync.claim(keys.next(), cooldownBrief) {
				b.Fatal(cooldownSuppressed)
			}
		}
	})
	b.Run("serial/go-cache", func(b *testing.B) {
		onGoCache, fresh := cooldownOnGoCache(nil), cooldownFreshKeys(b)
		cooldownJanitor(b, cooldownBrief, onGoCache.DeleteExpired)
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		b.ResetTimer()
		keys := fresh.share()
		for range b.N {
			if onGoCache.Add(keys.next(), nil, cooldownBrief) != nil {
				b.Fatal(cooldownSuppressed)
			}
		}
	})
}

// BenchmarkCooldownGrowth fills a manager with a million keys. It reports the
// slowest insert, and the most bytes for each key at any tenth of the way.
func BenchmarkCooldownGrowth(b *testing.B) {
	const keys = 1_000_000
	b.Run("serial/breakwater", func(b *testing.B) {
		stream := cooldownStream(keys)
		var worst, total time.Duration
		var bytesPerKey float64
		allocations := cooldownMemory().Mallocs
		for b.Loop() {
			time.Sleep(200 * time.Millisecond) // An earlier manager is held until its timer has fired.
			empty := cooldownMemory().HeapAlloc
			ours := cooldownOurs(b, nil)
			for i := 1; i <= keys; i++ {
				start := time.Now()
				ours.CheckAndSet(stream[i:i+cooldownKeySize], time.Hour)
				took := time.Since(start)
				worst, total = max(worst, took), total+took
				if i%(keys/10) == 0 {
					bytesPerKey = max(bytesPerKey, float64(cooldownMemory().HeapAlloc-empty)/float64(i))
				}
			}
			if live := ours.Stats().Keys; live != keys {
				b.Fatalf("%d keys are live, not %d", live, keys)
			}
		}
		b.ReportMetric(float64(total)/float64(b.N*keys), "ns/op")
		b.ReportMetric(float64(cooldownMemory().Mallocs-allocations)/float64(b.N*keys), "allocs/op")
		b.ReportMetric(worst.Seconds()*1000, "worst-ms")
		b.ReportMetric(bytesPerKey, "B/key")
	})
}

func cooldownMemory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func BenchmarkCooldownKey(b *testing.B) {
	b.Run("serial/breakwater", func(b *testing.B) {
		for b.Loop() {
			cooldown.Key("KubePodCrashLooping", "payments", "eu-west-1", "critical")
		}
	})
}
