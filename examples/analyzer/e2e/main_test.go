// Package e2e_test runs the built analyzer against real servers on loopback.
package e2e_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	// The binary's code, so that a change to it voids the cached result of these tests.
	_ "github.com/breakwater/breakwater/examples/analyzer/internal/demo"
)

var (
	binary string
	// racing is set if the tests, and so the binary, have the race detector.
	racing bool
)

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "analyzer")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	info, _ := debug.ReadBuildInfo()
	racing = slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	binary = filepath.Join(dir, "analyzer")
	if output, err := exec.Command("go", "build", fmt.Sprint("-race=", racing), "-o", binary, "..").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(name string) []byte { return must(os.ReadFile(filepath.Join("..", "testdata", name))) }

func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
