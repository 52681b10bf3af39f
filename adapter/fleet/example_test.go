package fleet_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/breakwater/breakwater/adapter/fleet"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/pipeline"
)

func Example() {
	// A service with replicas sets this, to redis.NewClient(options) for one. Left
	// nil, the same code runs on local state.
	var client redis.UniversalClient

	ctx := context.Background()
	f, err := fleet.New(fleet.Config{Client: client, Prefix: "analyzer"})
	if err != nil {
		log.Fatal(err)
	}
	guard, _ := breaker.New(breaker.Config{Threshold: 5})
	if err := f.ShareBreaker("llm", guard); err != nil {
		log.Fatal(err)
	}
	runner, _ := pipeline.New(pipeline.Config[string, string]{
		Cooldown: f.Cooldown("alerts", nil),
		TTL:      5 * time.Minute,
		Keys:     func(alert string) (fingerprint, group string) { return alert, "" },
		Breaker:  guard,
		Call:     func(context.Context, string, pipeline.Mode) (string, error) { return "analysed", nil },
	})
	_, verdicts := runner.AdmitAll(ctx, []string{"disk full", "disk full"})
	fmt.Println(verdicts, f.Stop(ctx))
	// Output: [accepted fingerprint_cooling] <nil>
}
