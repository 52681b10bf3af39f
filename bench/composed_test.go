package main

import (
	"context"
	"errors"
	"testing"

	"github.com/failsafe-go/failsafe-go"
	failsafebulkhead "github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/fallback"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
)

// BenchmarkComposed makes a healthy call through fallback(retry(bulkhead(breaker))).
// Each side builds its chain once. Ours also tracks the subsystem's health by name.
func BenchmarkComposed(b *testing.B) {
	ctx := context.Background()
	tracker, trackerErr := degrade.New(degrade.Config{})
	retrier, retrierErr := retry.New(retry.Config{MaxAttempts: 3})
	circuit, circuitErr := breaker.New(breaker.Config{Threshold: 5})
	if err := errors.Join(trackerErr, retrierErr, circuitErr); err != nil {
		b.Fatal(err)
	}
	slots := bulkheadNew(b)
	broken := func(ctx context.Context) (int, error) { return breaker.Do(ctx, circuit, guardedCall) }
	limited := func(ctx context.Context) (int, error) { return bulkhead.Do(ctx, slots, broken) }
	retried := func(ctx context.Context) (int, error) { return retry.Do(ctx, retrier, limited) }
	steps := []degrade.Step[int]{{Name: "live", Run: retried}, {Name: "default", Run: guardedCall}}

	peer := failsafe.With(
		fallback.NewWithResult(0),
		retrypolicy.NewBuilder[int]().WithMaxAttempts(3).Build(),
		failsafebulkhead.New[int](bulkheadLimit),
		circuitbreaker.NewBuilder[int]().WithFailureThreshold(5).Build(),
	)
	call := func() (int, error) { return guardedCall(ctx) }

	b.Run("serial/breakwater", func(b *testing.B) {
		for range b.N {
			_, _, _ = degrade.WithFallback(ctx, tracker, "prices", steps...)
		}
	})
	b.Run("serial/failsafe-go", func(b *testing.B) {
		for range b.N {
			_, _ = peer.Get(call)
		}
	})
	b.Run("parallel/breakwater", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				_, _, _ = degrade.WithFallback(ctx, tracker, "prices", steps...)
			}
		})
	})
	b.Run("parallel/failsafe-go", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				_, _ = peer.Get(call)
			}
		})
	})
}
