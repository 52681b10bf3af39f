// Package storetest gives tests an empty database of each kind.
package storetest

import (
	"database/sql"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/internal/testserver"
)

// Each runs test on a new SQLite database and on a new PostgreSQL one.
func Each(t *testing.T, test func(t *testing.T, cfg store.Config)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, store.Config{Dir: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, store.Config{URL: StartPostgres(t).URL}) })
}

// Open opens a store that is closed when the test ends.
func Open(t testing.TB, cfg store.Config) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// Postgres is a real server on loopback, which stops when the test ends.
type Postgres struct {
	URL string

	t         testing.TB
	dir, port string
	process   *testserver.Process
}

// StartPostgres starts a server with an empty database.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	addr := testserver.FreeAddr(t)
	_, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	// The server's user could not enter t.TempDir.
	dir, err := os.MkdirTemp("", "postgres")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o777))

	p := &Postgres{URL: "postgres://analyzer@" + addr + "/postgres?sslmode=disable", t: t, dir: dir, port: port}
	output, err := p.command("initdb", "--username=analyzer", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync").CombinedOutput()
	require.NoError(t, err, "%s", output)
	p.Start()
	return p
}

// Start starts the server again after Stop.
func (p *Postgres) Start() {
	p.t.Helper()
	p.process = testserver.Start(p.t, p.command("postgres", "-h", "127.0.0.1", "-p", p.port, "-k", ""))
	p.t.Cleanup(p.Stop)
	db, err := sql.Open("pgx", p.URL)
	require.NoError(p.t, err)
	defer db.Close()
	testserver.Await(p.t, "PostgreSQL", func() bool { return db.Ping() == nil })
}

// Stop stops the server at once, with no checkpoint, as a crash would.
func (p *Postgres) Stop() {
	p.process.Signal(syscall.SIGQUIT)
	p.process.Wait()
}

// command runs one of PostgreSQL's programs, which refuse to run as root.
func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	args = append([]string{testserver.Find(p.t, name), "-D", filepath.Join(p.dir, "data")}, args...)
	if os.Geteuid() == 0 {
		args = append([]string{testserver.Find(p.t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = p.dir
	return cmd
}
