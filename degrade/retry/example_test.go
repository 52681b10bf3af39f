package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/breakwater/breakwater/degrade/retry"
)

func ExampleDo() {
	retrier, err := retry.New(retry.Config{MaxAttempts: 4, Delay: time.Millisecond, Budget: retry.Budget{Ratio: 0.2}})
	if err != nil {
		log.Fatal(err)
	}
	attempts := 0
	fmt.Println(retry.Do(context.Background(), retrier, func(context.Context) (string, error) {
		if attempts++; attempts < 3 {
			return "", errors.New("connection reset")
		}
		return "paid", nil
	}))
	fmt.Println(retry.Do(context.Background(), retrier, func(context.Context) (string, error) {
		return "unpaid", retry.Permanent(errors.New("card declined"))
	}))
	stats := retrier.Stats()
	fmt.Println(stats.Retries, "retries,", stats.Recovered, "recovered")
	// Output:
	// paid <nil>
	// unpaid card declined
	// 2 retries, 1 recovered
}

// A durable queue stores the wait with the job, and does not sleep.
func ExampleRetrier_Next() {
	retrier, err := retry.New(retry.Config{
		MaxAttempts: 10,
		Budget:      retry.Budget{Retries: 2, Window: 24 * time.Hour},
		OnExhausted: func(_ context.Context, last retry.Attempt, limit retry.Limit) {
			fmt.Printf("dead letter for %s: out of %v\n", last.Key, limit)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	failure := retry.After(errors.New("rate limited"), 10*time.Second)
	for attempt := 1; attempt <= 3; attempt++ {
		if wait, ok := retrier.For("account-7").Next(context.Background(), attempt, failure); ok {
			fmt.Println("again in about", wait.Truncate(5*time.Second))
		}
	}
	// Output:
	// again in about 10s
	// again in about 10s
	// dead letter for account-7: out of budget
}
