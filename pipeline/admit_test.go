package pipeline_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/cooldown"
	"github.com/breakwater/breakwater/pipeline"
)

// spyStore is a Cooldown from outside the package, which may be made to fail.
type spyStore struct {
	pipeline.Cooldown
	claims int
	fail   func() error
}

func (s *spyStore) Claim(ctx context.Context, requests []pipeline.Request) ([]pipeline.Decision, error) {
	s.claims++
	if s.fail != nil {
		return nil, s.fail()
	}
	return s.Cooldown.Claim(ctx, requests)
}

func (s *spyStore) Release(ctx context.Context, claim cooldown.Claim) error {
	if s.fail != nil {
		return s.fail()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.Cooldown.Release(ctx, claim)
}

func (s *spyStore) attach(c *config) { s.Cooldown, c.Cooldown = c.Cooldown, s }

func TestEachNewFingerprintCountsOnceTowardsAStorm(t *testing.T) {
	bubble(t, func(c *config) { c.TTL, c.GroupTTL = time.Second, time.Second }, func(t *testing.T, r *rig) {
		for range 3 {
			for pod := range 50 {
				admitted, _ := r.Admit(t.Context(), job{ID: strconv.Itoa(pod), Group: "crash"})
				if pod == 49 {
					require.NoError(t, r.Release(t.Context(), admitted))
				}
			}
			assert.Equal(t, 50, r.config.Storm.Count())
			time.Sleep(time.Minute)
		}
	})
}

func TestReleasedJobIsAcceptedAgainButNotCountedAgain(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		for range 10 {
			require.NoError(t, r.Release(t.Context(), r.admit(job{ID: "a", Group: "g"})))
		}
		assert.Equal(t, 1, r.config.Storm.Count())
	})
}

func TestJobsWithNoIdentityCountWheneverTheyAreAccepted(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		r.AdmitAll(t.Context(), []job{{}, {}, {Group: "g"}, {Group: "g"}})
		assert.Equal(t, 3, r.config.Storm.Count())
	})
	bubble(t, func(c *config) { c.Cooldown = nil }, func(t *testing.T, r *rig) {
		r.admit(job{ID: "a"})
		r.AdmitAll(t.Context(), []job{{ID: "a"}, {ID: "a"}})
		assert.Equal(t, 3, r.config.Storm.Count())
	})
}

func TestAdmitAllDecidesInOrderWithOneCallOfTheStore(t *testing.T) {
	var store spyStore
	bubble(t, store.attach, func(t *testing.T, r *rig) {
		jobs := []job{{ID: "a", Group: "g"}, {ID: "a", Group: "g"}, {ID: "b", Group: "g"}, {ID: "b", Group: "h"}}
		tickets, verdicts := r.AdmitAll(t.Context(), jobs)
		assert.Equal(t, []cooldown.Verdict{cooldown.Accepted, cooldown.FingerprintCooling, cooldown.GroupCooling, cooldown.Accepted}, verdicts)
		assert.Equal(t, 1, store.claims)
		assert.Equal(t, jobs[2], tickets[2].Job)
		assert.Equal(t, pipeline.Stats{Accepted: 2, FingerprintCooling: 1, GroupCooling: 1}, r.Stats())

		r.failWith(errBoom)
		assert.Equal(t, errBoom, r.Process(t.Context(), tickets[1]).Err, "a suppressed job can be run")
		assert.True(t, r.cooling("a"), "and it has no claim to release")
	})
}

func TestJobIsAcceptedWhenTheStoreFails(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error":     func() error { return errBoom },
		"panic":     func() error { panic("bang") },
		"no answer": func() error { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			store := spyStore{fail: fail}
			bubble(t, store.attach, func(t *testing.T, r *rig) {
				assert.NoError(t, r.run(job{ID: "a"}).Err)
				assert.EqualValues(t, 1, r.Stats().CooldownErrors)
				assert.Equal(t, 1, r.config.Storm.Count())
			})
		})
	}
}

func TestReleaseOutlivesItsContextAndReportsTheStoresError(t *testing.T) {
	var store spyStore
	bubble(t, store.attach, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		admitted := r.admit(job{ID: "a"})
		require.NoError(t, r.Release(ctx, admitted))
		assert.False(t, r.cooling("a"))

		store.fail = func() error { return errBoom }
		assert.ErrorIs(t, r.Release(ctx, admitted), errBoom)
		assert.EqualValues(t, 1, r.Stats().CooldownErrors)
	})
}

func TestPanicInKeysStrandsNoClaim(t *testing.T) {
	adjust := func(c *config) { c.Keys = func(j job) (string, string) { return j.ID[:1], "" } }
	bubble(t, adjust, func(t *testing.T, r *rig) {
		assert.Panics(t, func() { r.AdmitAll(t.Context(), []job{{ID: "a"}, {}}) })
		assert.False(t, r.cooling("a"))
	})
}

func TestSuppressedAdmitDoesNotAllocate(t *testing.T) {
	bubble(t, nil, func(t *testing.T, r *rig) {
		j := job{ID: "a", Group: "g"}
		r.admit(j)
		assert.Zero(t, testing.AllocsPerRun(100, func() { r.Admit(t.Context(), j) }))
	})
}

func TestMarkersAreCappedLikeTheirManager(t *testing.T) {
	manager, err := cooldown.New(cooldown.Config{MaxKeys: 1})
	require.NoError(t, err)
	first, second := pipeline.Request{Fingerprint: "a", MarkerTTL: time.Hour}, pipeline.Request{Fingerprint: "b", MarkerTTL: time.Hour}
	decisions, err := pipeline.Local(manager).Claim(t.Context(), []pipeline.Request{first, second, first, second})
	require.NoError(t, err)
	assert.False(t, decisions[2].Marked)
	assert.True(t, decisions[3].Marked, "there was no room to remember it")
}
