package main

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	bytedance "github.com/bytedance/gopkg/cloud/circuitbreaker"
	resiliency "github.com/eapache/go-resiliency/breaker"
	failsafebreaker "github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sony/gobreaker/v2"

	"github.com/breakwater/breakwater/adapter/metrics"
	"github.com/breakwater/breakwater/breaker"
)

const (
	breakerStreak = 1000 // No script has so many failures in a row.
	breakerWindow = 10 * time.Second
)

var errBreakerCall = errors.New("the call failed")

// A breakerScript holds the results of the calls, round and round.
type breakerScript [256]error

func breakerHealthy() *breakerScript { return new(breakerScript) }

func breakerTenthFails() *breakerScript {
	var script breakerScript
	for i := 0; i < len(script); i += 10 {
		script[i] = errBreakerCall
	}
	return &script
}

// BenchmarkBreakerPermit asks for a permit and reports a success.
func BenchmarkBreakerPermit(b *testing.B) { breakerStreakRows(b, breakerHealthy()) }

// BenchmarkBreakerFailures does the same, but every tenth call fails.
func BenchmarkBreakerFailures(b *testing.B) { breakerStreakRows(b, breakerTenthFails()) }

// BenchmarkBreakerRateCalls watches the failure rate of the last 100 calls.
// bytedance has only a window of time.
func BenchmarkBreakerRateCalls(b *testing.B) { breakerCallRows(b, breakerHealthy()) }

// BenchmarkBreakerRateCallsFailures does the same, but every tenth call fails.
func BenchmarkBreakerRateCallsFailures(b *testing.B) { breakerCallRows(b, breakerTenthFails()) }

// BenchmarkBreakerRateTime watches the failure rate of the last ten seconds.
func BenchmarkBreakerRateTime(b *testing.B) { breakerTimeRows(b, breakerHealthy()) }

// BenchmarkBreakerRateTimeFailures does the same, but every tenth call fails.
func BenchmarkBreakerRateTimeFailures(b *testing.B) { breakerTimeRows(b, breakerTenthFails()) }

// BenchmarkBreakerOpen asks a breaker that a failure has opened.
func BenchmarkBreakerOpen(b *testing.B) {
	script := breakerTenthFails() // Its first call fails.
	breakerOurs(b, script, breaker.Config{Threshold: 1, OpenFor: time.Hour}, breaker.Open)
	breakerResiliency(b, script, 1)
	breakerFailsafe(b, script, failsafebreaker.NewBuilder[int]().WithFailureThreshold(1).WithDelay(time.Hour))
	breakerSony(b, script, gobreaker.Settings{Timeout: time.Hour, ReadyToTrip: func(gobreaker.Counts) bool { return true }})
}

// BenchmarkBreakerDo guards a call that succeeds, and would notice its panic.
func BenchmarkBreakerDo(b *testing.B) {
	ctx := context.Background()
	for _, variant := range breakerVariants(b, breaker.Config{Threshold: breakerStreak}) {
		name, guard := variant.name, variant.guard
		b.Run("serial/"+name, func(b *testing.B) {
			for range b.N {
				_, _ = breaker.Do(ctx, guard, func(context.Context) (int, error) { return 1, nil })
			}
		})
		breakerParallel(b, name, func(pb *testing.PB) {
			for pb.Next() {
				_, _ = breaker.Do(ctx, guard, func(context.Context) (int, error) { return 1, nil })
			}
		})
	}
	breakerResiliency(b, breakerHealthy(), breakerStreak)

	sony := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{})
	b.Run("serial/gobreaker", func(b *testing.B) {
		for range b.N {
			_, _ = sony.Execute(func() (int, error) { return 1, nil })
		}
	})
	breakerParallel(b, "gobreaker", func(pb *testing.PB) {
		for pb.Next() {
			_, _ = sony.Execute(func() (int, error) { return 1, nil })
		}
	})
}

func breakerStreakRows(b *testing.B, script *breakerScript) {
	breakerOurs(b, script, breaker.Config{Threshold: breakerStreak}, breaker.Closed)
	breakerResiliency(b, script, math.MaxInt) // A success does not reset its count.
	breakerFailsafe(b, script, failsafebreaker.NewBuilder[int]().WithFailureThreshold(breakerStreak))
	breakerSony(b, script, gobreaker.Settings{ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= breakerStreak }})
}

func breakerCallRows(b *testing.B, script *breakerScript) {
	breakerOurs(b, script, breaker.Config{FailureRate: 0.5, WindowCalls: 100}, breaker.Closed)
	breakerBytedance(b, script)
	breakerFailsafe(b, script, failsafebreaker.NewBuilder[int]().WithFailureThresholdRatio(50, 100))
}

func breakerTimeRows(b *testing.B, script *breakerScript) {
	breakerOurs(b, script, breaker.Config{FailureRate: 0.5, Window: breakerWindow}, breaker.Closed)
	breakerBytedance(b, script)
	breakerFailsafe(b, script, failsafebreaker.NewBuilder[int]().WithFailureRateThreshold(0.5, 20, breakerWindow))
	breakerSony(b, script, gobreaker.Settings{
		Interval:     breakerWindow,
		BucketPeriod: breakerWindow / 10,
		ReadyToTrip:  func(c gobreaker.Counts) bool { return c.Requests >= 20 && 2*c.TotalFailures >= c.Requests },
	})
}

