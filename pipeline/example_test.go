package pipeline_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/pipeline"
)

func ExamplePool() {
	cooldowns, _ := cooldown.New(cooldown.Config{})
	runner, err := pipeline.New(pipeline.Config[string, int]{
		Cooldown: pipeline.Local(cooldowns),
		TTL:      5 * time.Minute,
		Keys:     func(word string) (fingerprint, group string) { return word, "" },
		Call:     func(_ context.Context, word string, _ pipeline.Mode) (int, error) { return len(word), nil },
		Publish: func(_ context.Context, r pipeline.Result[string, int]) error {
			_, err := fmt.Println(r.Job, r.Value)
			return err
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	pool, _ := pipeline.NewPool(runner, pipeline.PoolConfig{Workers: 1})

	ctx := context.Background()
	for _, word := range []string{"tide", "tide", "harbour"} {
		if _, err := pool.Submit(ctx, word); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("stopped:", pool.Stop(ctx))
	// Output:
	// tide 4
	// harbour 7
	// stopped: <nil>
}

// Any queue can carry a ticket. Here it is a variable.
func ExampleRunner_Process() {
	runner, _ := pipeline.New(pipeline.Config[string, string]{
		MaxAttempts: 2,
		Call: func(context.Context, string, pipeline.Mode) (string, error) {
			return "", errors.New("overloaded")
		},
	})
	ctx := context.Background()
	ticket, _ := runner.Admit(ctx, "disk full")
	queued, _ := json.Marshal(ticket)

	for queued != nil {
		if err := json.Unmarshal(queued, &ticket); err != nil {
			log.Fatal(err)
		}
		result := runner.Process(ctx, ticket)
		fmt.Println(result.Outcome, result.Err, "again:", result.Next != nil)
		if queued = nil; result.Next != nil {
			queued, _ = json.Marshal(result.Next) // to run after result.RetryAfter
		}
	}
	// Output:
	// failed overloaded again: true
	// failed overloaded again: false
}

func ExampleRunner_AdmitAll() {
	type alert struct{ pod, rule string }
	cooldowns, _ := cooldown.New(cooldown.Config{})
	runner, _ := pipeline.New(pipeline.Config[alert, string]{
		Cooldown: pipeline.Local(cooldowns),
		TTL:      5 * time.Minute,
		GroupTTL: time.Minute,
		Keys:     func(a alert) (fingerprint, group string) { return cooldown.Key(a.rule, a.pod), a.rule },
		Call:     func(context.Context, alert, pipeline.Mode) (string, error) { return "out of memory", nil },
	})
	_, verdicts := runner.AdmitAll(context.Background(), []alert{{"web-1", "Crash"}, {"web-1", "Crash"}, {"web-2", "Crash"}})
	fmt.Println(verdicts)
	// Output: [accepted fingerprint_cooling group_cooling]
}
