package main

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/pipeline"
	"github.com/breakwater/breakwater/storm"
)

func pipelineCall(_ context.Context, job string, _ pipeline.Mode) (int, error) { return len(job), nil }

func pipelinePrepare(_ context.Context, job string) (string, error) { return job, nil }

func pipelinePublish(context.Context, pipeline.Result[string, int]) error { return nil }

// pipelineRunner has only Call or, if full, every guard and phase as well.
func pipelineRunner(b *testing.B, full bool) *pipeline.Runner[string, int] {
	config := pipeline.Config[string, int]{Call: pipelineCall}
	if full {
		manager, _ := cooldown.New(cooldown.Config{})
		config.Cooldown, config.TTL = pipeline.Local(manager), time.Hour
		config.Keys = func(job string) (string, string) { return job, "" }
		config.Storm, _ = storm.New(storm.Config{Threshold: 1 << 30})
		config.Breaker, _ = breaker.New(breaker.Config{Threshold: 5})
		config.Prepare, config.Publish = pipelinePrepare, pipelinePublish
	}
	runner, err := pipeline.New(config)
	if err != nil {
		b.Fatal(err)
	}
	return runner
}

// pipelineBare is the least that any pipeline does: each phase under a deadline.
func pipelineBare(ctx context.Context, phases int) {
	for range phases {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		_, _ = pipelineCall(ctx, "job", pipeline.Mode{})
		cancel()
	}
}

func BenchmarkProcess(b *testing.B) {
	ctx, ticket := context.Background(), pipeline.Ticket[string]{Job: "job"}
	for _, phases := range []int{1, 3} {
		name, runner := strconv.Itoa(phases)+"-phase", pipelineRunner(b, phases > 1)
		b.Run(name+"/serial/breakwater", func(b *testing.B) {
			for b.Loop() {
				runner.Process(ctx, ticket)
			}
		})
		b.Run(name+"/serial/bare", func(b *testing.B) {
			for b.Loop() {
				pipelineBare(ctx, phases)
			}
		})
		b.Run(name+"/parallel/breakwater", func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					runner.Process(ctx, ticket)
				}
			})
		})
		b.Run(name+"/parallel/bare", func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					pipelineBare(ctx, phases)
				}
			})
		})
	}
}

// An operation is a batch of 500 repeats.
func BenchmarkAdmitAll(b *testing.B) {
	b.Run("serial/breakwater", func(b *testing.B) {
		runner, jobs := pipelineRunner(b, true), make([]string, 500)
		for i := range jobs {
			jobs[i] = "alert-" + strconv.Itoa(i)
		}
		for b.Loop() {
			runner.AdmitAll(context.Background(), jobs)
		}
	})
}

// An operation is one job, from submission to its end. The bare row is workers on
// a channel, with no admission, result or accounting.
func BenchmarkPool(b *testing.B) {
	ctx := context.Background()
	for _, size := range []pipeline.PoolConfig{{Workers: 5, Queue: 1024}, {Workers: 500, Queue: 100_000}} {
		name := strconv.Itoa(size.Workers) + "-workers"
		b.Run(name+"/serial/breakwater", func(b *testing.B) {
			pool, _ := pipeline.NewPool(pipelineRunner(b, false), size)
			b.ResetTimer()
			for sent := 0; sent < b.N; sent++ {
				if _, err := pool.Submit(ctx, "job"); errors.Is(err, pipeline.ErrFull) {
					sent--
					runtime.Gosched()
				}
			}
			if err := pool.Stop(ctx); err != nil {
				b.Fatal(err)
			}
		})
		b.Run(name+"/serial/bare", func(b *testing.B) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			jobs := make(chan string, size.Queue)
			var workers sync.WaitGroup
			for range size.Workers {
				workers.Go(func() {
					for range jobs {
						pipelineBare(ctx, 1)
					}
				})
			}
			b.ResetTimer()
			for range b.N {
				jobs <- "job"
			}
			close(jobs)
			workers.Wait()
		})
	}
}
