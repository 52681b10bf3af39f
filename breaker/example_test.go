package breaker_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/breakwater/breakwater/breaker"
)

func ExampleDo() {
	b, err := breaker.New(breaker.Config{
		Threshold: 2,
		OpenFor:   time.Hour,
		OnChange:  func(t breaker.Transition) { fmt.Printf("%v -> %v: %v\n", t.From, t.To, t.Err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		_, err := breaker.Do(context.Background(), b, func(context.Context) (string, error) {
			return "", errors.New("overloaded")
		})
		fmt.Println("refused:", errors.Is(err, breaker.ErrOpen))
	}
	// Output:
	// refused: false
	// closed -> open: overloaded
	// refused: false
	// refused: true
}

func ExampleBreaker_Acquire() {
	b, err := breaker.New(breaker.Config{Threshold: 5})
	if err != nil {
		log.Fatal(err)
	}
	stream := func() (err error) {
		permit, err := b.Acquire()
		if err != nil {
			return err
		}
		defer permit.Ignore() // Frees a probe's slot on any path that misses Done.

		err = errors.New("the stream broke")
		permit.Done(err)
		return err
	}
	fmt.Println(stream(), b.Stats().ConsecutiveFailures)
	// Output: the stream broke 1
}

// Shadow shows what a policy would do to real traffic before it does it.
func ExampleConfig_shadow() {
	b, err := breaker.New(breaker.Config{FailureRate: 0.5, WindowCalls: 4, OpenFor: time.Hour, Shadow: true})
	if err != nil {
		log.Fatal(err)
	}
	for range 10 {
		if permit, err := b.Acquire(); err == nil {
			permit.Done(errors.New("timeout"))
		}
	}
	stats := b.Stats()
	fmt.Printf("%v: refused %d, would have refused %d\n", stats.State, stats.Refused, stats.Shadowed)
	// Output: open: refused 0, would have refused 6
}

func ExampleGroup() {
	accounts, err := breaker.NewGroup(breaker.Config{Threshold: 1, OpenFor: time.Hour})
	if err != nil {
		log.Fatal(err)
	}
	_, _ = breaker.Do(context.Background(), accounts.Get("account-7"), func(context.Context) (string, error) {
		return "", errors.New("login failed")
	})
	fmt.Println(accounts.Get("account-7").State(), accounts.Get("account-8").State())
	// Output: open closed
}
