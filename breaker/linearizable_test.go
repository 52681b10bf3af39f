package breaker_test

import (
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/breaker"
	"github.com/breakwater/breakwater/internal/testserver"
)

// An operation is what a client did, as a step of the model that reports whether
// the model agrees with what the client saw.
type operation struct {
	at     time.Duration
	agrees func(*model) bool
}

type move struct {
	kind  string
	end   ending
	pause time.Duration
}

var moves = rapid.Custom(func(t *rapid.T) move {
	kinds := []string{"call", "call", "call", "call", "call", "hold", "stats", "state", "sleep", "reset"}
	return move{rapid.SampledFrom(kinds).Draw(t, "kind"), endings.Draw(t, "ending"), pauses.Draw(t, "pause")}
})

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	for name := range policies {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			cfg := drawConfig(t, name)
			scripts := rapid.SliceOfN(rapid.SliceOfN(moves, 6, 14), 3, 3).Draw(t, "scripts")
			var history []porcupine.Operation
			rapid.SyncTest(t, func(t *rapid.T) { history = recordHistory(t, cfg, scripts) })

			verdict := porcupine.CheckOperationsTimeout(porcupine.Model{
				Init:  func() any { return newModel(cfg) },
				Equal: reflect.DeepEqual,
				Step: func(state, input, _ any) (bool, any) {
					m, op := state.(*model).clone(), input.(operation)
					m.advanceTo(op.at)
					return op.agrees(m), m
				},
			}, history, testserver.Patience)
			require.Equal(t, porcupine.Ok, verdict, "Unknown means that the check timed out")
		}))
	}
}

// recordHistory runs each script in its own goroutine. Time in the bubble stands
// still during an operation, so a counter orders them.
func recordHistory(t *rapid.T, cfg breaker.Config, scripts [][]move) []porcupine.Operation {
	began := time.Now()
	b, err := breaker.New(cfg)
	require.NoError(t, err)

	var (
		ticks   atomic.Int64
		clients sync.WaitGroup
	)
	histories := make([][]porcupine.Operation, len(scripts))
	for client, script := range scripts {
		record := func(run func() func(*model) bool) {
			call := ticks.Add(1)
			op := operation{time.Since(began), run()}
			histories[client] = append(histories[client], porcupine.Operation{ClientId: client, Input: op, Call: call, Return: ticks.Add(1)})
			runtime.Gosched()
		}
		clients.Go(func() {
			time.Sleep(time.Second) // All wake together.
			for step, next := range script {
				play(b, client*100+step, next, record)
			}
		})
	}
	clients.Wait()
	return slices.Concat(histories...)
}

func play(b *breaker.Breaker, id int, next move, record func(func() func(*model) bool)) {
	switch next.kind {
	case "sleep":
		time.Sleep(next.pause)
	case "reset":
		record(func() func(*model) bool {
			b.Reset()
			return func(m *model) bool { m.enter(breaker.Closed, m.now); return true }
		})
	case "state":
		record(func() func(*model) bool {
			state := b.State()
			return func(m *model) bool { return m.state == state }
		})
	case "stats":
		record(func() func(*model) bool {
			got := b.Stats()
			return func(m *model) bool {
				want := m.stats()
				want.Since, want.Refused = got.Since, got.Refused // A refusal is counted just after it is decided.
				return want == got
			}
		})
	default:
		var permit *breaker.Permit
		record(func() func(*model) bool {
			permit, _ = b.Acquire()
			return func(m *model) bool {
				admitted, probe := m.acquire(id)
				return admitted == (permit != nil) && probe == permit.IsProbe()
			}
		})
		if next.kind == "hold" {
			time.Sleep(next.pause)
		}
		record(func() func(*model) bool {
			permit.Done(next.end.err)
			return func(m *model) bool { m.settle(id, next.end.outcome, next.end.asked); return true }
		})
	}
}
