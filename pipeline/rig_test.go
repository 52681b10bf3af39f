package pipeline_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/aggregator"
	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/pipeline"
	"github.com/breakwater/breakwater/storm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type job struct {
	ID, Group string
	Urgent    bool   `json:",omitzero"`
	Evidence  string `json:",omitzero"`
}

type (
	config = pipeline.Config[job, string]
	result = pipeline.Result[job, string]
	ticket = pipeline.Ticket[job]
	pool   = pipeline.Pool[job, string]
)

const (
	ttl            = 5 * time.Minute
	groupTTL       = time.Minute
	openFor        = 30 * time.Second
	maxProbe       = 10 * time.Second
	stormThreshold = 3
)

var errBoom = errors.New("boom")

type permanentError struct{ error }

func (permanentError) Permanent() bool { return true }

type rejectedError struct{ error }

func (rejectedError) Rejected() bool { return true }

type throttledError time.Duration

func (throttledError) Error() string               { return "throttled" }
func (e throttledError) RetryAfter() time.Duration { return time.Duration(e) }

// list is a slice that several goroutines append to.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(items ...T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, items...)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// rig is a Runner with every part, whose breaker opens at the first failure. It
// records what reaches each audience. Tests replace prepare, call and publish.
type rig struct {
	*pipeline.Runner[job, string]
	t       *testing.T
	config  config
	manager *cooldown.Manager

	prepare func(context.Context) error
	call    func(context.Context, job) error
	publish func(context.Context) error

	prepares                                  atomic.Int64
	modes                                     list[pipeline.Mode]
	published, stormed, refusals, allOutcomes list[result]
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bubble runs test on a rig, on a fake clock.
func bubble(t *testing.T, adjust func(*config), test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, manager: must(cooldown.New(cooldown.Config{}))}
		r.prepare = func(context.Context) error { return nil }
		r.publish = r.prepare
		r.call = func(context.Context, job) error { return nil }
		r.config = config{
			Cooldown: pipeline.Local(r.manager), TTL: ttl, GroupTTL: groupTTL,
			Storm:       must(storm.New(storm.Config{Threshold: stormThreshold})),
			Breaker:     must(breaker.New(breaker.Config{Threshold: 1, OpenFor: openFor, MaxProbe: maxProbe})),
			StormDigest: digestInto(t, &r.stormed), BreakerDigest: digestInto(t, &r.refusals),
			Keys:   func(j job) (string, string) { return j.ID, j.Group },
			Urgent: func(j job) bool { return j.Urgent },
			Prepare: func(ctx context.Context, j job) (job, error) {
				r.prepares.Add(1)
				j.Evidence += "logs"
				return j, r.prepare(ctx)
			},
			Call: func(ctx context.Context, j job, mode pipeline.Mode) (string, error) {
				r.modes.add(mode)
				if err := r.call(ctx, j); err != nil {
					return "", err
				}
				return "cause in " + j.Evidence, nil
			},
			Publish: func(ctx context.Context, res result) error {
				r.published.add(res)
				return r.publish(ctx)
			},
			OnResult: func(res result) { r.allOutcomes.add(res) },
		}
		if adjust != nil {
			adjust(&r.config)
		}
		r.Runner = must(pipeline.New(r.config))
		test(t, r)
	})
}

func digestInto(t *testing.T, into *list[result]) *aggregator.Aggregator[result] {
	digest := must(aggregator.New(aggregator.Config[result]{
		Interval: time.Hour, Capacity: 2,
		Flush: func(_ context.Context, batch aggregator.Batch[result]) error {
			into.add(batch.Items...)
			return nil
		},
	}))
	t.Cleanup(func() { require.NoError(t, digest.Stop(context.Background())) })
	return digest
}

func (r *rig) admit(j job) ticket {
	r.t.Helper()
	admitted, verdict := r.Admit(r.t.Context(), j)
	require.Equal(r.t, cooldown.Accepted, verdict)
	return admitted
}

func (r *rig) run(j job) result { return r.Process(r.t.Context(), r.admit(j)) }

func (r *rig) cooling(id string) bool { return r.manager.Remaining(id) > 0 }

func (r *rig) failWith(err error) { r.call = func(context.Context, job) error { return err } }

func (r *rig) trip() { must(r.config.Breaker.Acquire()).Done(errBoom) }

func (r *rig) startStorm() {
	for range stormThreshold + 1 {
		r.config.Storm.Record()
	}
}

// audience counts the results that each party has been given.
type audience struct{ publish, storm, breaker int }

// told stops the digests, so that they flush.
func (r *rig) told() audience {
	require.NoError(r.t, r.config.StormDigest.Stop(context.Background()))
	require.NoError(r.t, r.config.BreakerDigest.Stop(context.Background()))
	return audience{len(r.published.all()), len(r.stormed.all()), len(r.refusals.all())}
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}
