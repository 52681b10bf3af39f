package bulkhead_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/degrade/bulkhead"
)

type outcome struct {
	permit *bulkhead.Permit
	err    error
}

type caller struct {
	giveUpAt time.Time
	cancel   context.CancelFunc
	done     chan outcome
}

func TestBulkheadMatchesAQueueAndACounter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, checkAgainstModel) })
}

func checkAgainstModel(t *rapid.T) {
	config := bulkhead.Config{Limit: rapid.IntRange(1, 3).Draw(t, "limit")}
	if rapid.Bool().Draw(t, "waits") {
		config.MaxWait, config.MaxWaiting = 3*time.Second, rapid.IntRange(1, 4).Draw(t, "queue")
	}
	b := newBulkhead(t, config)
	want := bulkhead.Stats{Limit: config.Limit}
	var held, released []*bulkhead.Permit
	var queue []caller

	expect := func(c caller, err error) {
		synctest.Wait()
		require.Len(t, c.done, 1, "the caller is still waiting")
		got := <-c.done
		require.ErrorIs(t, got.err, err)
		if err == nil {
			held = append(held, got.permit)
		}
	}
	t.Repeat(map[string]func(*rapid.T){
		"acquire": func(*rapid.T) {
			ctx, cancel := context.WithCancel(context.Background())
			t.Cleanup(cancel)
			c := caller{time.Now().Add(config.MaxWait), cancel, make(chan outcome, 1)}
			go func() {
				permit, err := b.Acquire(ctx)
				c.done <- outcome{permit, err}
			}()
			switch {
			case len(held) < config.Limit:
				expect(c, nil)
			case len(queue) < config.MaxWaiting:
				queue = append(queue, c)
				want.Waited++
			default:
				expect(c, bulkhead.ErrFull)
				want.Refused++
			}
		},
		"release": func(t *rapid.T) {
			if len(held) == 0 {
				t.Skip()
			}
			held[0].Release()
			held, released = held[1:], append(released, held[0])
			if len(queue) > 0 {
				expect(queue[0], nil)
				queue = queue[1:]
			}
		},
		"release again": func(*rapid.T) {
			for _, permit := range released {
				permit.Release()
			}
		},
		"cancel": func(t *rapid.T) {
			if len(queue) == 0 {
				t.Skip()
			}
			i := rapid.IntRange(0, len(queue)-1).Draw(t, "waiter")
			queue[i].cancel()
			expect(queue[i], context.Canceled)
			queue = slices.Delete(queue, i, i+1)
		},
		"sleep": func(*rapid.T) {
			time.Sleep(time.Second)
			for ; len(queue) > 0 && !time.Now().Before(queue[0].giveUpAt); queue = queue[1:] {
				expect(queue[0], bulkhead.ErrFull)
				want.Refused++
			}
		},
		"": func(t *rapid.T) {
			synctest.Wait()
			want.InFlight, want.Waiting = len(held), len(queue)
			require.Equal(t, want, b.Stats())
		},
	})
}
