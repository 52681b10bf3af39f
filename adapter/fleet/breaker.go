package fleet

import (
	_ "embed" // for the script
	"fmt"
	"sync/atomic"
	"time"

	"github.com/breakwater/breakwater/breaker"
)

const (
	// verdictLifetime is how long a trip or a recovery is news to a replica.
	verdictLifetime = time.Hour
	// leaseTerm, plus two intervals, is how long the first holder has to begin its
	// probe. It covers the wait that a gated breaker suggests to its callers.
	leaseTerm = 2 * time.Second
)

//go:embed lua/lease.lua
var leaseSource string

var leaseScript = newScript(leaseSource)

// ShareBreaker makes b open and close with the other replicas' breakers of the
// same name. While they are open, only the replica that holds a lease probes;
// without Redis, each does. Failure counts and forcing stay local. A nil b is
// ignored.
func (f *Fleet) ShareBreaker(name string, b *breaker.Breaker) error {
	if f == nil || b == nil {
		return nil
	}
	return f.add(fmt.Sprintf("breaker %q", name), func() share {
		s := &sharedBreaker{
			fleet: f, breaker: b, leaseKey: f.key("probe", name),
			table: newTable[verdict](f, verdictLifetime, "breaker", name),
		}
		b.GateProbes(s.mayProbe)
		return s
	})
}

// verdict is the one record of a breaker's table, under the empty name.
type verdict struct {
	Open    bool  `json:"open"`
	OpenFor int64 `json:"open_for_ms,omitzero"` // from the record's time
}

type sharedBreaker struct {
	fleet    *Fleet
	breaker  *breaker.Breaker
	table    *table[verdict]
	leaseKey string

	begun   bool
	version uint64          // of the breaker's last verdict that the table has
	current record[verdict] // what the breaker is following

	holding, wanted atomic.Bool
}

// mayProbe is the breaker's gate. Being refused is what asks for the lease, so
// it goes to a replica that has calls to make.
func (s *sharedBreaker) mayProbe() bool {
	if s.holding.Load() || !s.fleet.link.up() {
		return true
	}
	s.wanted.Store(true)
	return false
}

func (s *sharedBreaker) observe() {
	version, open, left := s.breaker.Verdict()
	// That it closed at some time before it was shared is no news.
	if version != s.version && (open || s.begun) {
		s.table.put("", verdict{open, millis(left)})
	}
	s.version, s.begun = version, true
}

func (s *sharedBreaker) exchange() error {
	if err := s.table.exchange(); err != nil {
		return err
	}
	if r, ok := s.table.records[""]; ok && r.text != s.current.text {
		if !r.ours {
			s.holding.Store(false)
			left := time.Duration(r.body.OpenFor)*time.Millisecond - s.table.age(r)
			if !s.breaker.Adopt(s.version, r.body.Open, max(left, 0)) {
				return s.lease() // It is forced, or has newer news for the next round.
			}
		}
		// The replica that tripped has traffic, so it asks before the probe is due.
		s.wanted.Store(r.ours)
		s.current = r
	}
	return s.lease()
}

func (s *sharedBreaker) lease() error {
	_, open, left := s.breaker.Verdict()
	wanted := s.wanted.Swap(false)
	if !open {
		s.holding.Store(false)
		return nil
	}
	if !wanted && (!s.holding.Load() || left > 0) {
		return nil
	}
	holding, err := s.fleet.link.run(leaseScript, []string{s.leaseKey},
		s.current.time, s.fleet.id, wanted, s.breaker.Stats().Probing > 0,
		millis(left), millis(leaseTerm+2*s.fleet.config.Interval), millis(verdictLifetime)).Bool()
	s.holding.Store(holding)
	return err
}

func (s *sharedBreaker) leave() { s.breaker.GateProbes(nil) }
