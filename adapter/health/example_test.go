package health_test

import (
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/breakwater/breakwater/adapter/health"
	"github.com/breakwater/breakwater/degrade"
)

func Example() {
	tracker, err := degrade.New(degrade.Config{})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := health.New(health.Config{
		Tracker: tracker,
		Authorize: func(r *http.Request) bool {
			_, password, _ := r.BasicAuth()
			return subtle.ConstantTimeCompare([]byte(password), []byte("an operator's token")) == 1
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer handler.Close() // With a server: server.RegisterOnShutdown(handler.Close)
	mux := http.NewServeMux()
	mux.Handle("/health/", handler) // The page is at /health/.

	tracker.Report("search", degrade.Degraded, "the index is being rebuilt")

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/health/degradation", nil))
	var got struct {
		Level      degrade.Level
		Subsystems map[string]degrade.Snapshot
	}
	if err := json.NewDecoder(response.Body).Decode(&got); err != nil {
		fmt.Println(err)
	}
	fmt.Println(got.Level, "because", got.Subsystems["search"].Reason)
	// Output: DEGRADED because the index is being rebuilt
}