type breakerVariant struct {
	name  string
	guard *breaker.Breaker
}

// breakerVariants returns a plain breaker, and one with metrics attached.
func breakerVariants(b *testing.B, cfg breaker.Config) []breakerVariant {
	plain, err := breaker.New(cfg)
	watched, err2 := breaker.New(cfg)
	err3 := prometheus.NewRegistry().Register(metrics.Breaker("bench", watched))
	if err = errors.Join(err, err2, err3); err != nil {
		b.Fatal(err)
	}
	return []breakerVariant{{"breakwater", plain}, {"breakwater+metrics", watched}}
}

func breakerParallel(b *testing.B, name string, loop func(*testing.PB)) {
	b.Run("parallel/"+name, func(b *testing.B) { b.RunParallel(loop) })
}

func breakerOurs(b *testing.B, script *breakerScript, cfg breaker.Config, want breaker.State) {
	for _, variant := range breakerVariants(b, cfg) {
		name, guard := variant.name, variant.guard
		b.Run("serial/"+name, func(b *testing.B) {
			for i := range b.N {
				if permit, err := guard.Acquire(); err == nil {
					permit.Done(script[uint8(i)])
				}
			}
		})
		breakerParallel(b, name, func(pb *testing.PB) {
			for i := uint8(0); pb.Next(); i++ {
				if permit, err := guard.Acquire(); err == nil {
					permit.Done(script[i])
				}
			}
		})
		if stats := guard.Stats(); stats.Failures > 0 && stats.State != want {
			b.Fatalf("%s timed a breaker that was %v", name, stats.State)
		}
	}
}

// go-resiliency has no permits, so it runs a function that does nothing.
func breakerResiliency(b *testing.B, script *breakerScript, threshold int) {
	peer := resiliency.New(threshold, 1, time.Hour)
	b.Run("serial/go-resiliency", func(b *testing.B) {
		for i := range b.N {
			_ = peer.Run(func() error { return script[uint8(i)] })
		}
	})
	breakerParallel(b, "go-resiliency", func(pb *testing.PB) {
		for i := uint8(0); pb.Next(); i++ {
			_ = peer.Run(func() error { return script[i] })
		}
	})
}

func breakerFailsafe(b *testing.B, script *breakerScript, builder failsafebreaker.Builder[int]) {
	peer := builder.Build()
	b.Run("serial/failsafe-go", func(b *testing.B) {
		for i := range b.N {
			switch {
			case !peer.TryAcquirePermit():
			case script[uint8(i)] == nil:
				peer.RecordSuccess()
			default:
				peer.RecordFailure()
			}
		}
	})
	breakerParallel(b, "failsafe-go", func(pb *testing.PB) {
		for i := uint8(0); pb.Next(); i++ {
			switch {
			case !peer.TryAcquirePermit():
			case script[i] == nil:
				peer.RecordSuccess()
			default:
				peer.RecordFailure()
			}
		}
	})
}

func breakerSony(b *testing.B, script *breakerScript, settings gobreaker.Settings) {
	peer := gobreaker.NewCircuitBreaker[int](settings) // Its two-step form allocates.
	b.Run("serial/gobreaker", func(b *testing.B) {
		for i := range b.N {
			_, _ = peer.Execute(func() (int, error) { return 1, script[uint8(i)] })
		}
	})
	breakerParallel(b, "gobreaker", func(pb *testing.PB) {
		for i := uint8(0); pb.Next(); i++ {
			_, _ = peer.Execute(func() (int, error) { return 1, script[i] })
		}
	})
}

// bytedance is timed without its lookup by key, and in parallel with a counter
// for each processor.
func breakerBytedance(b *testing.B, script *breakerScript) {
	build := func(b *testing.B, sharded bool) bytedance.Breaker {
		panel, err := bytedance.NewPanel(nil, bytedance.Options{ShouldTrip: bytedance.RateTripFunc(0.5, 20), EnableShardP: sharded})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(panel.Close)
		panel.Succeed("key")
		defer b.ResetTimer()
		return panel.DumpBreakers()["key"]
	}
	b.Run("serial/bytedance", func(b *testing.B) {
		peer := build(b, false)
		for i := range b.N {
			switch {
			case !peer.IsAllowed():
			case script[uint8(i)] == nil:
				peer.Succeed()
			default:
				peer.Fail()
			}
		}
	})
	b.Run("parallel/bytedance", func(b *testing.B) {
		peer := build(b, true)
		b.RunParallel(func(pb *testing.PB) {
			for i := uint8(0); pb.Next(); i++ {
				switch {
				case !peer.IsAllowed():
				case script[i] == nil:
					peer.Succeed()
				default:
					peer.Fail()
				}
			}
		})
	})
}
