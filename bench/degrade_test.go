package main

import (
	"context"
	"strconv"
	"testing"

	"github.com/breakwater/breakwater/degrade"
)

// degradeSizes runs rows for a tracker of few subsystems and for one of many.
func degradeSizes(b *testing.B, level degrade.Level, rows func(b *testing.B, tracker *degrade.Tracker, names []string)) {
	for _, size := range []int{10, 10_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			tracker, err := degrade.New(degrade.Config{})
			if err != nil {
				b.Fatal(err)
			}
			names := make([]string, size)
			for i := range names {
				names[i] = "login:account-" + strconv.Itoa(i)
				tracker.Report(names[i], level, "")
			}
			rows(b, tracker, names)
		})
	}
}

// degradeChain calls each subsystem in turn, through a chain with one fallback.
func degradeChain(b *testing.B, tracker *degrade.Tracker, names []string) {
	ctx := context.Background()
	steps := []degrade.Step[int]{{Name: "live", Run: guardedCall}, {Name: "cache", Run: guardedCall}}
	b.Run("serial/breakwater", func(b *testing.B) {
		for i := range b.N {
			_, _, _ = degrade.WithFallback(ctx, tracker, names[i%len(names)], steps...)
		}
	})
	b.Run("parallel/breakwater", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for i := 0; pb.Next(); i++ {
				_, _, _ = degrade.WithFallback(ctx, tracker, names[i%len(names)], steps...)
			}
		})
	})
}

// BenchmarkDegrade times a chain whose first step serves.
func BenchmarkDegrade(b *testing.B) { degradeSizes(b, degrade.Healthy, degradeChain) }

// BenchmarkDegradeFallback times a chain whose first step is skipped.
func BenchmarkDegradeFallback(b *testing.B) { degradeSizes(b, degrade.Degraded, degradeChain) }

// BenchmarkDegradeLevel times a snapshot of every subsystem, as a health page takes.
func BenchmarkDegradeLevel(b *testing.B) {
	degradeSizes(b, degrade.Healthy, func(b *testing.B, tracker *degrade.Tracker, _ []string) {
		b.Run("serial/breakwater", func(b *testing.B) {
			for range b.N {
				tracker.Level()
			}
		})
	})
}
