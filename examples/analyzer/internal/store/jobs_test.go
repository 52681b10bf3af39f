package store_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
	"github.com/breakwater/breakwater/internal/testserver"
)

func finish(t *testing.T, s *store.Store, job *store.Job) (owned bool) {
	t.Helper()
	assert.NoError(t, s.Write(t.Context(), func(tx *store.Tx) error {
		i, err := tx.Dequeue(job)
		owned = i != nil
		return err
	}))
	return owned
}

func TestCriticalsRunFirstAndReplaysLast(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		s := storetest.Open(t, cfg)
		addJob(t, s, "replayed warning", alert.Warning, store.Replaying)
		addJob(t, s, "replayed critical", alert.Critical, store.Replaying)
		addJob(t, s, "warning", alert.Warning, store.Waiting)
		addJob(t, s, "critical", alert.Critical, store.Waiting)
		backlog, err := s.Backlog(t.Context())
		require.NoError(t, err)
		assert.Equal(t, store.Backlog{Pending: 2, Due: true}, backlog)

		for _, want := range []string{"critical", "warning", "replayed critical", "replayed warning"} {
			jobs, err := s.Lease(t.Context(), 1)
			require.NoError(t, err)
			require.Len(t, jobs, 1)
			assert.Equal(t, want, jobs[0].Incident.Name)
			assert.True(t, finish(t, s, &jobs[0]))
		}
	})
}

func TestReplicasNeverLeaseOneJobTwice(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		replicas := []*store.Store{storetest.Open(t, cfg), storetest.Open(t, cfg)}
		for n := range 60 {
			addJob(t, replicas[0], fmt.Sprint(n), alert.Warning, store.Waiting)
		}
		var leased atomic.Int32
		var workers sync.WaitGroup
		for n := range 6 {
			workers.Go(func() {
				for s := replicas[n%2]; ; {
					jobs, err := s.Lease(t.Context(), 2)
					if !assert.NoError(t, err) || len(jobs) == 0 {
						return
					}
					for _, job := range jobs {
						leased.Add(1)
						assert.True(t, finish(t, s, &job))
					}
				}
			})
		}
		workers.Wait()
		assert.EqualValues(t, 60, leased.Load())
	})
}

func TestOnlyALeaseWithNoHeartbeatRunsOutAndItsHolderIsFencedOff(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		t.Parallel()
		s := storetest.Open(t, cfg)
		addJob(t, s, "held", alert.Critical, store.Waiting)
		held, err := s.Lease(t.Context(), 1)
		require.NoError(t, err)
		_, release := s.Hold(t.Context(), &held[0])
		defer release()
		addJob(t, s, "dropped", alert.Warning, store.Waiting)
		dropped, err := s.Lease(t.Context(), 1)
		require.NoError(t, err)

		var again []store.Job
		testserver.Await(t, "the lease to run out", func() bool {
			again, err = s.Lease(t.Context(), 2)
			return err != nil || len(again) > 0
		})
		require.Len(t, again, 1)
		assert.Equal(t, "dropped", again[0].Incident.Name)
		assert.Equal(t, 2, again[0].Starts)

		lost, stop := s.Hold(t.Context(), &dropped[0])
		defer stop()
		<-lost.Done()
		assert.False(t, finish(t, s, &dropped[0]))
		assert.True(t, finish(t, s, &held[0]))
	})
}
