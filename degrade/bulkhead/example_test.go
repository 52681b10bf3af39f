package bulkhead_test

import (
	"context"
	"fmt"
	"log"

	"github.com/breakwater/breakwater/degrade/bulkhead"
)

func ExampleDo() {
	reports, err := bulkhead.New(bulkhead.Config{Limit: 1})
	if err != nil {
		log.Fatal(err)
	}
	render := func(context.Context) (string, error) { return "a report", nil }

	fmt.Println(bulkhead.Do(context.Background(), reports, func(ctx context.Context) (string, error) {
		_, err := bulkhead.Do(ctx, reports, render) // The only slot is taken.
		fmt.Println(err)
		return render(ctx)
	}))
	// Output:
	// bulkhead: full
	// a report <nil>
}

func ExampleGroup() {
	streams, err := bulkhead.NewGroup(bulkhead.Config{Limit: 1})
	if err != nil {
		log.Fatal(err)
	}
	for _, account := range []string{"north", "south", "north"} {
		permit, err := streams.Get(account).Acquire(context.Background())
		fmt.Println(account, err)
		defer permit.Release() // when the stream ends
	}
	// Output:
	// north <nil>
	// south <nil>
	// north bulkhead: full
}
