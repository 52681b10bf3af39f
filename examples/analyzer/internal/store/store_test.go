package store_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
)

// openRaw opens cfg's database behind the store's back.
func openRaw(t *testing.T, cfg store.Config) *sql.DB {
	t.Helper()
	driver, dsn := "pgx", cfg.URL
	if dsn == "" {
		driver, dsn = "sqlite", filepath.Join(cfg.Dir, "analyzer.db")
	}
	db, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestDatabaseOfANewerReleaseIsRefusedUntouched(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		require.NoError(t, storetest.Open(t, cfg).Close())
		raw := openRaw(t, cfg)
		_, err := raw.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (99, true)`)
		require.NoError(t, err)
		require.NoError(t, raw.Close())
		file := filepath.Join(cfg.Dir, "analyzer.db")
		before, _ := os.ReadFile(file) // PostgreSQL has none.

		cfg.Channels = []string{"ntfy"}
		_, err = store.Open(t.Context(), cfg)
		require.ErrorContains(t, err, "format version 99")
		after, _ := os.ReadFile(file)
		assert.Equal(t, before, after)
		var channels int
		require.NoError(t, openRaw(t, cfg).QueryRow(`SELECT COUNT(*) FROM channels`).Scan(&channels))
		assert.Zero(t, channels)
	})
}

func TestReplicasThatStartTogetherMigrateOnce(t *testing.T) {
	cfg := store.Config{URL: storetest.StartPostgres(t).URL, Channels: []string{"ntfy"}}
	var replicas sync.WaitGroup
	for range 6 {
		replicas.Go(func() {
			if s, err := store.Open(t.Context(), cfg); assert.NoError(t, err) {
				assert.NoError(t, s.Close())
			}
		})
	}
	replicas.Wait()
	var rows int
	require.NoError(t, openRaw(t, cfg).QueryRow(`SELECT COUNT(*) FROM bookkeeping`).Scan(&rows))
	assert.Equal(t, 1, rows)
}

func TestDirectoryMayHaveAnyName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "данные ?#%20")
	storetest.Open(t, store.Config{Dir: dir})
	assert.FileExists(t, filepath.Join(dir, "analyzer.db"))
}

func TestWritesThatWaitTogetherShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commits := 0
		s := storetest.Open(t, store.Config{Dir: t.TempDir(), OnCommit: func(error) { commits++ }})
		commits = 0
		proceed := make(chan struct{})
		var writers sync.WaitGroup
		for range 10 {
			writers.Go(func() { assert.NoError(t, s.Write(t.Context(), func(*store.Tx) error { <-proceed; return nil })) })
			synctest.Wait()
		}
		close(proceed)
		writers.Wait()
		assert.Equal(t, 2, commits)
	})
}

func TestChangeThatFailsOrPanicsLeavesNothingBehind(t *testing.T) {
	storetest.Each(t, func(t *testing.T, cfg store.Config) {
		s := storetest.Open(t, cfg)
		for _, fail := range []func() error{func() error { return assert.AnError }, func() error { panic("bug") }} {
			require.Error(t, s.Write(t.Context(), func(tx *store.Tx) error {
				assert.NoError(t, tx.SaveIncidents(&store.Incident{}))
				return fail()
			}))
		}
		assert.EqualValues(t, 1, addIncident(t, s, store.Incident{}, 0).ID)
	})
}

func TestReadOfAServerThatHasGoneSilentEnds(t *testing.T) {
	t.Parallel()
	cfg := store.Config{URL: storetest.StartPostgres(t).URL}
	s := storetest.Open(t, cfg)
	blocker, err := openRaw(t, cfg).Begin()
	require.NoError(t, err)
	_, err = blocker.Exec(`LOCK TABLE jobs`)
	require.NoError(t, err)
	_, err = s.Backlog(t.Context())
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, blocker.Rollback())
}

func TestStoreOutlivesARestartOfPostgreSQL(t *testing.T) {
	server := storetest.StartPostgres(t)
	s := storetest.Open(t, store.Config{URL: server.URL})
	server.Stop()
	require.Error(t, s.Ping(t.Context()))
	server.Start()
	require.NoError(t, s.Ping(t.Context()))
}
