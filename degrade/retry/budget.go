package retry

import (
	"sync"
	"time"
)

// buckets is the number of parts in a window.
const buckets = 10

type usage struct{ calls, retries int }

// ledger holds one key's calls and retries for the last window.
type ledger struct {
	budget *Budget
	base   time.Time

	mu sync.Mutex
	// One bucket more than the window holds, so that no retry is forgotten early.
	ring    [buckets + 1]usage
	newest  int64 // the current bucket, counted from base
	total   usage
	retired bool
}

func newLedger(budget *Budget) *ledger { return &ledger{budget: budget, base: time.Now()} }

// advance forgets what has left the window, and returns the current bucket.
func (l *ledger) advance() *usage {
	const size = buckets + 1
	now := int64(time.Since(l.base) / ((l.budget.Window-1)/buckets + 1))
	for i := range min(now-l.newest, size) {
		old := &l.ring[(l.newest+1+i)%size]
		l.total.calls -= old.calls
		l.total.retries -= old.retries
		*old = usage{}
	}
	l.newest = now
	return &l.ring[now%size]
}

// earn and spend need the lock.
func (l *ledger) earn() {
	l.advance().calls++
	l.total.calls++
}

func (l *ledger) spend() bool {
	current := l.advance()
	if float64(l.total.retries+1-l.budget.Retries) > l.budget.Ratio*float64(l.total.calls) {
		return false
	}
	current.retries++
	l.total.retries++
	return true
}

// retire gives the ledger up if forgetting it would allow no extra retry.
func (l *ledger) retire() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advance()
	l.retired = l.total.retries == 0
	return l.retired
}

// lockLedger returns the ledger of r's key, locked.
func (r *Retrier) lockLedger() *ledger {
	l, ok := r.common, true
	if r.key != "" {
		l, ok = r.ledgers.Get(r.key)
	}
	for {
		if !ok {
			l = r.overflow
		}
		l.mu.Lock()
		if !l.retired {
			return l
		}
		l.mu.Unlock()
		l, ok = r.ledgers.Renew(r.key)
	}
}

// Earn counts a first attempt towards the budget's Ratio. [Do] calls it; so
// should a caller that schedules its own retries.
func (r *Retrier) Earn() {
	if r != nil && r.config.Budget.Ratio > 0 {
		r.earn()
	}
}

func (r *Retrier) earn() {
	l := r.lockLedger()
	defer l.mu.Unlock()
	l.earn()
}

// Spend takes one retry from the budget and reports whether there was one to
// take. It never waits. [Do] and [Retrier.Next] call it.
func (r *Retrier) Spend() bool {
	if r == nil {
		return false
	}
	if r.ledgers != nil {
		l := r.lockLedger()
		defer l.mu.Unlock()
		if !l.spend() {
			r.exhausted[LimitBudget].Add(1)
			return false
		}
	}
	r.retries.Add(1)
	return true
}
