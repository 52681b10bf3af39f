package aggregator_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/breakwater/breakwater/aggregator"
)

func Example() {
	digest, err := aggregator.New(aggregator.Config[string]{
		Interval: time.Hour,
		Capacity: 3,
		Flush: func(_ context.Context, b aggregator.Batch[string]) error {
			fmt.Println(b.Items, "and", b.Omitted, "more")
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	for i := range 5 {
		digest.Add(fmt.Sprint("pod-", i))
	}
	if err := digest.Stop(context.Background()); err != nil { // Sends what is waiting.
		log.Fatal(err)
	}
	// Output: [pod-0 pod-1 pod-2] and 2 more
}
