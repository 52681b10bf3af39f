// Quickstart guards a flaky call with a pipeline and its pool. A duplicate costs
// nothing, the breaker rests the failing service, and every job is finished.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/pipeline"
)

func main() {
	ctx := context.Background()
	backAt := time.Now().Add(time.Second) // The service is down until then.

	runner := must(pipeline.New(pipeline.Config[string, string]{
		Cooldown: pipeline.Local(must(cooldown.New(cooldown.Config{}))),
		TTL:      5 * time.Minute,
		Keys:     func(alert string) (fingerprint, group string) { return alert, "" },

		Breaker:     must(breaker.New(breaker.Config{Threshold: 2, OpenFor: time.Second})),
		MaxAttempts: 3,
		ReplayFor:   time.Minute,

		Call: func(context.Context, string, pipeline.Mode) (string, error) {
			if time.Now().Before(backAt) {
				return "", errors.New("service overloaded")
			}
			return "analysed", nil
		},
		OnResult: func(r pipeline.Result[string, string]) {
			if r.Err != nil {
				fmt.Printf("%s: %v (runs again: %v)\n", r.Job, r.Err, r.Next != nil)
				return
			}
			fmt.Printf("%s: %s\n", r.Job, r.Value)
		},
	}))
	pool := must(pipeline.NewPool(runner, pipeline.PoolConfig{Workers: 1}))

	for _, alert := range []string{"disk full", "disk full", "node down", "slow queries"} {
		if verdict := must(pool.Submit(ctx, alert)); verdict != cooldown.Accepted {
			fmt.Printf("%s: duplicate\n", alert)
		}
	}
	if err := pool.Stop(ctx); err != nil { // It waits for the retries and replays.
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
