package storm_test

import (
	"fmt"
	"log"
	"time"

	"github.com/breakwater/breakwater/storm"
)

func Example() {
	d, err := storm.New(storm.Config{Threshold: 2, Window: 5 * time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		d.Record()
		fmt.Println(d.Count(), d.Active())
	}
	// Output:
	// 1 false
	// 2 false
	// 3 true
}

func ExampleDetector_Restore() {
	d, _ := storm.New(storm.Config{Threshold: 50, Window: 5 * time.Minute})

	// The count passed 50 four minutes ago, and has not fallen to 40 since.
	d.Restore(10, 7*time.Minute)
	d.Restore(45, 4*time.Minute)
	fmt.Println(d.Count(), d.Active())
	// Output: 45 true
}
