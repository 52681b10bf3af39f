package main

import (
	"context"
	"testing"

	failsafebulkhead "github.com/failsafe-go/failsafe-go/bulkhead"
	"golang.org/x/sync/semaphore"

	"github.com/breakwater/breakwater/degrade/bulkhead"
)

// bulkheadLimit is never reached, so the rows time a call that is admitted.
const bulkheadLimit = 1024

func bulkheadNew(b *testing.B) *bulkhead.Bulkhead {
	b.Helper()
	guard, err := bulkhead.New(bulkhead.Config{Limit: bulkheadLimit})
	if err != nil {
		b.Fatal(err)
	}
	return guard
}

// guardedCall stands for the work that a guard protects.
//
//go:noinline
func guardedCall(context.Context) (int, error) { return 1, nil }

// bulkheadSemaphore is bulkhead.Do as one writes it with x/sync.
func bulkheadSemaphore(ctx context.Context, slots *semaphore.Weighted) (int, error) {
	if err := slots.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer slots.Release(1)
	return guardedCall(ctx)
}

func bulkheadFailsafe(ctx context.Context, slots failsafebulkhead.Bulkhead[int]) (int, error) {
	if !slots.TryAcquirePermit() {
		return 0, failsafebulkhead.ErrFull
	}
	defer slots.ReleasePermit()
	return guardedCall(ctx)
}

// BenchmarkBulkhead runs a call in a slot that is freed even if the call panics.
func BenchmarkBulkhead(b *testing.B) {
	ctx := context.Background()
	guard, slots, peer := bulkheadNew(b), semaphore.NewWeighted(bulkheadLimit), failsafebulkhead.New[int](bulkheadLimit)

	b.Run("serial/breakwater", func(b *testing.B) {
		for range b.N {
			_, _ = bulkhead.Do(ctx, guard, guardedCall)
		}
	})
	b.Run("serial/x-sync", func(b *testing.B) {
		for range b.N {
			_, _ = bulkheadSemaphore(ctx, slots)
		}
	})
	b.Run("serial/failsafe-go", func(b *testing.B) {
		for range b.N {
			_, _ = bulkheadFailsafe(ctx, peer)
		}
	})
	b.Run("parallel/breakwater", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				_, _ = bulkhead.Do(ctx, guard, guardedCall)
			}
		})
	})
	b.Run("parallel/x-sync", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				_, _ = bulkheadSemaphore(ctx, slots)
			}
		})
	})
	b.Run("parallel/failsafe-go", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				_, _ = bulkheadFailsafe(ctx, peer)
			}
		})
	})
}

// BenchmarkBulkheadPermit takes and frees a slot. A permit may be released twice,
// which costs an atomic operation that the semaphore does not make.
func BenchmarkBulkheadPermit(b *testing.B) {
	ctx := context.Background()
	guard, slots := bulkheadNew(b), semaphore.NewWeighted(bulkheadLimit)

	b.Run("serial/breakwater", func(b *testing.B) {
		for range b.N {
			permit, _ := guard.Acquire(ctx)
			permit.Release()
		}
	})
	b.Run("serial/x-sync", func(b *testing.B) {
		for range b.N {
			_ = slots.Acquire(ctx, 1)
			slots.Release(1)
		}
	})
	b.Run("parallel/breakwater", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				permit, _ := guard.Acquire(ctx)
				permit.Release()
			}
		})
	})
	b.Run("parallel/x-sync", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				_ = slots.Acquire(ctx, 1)
				slots.Release(1)
			}
		})
	})
}
