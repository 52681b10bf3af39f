package main

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/breakwater/breakwater/aggregator"
)

// Both sides hold as many items, and hand every one of them to a consumer in
// batches. A producer that finds no room waits, so a refusal never counts as work.
const aggregatorRoom = 1 << 18

func aggregatorOurs(b *testing.B) *aggregator.Aggregator[int] {
	a, err := aggregator.New(aggregator.Config[int]{
		Interval: time.Millisecond,
		Capacity: aggregatorRoom,
		Flush:    func(context.Context, aggregator.Batch[int]) error { return nil },
	})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := a.Stop(context.Background()); err != nil || a.Stats().Flushed != uint64(b.N) {
			b.Errorf("flushed %d of %d: %v", a.Stats().Flushed, b.N, err)
		}
	})
	b.ResetTimer()
	return a
}

func aggregatorChannel(b *testing.B) chan<- int {
	items := make(chan int, aggregatorRoom)
	var consumer sync.WaitGroup
	consumer.Go(func() {
		batch := make([]int, 0, aggregatorRoom)
		for item := range items {
			if batch = append(batch, item); len(batch) == aggregatorRoom {
				batch = batch[:0]
			}
		}
	})
	b.Cleanup(func() {
		close(items)
		consumer.Wait()
	})
	b.ResetTimer()
	return items
}

func BenchmarkAggregatorAdd(b *testing.B) {
	b.Run("serial/breakwater", func(b *testing.B) {
		a := aggregatorOurs(b)
		for i := range b.N {
			for !a.Add(i) {
				runtime.Gosched()
			}
		}
	})
	b.Run("serial/channel", func(b *testing.B) {
		items := aggregatorChannel(b)
		for i := range b.N {
			items <- i
		}
	})
	b.Run("parallel/breakwater", func(b *testing.B) {
		a := aggregatorOurs(b)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				for !a.Add(1) {
					runtime.Gosched()
				}
			}
		})
	})
	b.Run("parallel/channel", func(b *testing.B) {
		items := aggregatorChannel(b)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				items <- 1
			}
		})
	})
}
