package main

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/breakwater/breakwater/adapter/fleet"
	"github.com/breakwater/breakwater/internal/testserver"
	"github.com/breakwater/breakwater/pipeline"
)

var fleetKeys atomic.Int64

func fleetKey() string { return "alert-" + strconv.FormatInt(fleetKeys.Add(1), 10) }

func fleetClient(b *testing.B) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: testserver.StartRedis(b).Addr})
	b.Cleanup(func() { _ = client.Close() })
	return client
}

// fleetStore fails the benchmark if any claim is decided without Redis.
func fleetStore(b *testing.B) pipeline.Cooldown {
	f, err := fleet.New(fleet.Config{Client: fleetClient(b), Timeout: time.Minute})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := f.Stop(context.Background()); err != nil || f.Stats().LocalClaims > 0 {
			b.Errorf("Stop: %v, with %+v", err, f.Stats())
		}
	})
	return f.Cooldown("alerts", nil)
}

// An operation claims one new key.
func BenchmarkFleetClaim(b *testing.B) {
	ctx := context.Background()
	b.Run("serial/breakwater", func(b *testing.B) {
		store := fleetStore(b)
		for b.Loop() {
			_, _ = store.Claim(ctx, []pipeline.Request{{Fingerprint: fleetKey(), TTL: time.Hour}})
		}
	})
	b.Run("serial/bare", func(b *testing.B) {
		client := fleetClient(b)
		for b.Loop() {
			if err := client.SetNX(ctx, fleetKey(), "owner", time.Hour).Err(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// An operation claims 500 new keys, which the bare client pipelines.
func BenchmarkFleetBatch(b *testing.B) {
	const size = 500
	ctx := context.Background()
	b.Run("serial/breakwater", func(b *testing.B) {
		store, requests := fleetStore(b), make([]pipeline.Request, size)
		for b.Loop() {
			for i := range requests {
				requests[i] = pipeline.Request{Fingerprint: fleetKey(), TTL: time.Hour}
			}
			_, _ = store.Claim(ctx, requests)
		}
	})
	b.Run("serial/bare", func(b *testing.B) {
		pipe := fleetClient(b).Pipeline()
		for b.Loop() {
			for range size {
				pipe.SetNX(ctx, fleetKey(), "owner", time.Hour)
			}
			if _, err := pipe.Exec(ctx); err != nil {
				b.Fatal(err)
			}
		}
	})
}
