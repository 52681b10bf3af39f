package main

import (
	"testing"
	"time"

	"github.com/paulbellamy/ratecounter"

	"github.com/breakwater/breakwater/storm"
)

func stormDetector(b *testing.B) *storm.Detector {
	d, err := storm.New(storm.Config{Threshold: 50})
	if err != nil {
		b.Fatal(err)
	}
	b.ResetTimer()
	return d
}

func BenchmarkStormRecord(b *testing.B) {
	b.Run("serial/breakwater", func(b *testing.B) {
		d := stormDetector(b)
		for range b.N {
			d.Record()
		}
	})
	b.Run("serial/ratecounter", func(b *testing.B) {
		c := ratecounter.NewRateCounter(5 * time.Minute)
		for range b.N {
			c.Incr(1)
		}
	})
	b.Run("parallel/breakwater", func(b *testing.B) {
		d := stormDetector(b)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				d.Record()
			}
		})
	})
	b.Run("parallel/ratecounter", func(b *testing.B) {
		c := ratecounter.NewRateCounter(5 * time.Minute)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				c.Incr(1)
			}
		})
	})
}

func BenchmarkStormActive(b *testing.B) {
	b.Run("serial/breakwater", func(b *testing.B) {
		d := stormDetector(b)
		d.Record()
		for range b.N {
			if d.Active() {
				b.Fatal("one event is a storm")
			}
		}
	})
}
