package cooldown_test

import (
	"fmt"
	"log"
	"time"

	"github.com/breakwater/breakwater/cooldown"
)

func Example() {
	m, err := cooldown.New(cooldown.Config{})
	if err != nil {
		log.Fatal(err)
	}
	group := cooldown.Key("CrashLoop", "payments")
	for _, pod := range []string{"api-1", "api-1", "api-2"} {
		_, verdict := m.CheckAndSetWithGroup(pod, 5*time.Minute, group, time.Minute)
		fmt.Println(pod, verdict)
	}
	// Output:
	// api-1 accepted
	// api-1 fingerprint_cooling
	// api-2 group_cooling
}

func ExampleManager_Release() {
	m, _ := cooldown.New(cooldown.Config{})
	claim, _ := m.CheckAndSetWithGroup("disk-full", time.Hour, "db-1", time.Hour)

	// The work could not be queued, so the sender's retry must get through.
	m.Release(claim)
	fmt.Println(m.CheckAndSet("disk-full", time.Hour))
	// Output: true
}

func ExampleKey() {
	fmt.Println(cooldown.Key("a:b", "c"))
	fmt.Println(cooldown.Key("a", "b:c"))
	// Output:
	// 3:a:b,1:c
	// 1:a,3:b:c
}
