package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

var errClosed = errors.New("store: closed")

// Write runs change in a transaction, and returns once that is durable. Other
// changes may share the transaction, and an error from one fails them all: so
// change returns an error only if the database gave one. ctx bounds the wait
// for a turn; a change that has begun is always waited for.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	w := write{change: change, done: make(chan error, 1)}
	select {
	case s.writer.queue <- w:
		return <-w.done
	case <-s.writer.stopping:
		return errClosed
	case <-ctx.Done():
		return fmt.Errorf("store: %w", ctx.Err())
	}
}

type write struct {
	change func(*Tx) error
	done   chan error
}

// writer owns the one connection that writes.
type writer struct {
	db      *sql.DB
	dialect dialect
	cfg     Config

	queue    chan write
	stopping chan struct{}
	stop     func()

	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func startWriter(db *sql.DB, d dialect, cfg Config) *writer {
	w := &writer{db: db, dialect: d, cfg: cfg, queue: make(chan write), stopping: make(chan struct{})}
	var running sync.WaitGroup
	running.Go(w.run)
	w.stop = sync.OnceFunc(func() {
		close(w.stopping)
		running.Wait()
	})
	return w
}

func (w *writer) run() {
	defer w.disconnect()
	for {
		select {
		case <-w.stopping:
			return
		case first := <-w.queue:
			batch := w.gather(first)
			err := w.commit(batch)
			if err != nil {
				w.disconnect()
				err = fmt.Errorf("store: %w", err)
			}
			if w.cfg.OnCommit != nil {
				w.cfg.OnCommit(err)
			}
			for _, write := range batch {
				write.done <- err
			}
		}
	}
}

// gather takes the writes that arrived during the last commit.
func (w *writer) gather(first write) []write {
	batch := []write{first}
	for {
		select {
		case next := <-w.queue:
			batch = append(batch, next)
		default:
			return batch
		}
	}
}

func (w *writer) commit(batch []write) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	ctx, cancel := w.dialect.bound(context.Background())
	defer cancel()
	tx, err := w.begin(ctx)
	if err != nil {
		return err
	}
	for _, write := range batch {
		if err := write.change(tx); err != nil {
			return err
		}
	}
	if err := tx.saveActivity(); err != nil {
		return err
	}
	_, err = w.conn.ExecContext(ctx, "COMMIT")
	return err
}

// begin uses a plain statement, since a sql.Tx cannot keep what its connection
// has prepared.
func (w *writer) begin(ctx context.Context) (tx *Tx, err error) {
	// A server that has restarted leaves every connection in the pool dead.
	for dead := 0; ; dead++ {
		if w.conn == nil {
			if w.conn, err = w.db.Conn(ctx); err != nil {
				return nil, err
			}
			w.statements = map[string]*sql.Stmt{}
		}
		if _, err = w.conn.ExecContext(ctx, w.dialect.begin); err == nil {
			break
		}
		if !w.dialect.remote || dead == connections {
			return nil, err
		}
		w.disconnect()
	}
	tx = &Tx{ctx: ctx, writer: w, Now: time.Now()}
	if w.dialect.clock != "" {
		err = one(tx, w.dialect.clock, nil, when(&tx.Now))
	}
	return tx, err
}

// disconnect discards the connection, which rolls back whatever it had begun.
func (w *writer) disconnect() {
	if w.conn == nil {
		return
	}
	for _, statement := range w.statements {
		_ = statement.Close() // The connection may be broken.
	}
	_ = w.conn.Raw(func(any) error { return driver.ErrBadConn }) // Returns that same error.
	w.conn = nil
}

func (w *writer) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	statement, ok := w.statements[query]
	if ok {
		return statement, nil
	}
	statement, err := w.conn.PrepareContext(ctx, w.dialect.bind(query))
	if err == nil {
		w.statements[query] = statement
	}
	return statement, err
}
