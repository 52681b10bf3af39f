package cooldown_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/cooldown"
)

type action int

const (
	claimBoth action = iota
	claimGroup
	release
	renew
	clearFingerprint
	clearGroup
	peek
	actions
)

type operation struct {
	action             action
	fingerprint, group int // indexes of owners
	owner              int // of the claim that is made or used; never 0
}

// owners says who holds each of two fingerprints and two groups; 0 is nobody.
type owners [4]int

// step returns the verdict that op should give, or its bool.
func (o owners) step(op operation) (result any, next owners) {
	f, g := &o[op.fingerprint], &o[op.group]
	switch op.action {
	case claimBoth:
		if *f != 0 {
			return cooldown.FingerprintCooling, o
		}
		if *g != 0 {
			return cooldown.GroupCooling, o
		}
		*f, *g, result = op.owner, op.owner, cooldown.Accepted
	case claimGroup:
		if result = *g == 0; *g == 0 {
			*g = -1
		}
	case release:
		for i := range o {
			if o[i] == op.owner {
				o[i] = 0
			}
		}
	case renew:
		result = slices.Contains(o[:], op.owner)
	case clearFingerprint:
		*f = 0
	case clearGroup:
		*g = 0
	case peek:
		result = *f != 0
	}
	return result, o
}

var sequential = porcupine.Model{
	Init: func() any { return owners{} },
	Step: func(state, input, output any) (bool, any) {
		want, next := state.(owners).step(input.(operation))
		return want == output, next
	},
}

// client performs operations, and remembers the last claim that it was granted.
type client struct {
	m     *cooldown.Manager
	claim cooldown.Claim
	owner int
}

func (c *client) perform(op *operation) any {
	fingerprint, group := strconv.Itoa(op.fingerprint), strconv.Itoa(op.group)
	switch op.action {
	case claimBoth:
		granted, verdict := c.m.CheckAndSetWithGroup(fingerprint, time.Hour, group, time.Hour)
		if verdict == cooldown.Accepted {
			c.claim, c.owner = granted, op.owner
		}
		return verdict
	case claimGroup:
		return c.m.CheckAndSetGroup(group, time.Hour)
	case release:
		op.owner = c.owner
		c.m.Release(c.claim)
	case renew:
		op.owner = c.owner
		return c.m.Renew(c.claim, time.Hour, time.Hour)
	case clearFingerprint:
		c.m.Clear(fingerprint)
	case clearGroup:
		c.m.ClearGroup(group)
	case peek:
		return c.m.Remaining(fingerprint) > 0
	}
	return nil
}

func record(m *cooldown.Manager, clients, each int) []porcupine.Operation {
	var (
		ticks   atomic.Int64
		wg      sync.WaitGroup
		history = make([]porcupine.Operation, clients*each)
	)
	for id := range clients {
		wg.Go(func() {
			c := client{m: m, owner: len(history) + 1}
			for i := id * each; i < (id+1)*each; i++ {
				op := operation{rand.N(actions), rand.N(2), 2 + rand.N(2), i + 1}
				call := ticks.Add(1)
				if i%4 == 0 {
					runtime.Gosched()
				}
				output := c.perform(&op)
				history[i] = porcupine.Operation{ClientId: id, Input: op, Output: output, Call: call, Return: ticks.Add(1)}
			}
		})
	}
	wg.Go(func() { // Has the tables replaced under the readers' feet.
		for i := range 200 {
			m.CheckAndSet("filler "+strconv.Itoa(i), time.Nanosecond)
			if i%20 == 0 {
				m.Stats()
			}
		}
	})
	wg.Wait()
	return history
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	for range 200 {
		history := record(newManager(t, 1000), 4, 100)
		require.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(sequential, history, time.Minute))
	}
}

// Random histories seldom catch the instant between a claim's two keys. Here one
// caller does nothing but claim and release, and the other looks for that instant.
func TestHalfAClaimIsNeverSeen(t *testing.T) {
	m := newManager(t, 0)
	var wg sync.WaitGroup
	var done atomic.Bool
	defer wg.Wait()
	defer done.Store(true)
	wg.Go(func() {
		for !done.Load() {
			c, _ := claim(m, "a", "g")
			m.Release(c)
		}
	})
	for range 100_000 {
		c, verdict := claim(m, "a", "g")
		if verdict == cooldown.GroupCooling {
			t.Fatal("the group was held without its fingerprint")
		}
		m.Release(c)
	}
}
