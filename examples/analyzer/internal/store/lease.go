package store

import (
	"context"
	"time"
)

// A lease ends LeaseTime after its last heartbeat. That is how long the work of
// a dead process lies idle.
const (
	LeaseTime = 6 * time.Second
	heartbeat = 2 * time.Second
)

// keepAlive runs renew, a statement whose arguments are the lease's new end, key
// and token, until ctx ends. The context that it returns also ends if the lease
// has passed to someone else.
func keepAlive[K string | int64](ctx context.Context, s *Store, renew string, key K, token string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		ticker := time.NewTicker(heartbeat)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-s.writer.stopping:
				return
			case <-ticker.C:
			}
			var renewed int64
			err := s.Write(ctx, func(tx *Tx) (err error) {
				renewed, err = tx.count(renew, tx.Now.Add(LeaseTime).UnixMilli(), key, token)
				return err
			})
			// While the database is down, nobody else can take the lease.
			if err == nil && renewed == 0 {
				return
			}
		}
	}()
	return ctx, cancel
}
