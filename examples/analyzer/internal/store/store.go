// Package store keeps the analyzer's alerts, jobs and outbox in SQLite or
// PostgreSQL, with one set of queries. The migrations explain the schema.
//
// Reads are methods of [Store]. Changes are methods of [Tx], and one
// transaction runs at a time, across replicas too, so its user may read a row,
// decide in Go and write it back. Writes that arrive together share a commit.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// Config says where the database is.
type Config struct {
	// Dir holds the SQLite database. It is created if need be.
	Dir string
	// URL names a PostgreSQL database, which is then used instead.
	URL string
	// Channels are the outboxes that each notification goes into.
	Channels []string
	// OnCommit, if set, is told the outcome of each transaction.
	OnCommit func(error)
}

// Store is an open database. It is safe for concurrent use.
type Store struct {
	dialect  dialect
	db       *sql.DB
	writer   *writer
	channels []string
	claims   sync.Map // *notice.Claim to held
}

// Open opens the database and migrates it. It refuses one that a newer release
// has migrated, and leaves that untouched.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	d, dsn := postgres(), cfg.URL
	if cfg.URL == "" {
		dir, err := filepath.Abs(cfg.Dir)
		if err == nil {
			err = os.MkdirAll(dir, 0o700)
		}
		if err != nil {
			return nil, fmt.Errorf("store: %w", err)
		}
		d, dsn = sqlite(), sqliteDSN(filepath.Join(dir, "analyzer.db"))
	}
	db, err := sql.Open(d.driver, dsn)
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	s := &Store{dialect: d, db: db, channels: cfg.Channels}
	if err = s.Reachable(ctx); err == nil {
		err = migrate(ctx, db, d)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("store: %w", err), db.Close())
	}
	s.writer = startWriter(db, d, cfg)
	if err := s.Write(ctx, (*Tx).adoptChannels); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// connections is the size of the pool: the writer's, and the rest for reads.
const connections = 6

// Close waits for the transaction in progress, and closes the database.
func (s *Store) Close() error {
	s.writer.stop()
	return s.db.Close()
}

// Reachable checks, within a few seconds, that the database answers.
func (s *Store) Reachable(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	return s.db.PingContext(ctx)
}

// Ping checks that the database takes a write.
func (s *Store) Ping(ctx context.Context) error {
	return s.Write(ctx, func(tx *Tx) error {
		return tx.exec(`UPDATE bookkeeping SET pinged_at = ?`, tx.Now.UnixMilli())
	})
}
