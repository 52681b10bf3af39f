package aggregator_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/aggregator"
)

// model is an Aggregator with no goroutine, which keeps the tries of every item.
type model struct {
	capacity, maxAttempts int
	waiting               []int
	tries                 map[int]int
	omitted               int
	stats                 aggregator.Stats
	batches               []batch
	drops                 drops
}

func (m *model) drop(item int, reason aggregator.Reason) {
	m.drops[reason] = append(m.drops[reason], item)
	if reason == aggregator.Full {
		m.omitted++
	}
}

func (m *model) add(item int) bool {
	if len(m.waiting) == m.capacity {
		m.drop(item, aggregator.Full)
		return false
	}
	m.waiting = append(m.waiting, item)
	return true
}

func (m *model) take() batch {
	b := batch{Items: m.waiting, Omitted: m.omitted}
	m.batches, m.waiting, m.omitted = append(m.batches, b), nil, 0
	return b
}

func (m *model) settle(b batch, err error, noMoreTries bool) {
	if err == nil {
		m.stats.Batches++
		m.stats.Flushed += uint64(len(b.Items))
		return
	}
	m.stats.Failures++
	m.omitted += b.Omitted
	newer := m.waiting
	m.waiting = nil
	for _, item := range b.Items {
		if m.tries[item]++; noMoreTries || m.tries[item] == m.maxAttempts {
			m.drop(item, aggregator.Failed)
		} else {
			m.add(item)
		}
	}
	for _, item := range newer {
		m.add(item)
	}
}

func (m *model) check(t *rapid.T, r *rig, inFlight int) {
	r.expect(t, m.drops, m.batches...)
	s := &m.stats
	s.DroppedFull, s.DroppedFailed = uint64(len(m.drops[aggregator.Full])), uint64(len(m.drops[aggregator.Failed]))
	s.Dropped, s.Pending = s.DroppedFull+s.DroppedFailed, uint64(len(m.waiting)+inFlight)
	require.Equal(t, *s, r.Stats())
	require.Equal(t, s.Added, s.Flushed+s.Dropped+s.Pending)
}

func TestAggregatorAgreesWithAPlainList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, checkAgainstModel) })
}

func checkAgainstModel(t *rapid.T) {
	want := model{
		capacity:    rapid.IntRange(1, 6).Draw(t, "Capacity"),
		maxAttempts: rapid.IntRange(1, 4).Draw(t, "MaxAttempts"),
		tries:       map[int]int{},
		drops:       drops{},
	}
	outcomes := make(chan error, 1)
	r := newRig(t, config{
		Capacity:    want.capacity,
		MaxAttempts: want.maxAttempts,
		Flush:       func(context.Context, batch) error { return <-outcomes },
	})
	defer func() { // Ends the goroutines after a failed check too.
		close(outcomes)
		_ = r.Stop(context.Background())
	}()
	add := func(t *rapid.T) {
		for range rapid.IntRange(0, 4).Draw(t, "items") {
			want.stats.Added++
			item := int(want.stats.Added)
			require.Equal(t, want.add(item), r.Add(item))
		}
	}
	errs := []error{nil, errDown, errDown, errDown, permanentError{errDown}}
	t.Repeat(map[string]func(*rapid.T){
		"add": add,
		"interval": func(t *rapid.T) {
			pass(time.Minute)
			if len(want.waiting) == 0 {
				return
			}
			b := want.take()
			add(t) // While the batch is in flight.
			want.check(t, r, len(b.Items))
			err := rapid.SampledFrom(errs).Draw(t, "outcome")
			outcomes <- err
			synctest.Wait()
			want.settle(b, err, slices.Index(errs, err) == len(errs)-1)
		},
		"": func(t *rapid.T) { want.check(t, r, 0) },
	})

	var err error
	if len(want.waiting) > 0 {
		err = rapid.SampledFrom(errs).Draw(t, "last outcome")
		outcomes <- err
		want.settle(want.take(), err, true)
	}
	require.ErrorIs(t, r.Stop(context.Background()), err)
	want.check(t, r, 0)
}
