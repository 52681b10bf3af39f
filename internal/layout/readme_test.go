package layout_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/degrade"
)

func Example_readme() {
	ctx := context.Background()
	askModel := func(context.Context) (string, error) { return "", errors.New("overloaded") }
	lastAnswer := func(context.Context) (string, error) { return "its disk is full", nil }

	circuit, _ := breaker.New(breaker.Config{Threshold: 5, OpenFor: 30 * time.Second})
	health, _ := degrade.New(degrade.Config{})
	seen, _ := cooldown.New(cooldown.Config{})

	for _, question := range []string{"why is db-1 down?", "why is db-1 down?"} {
		if !seen.CheckAndSet(question, 5*time.Minute) {
			continue // A duplicate costs nothing.
		}
		answer, servedBy, err := degrade.WithFallback(ctx, health, "llm",
			degrade.Step[string]{Name: "model", Run: func(ctx context.Context) (string, error) {
				return breaker.Do(ctx, circuit, askModel)
			}},
			degrade.Step[string]{Name: "cache", Run: lastAnswer})
		fmt.Println(answer, servedBy, err)
	}
	// Output: its disk is full cache <nil>
}
