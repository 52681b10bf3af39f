package degrade_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/bulkhead"
	"github.com/breakwater/breakwater/degrade/retry"
)

func ExampleWithFallback() {
	tracker, err := degrade.New(degrade.Config{FailureThreshold: 2})
	if err != nil {
		log.Fatal(err)
	}
	live := func(context.Context) (int, error) {
		fmt.Println("calling the service")
		return 0, errors.New("connection refused")
	}
	cached := func(context.Context) (int, error) { return 42, nil }

	for range 3 {
		price, servedBy, _ := degrade.WithFallback(context.Background(), tracker, "prices",
			degrade.Step[int]{Name: "live", Timeout: time.Minute, Run: live},
			degrade.Step[int]{Name: "cache", Run: cached})
		fmt.Println(price, "from", servedBy, tracker.Health("prices").Level)
	}
	// Output:
	// calling the service
	// 42 from cache HEALTHY
	// calling the service
	// 42 from cache DEGRADED
	// 42 from cache DEGRADED
}

// The guards nest as fallback(retry(bulkhead(breaker(call)))).
func ExampleWithFallback_composed() {
	tracker, err1 := degrade.New(degrade.Config{})
	retrier, err2 := retry.New(retry.Config{MaxAttempts: 5, Delay: time.Millisecond})
	slots, err3 := bulkhead.New(bulkhead.Config{Limit: 8})
	circuit, err4 := breaker.New(breaker.Config{Threshold: 2})
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		log.Fatal(err)
	}
	calls := 0
	fetch := func(context.Context) (int, error) { calls++; return 0, errors.New("503") }
	cached := func(context.Context) (int, error) { return 42, nil }

	live := func(ctx context.Context) (int, error) {
		return retry.Do(ctx, retrier, func(ctx context.Context) (int, error) {
			return bulkhead.Do(ctx, slots, func(ctx context.Context) (int, error) {
				return breaker.Do(ctx, circuit, fetch)
			})
		})
	}
	price, servedBy, err := degrade.WithFallback(context.Background(), tracker, "prices",
		degrade.Step[int]{Name: "live", Run: live},
		degrade.Step[int]{Name: "cache", Run: cached})
	fmt.Println(price, servedBy, err, "after", calls, "calls")
	// Output: 42 cache <nil> after 2 calls
}

func ExampleWithHedge() {
	stalled := func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }
	prompt := func(context.Context) (string, error) { return "a row", nil }

	fmt.Println(degrade.WithHedge(context.Background(), nil, "reads", 5*time.Millisecond,
		degrade.Step[string]{Name: "primary", Run: stalled},
		degrade.Step[string]{Name: "replica", Run: prompt}))
	// Output: a row replica <nil>
}

func ExampleTracker_ScheduleProbe() {
	changes := make(chan degrade.Transition, 3)
	tracker, err := degrade.New(degrade.Config{OnChange: func(t degrade.Transition) { changes <- t }})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = tracker.Stop(context.Background()) }()

	ping := func(context.Context) error { return nil }
	tracker.ScheduleProbe("redis", ping, time.Millisecond)
	tracker.Report("redis", degrade.Degraded, "connection lost")
	for range 3 {
		change := <-changes
		fmt.Println(change.From, "to", change.To)
	}
	// Output:
	// HEALTHY to DEGRADED
	// DEGRADED to RECOVERING
	// RECOVERING to HEALTHY
}

func ExampleTracker_Approve() {
	tracker, err := degrade.New(degrade.Config{Policies: map[string]degrade.Policy{"login:*": {NeedsApproval: true}}})
	if err != nil {
		log.Fatal(err)
	}
	tracker.Report("login:account-7", degrade.Down, "banned")
	_, err = tracker.Acquire("login:account-7")
	fmt.Println(err)

	tracker.Approve("login:account-7")
	permit, _ := tracker.Acquire("login:account-7")
	permit.Done(nil)
	fmt.Println(permit.IsProbe(), tracker.Health("login:account-7").Level)
	// Output:
	// degrade: unavailable: login:account-7 is awaiting approval
	// true RECOVERING
}
