package transport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/breakwater/breakwater/adapter/transport"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/degrade/retry"
)

// The primary is down and the mirror is flaky. Retries open the primary's breaker,
// which spares it further requests, and they carry the mirror over its failures.
func Example() {
	breakers, err1 := breaker.NewGroup(breaker.Config{Threshold: 3})
	retrier, err2 := retry.New(retry.Config{MaxAttempts: 3})
	guarded, err3 := transport.New(transport.Config{Breakers: breakers, Retry: retrier})
	if err := errors.Join(err1, err2, err3); err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: guarded}

	primary, mirror := failsFirst(1000), failsFirst(2)
	defer primary.Close()
	defer mirror.Close()

	from := func(name, url string) degrade.Step[string] {
		return degrade.Step[string]{Name: name, Run: func(ctx context.Context) (string, error) {
			return getText(ctx, client, url)
		}}
	}
	for range 2 {
		price, servedBy, err := degrade.WithFallback(context.Background(), nil, "prices",
			from("primary", primary.URL), from("mirror", mirror.URL))
		fmt.Println(price, servedBy, err)
	}
	fmt.Println("primary:", breakers.Get(primary.Listener.Addr().String()).State())
	// Output:
	// 42 mirror <nil>
	// 42 mirror <nil>
	// primary: open
}

func getText(ctx context.Context, client *http.Client, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

func failsFirst(failures int32) *httptest.Server {
	var requests atomic.Int32
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) <= failures {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, 42)
	}))
}
