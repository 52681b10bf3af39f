// Package testserver runs real programs on loopback for tests.
package testserver

import (
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits for something that should happen soon. It
// is generous, because it measures nothing: it only ends a test that is stuck.
const Patience = 90 * time.Second

// Find returns the path of the first of names that is on PATH. If none is, it
// skips the test, or fails it under CI=true.
func Find(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing := strings.Join(names, " or ") + " is not on PATH"
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}

// FreeAddr returns a loopback address on which nothing listens, and which stays
// the test's until it ends, across a server's restarts too.
//
// The port is below the range from which the kernel gives ports to other sockets.
// A UDP socket on the same number keeps other tests off it, in any process.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		addr := "127.0.0.1:" + strconv.Itoa(20000+rand.IntN(12000))
		reservation, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { reservation.Close() })
		if listener, err := net.Listen("tcp", addr); err == nil {
			require.NoError(t, listener.Close())
			return addr
		}
	}
	t.Fatal("found no free port on loopback")
	return ""
}

// Process is a program that a test has started. It is killed when the test
// ends, and the end of its output is logged if the test failed.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start starts cmd.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, log: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	output, err := os.Create(p.log)
	require.NoError(t, err)
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Wait reports the exit code.
	}()
	t.Cleanup(func() {
		p.Kill()
		if text := p.Output(); t.Failed() {
			t.Logf("%s wrote:\n%s", filepath.Base(cmd.Path), text[max(len(text)-6000, 0):])
		}
	})
	return p
}

// Signal sends sig to the process, if it still runs.
func (p *Process) Signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill ends the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	p.Wait()
}

// Wait waits for the process to end and returns its exit code.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns what the process has written so far.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.log) // Start made the file.
	return string(text)
}

// Await waits until done reports true, and fails the test if it never does.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(25 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// AwaitHTTP waits until a GET of url is answered with 200.
func AwaitHTTP(t testing.TB, url string) {
	t.Helper()
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	Await(t, url, func() bool {
		response, err := client.Get(url)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}
