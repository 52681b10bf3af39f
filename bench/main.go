// Bench runs this directory's benchmarks, the library's and its peers', and
// prints a Markdown table of their ratios against the targets.
//
// A benchmark is named BenchmarkCase/MODE/IMPL. MODE is serial or parallel, and
// IMPL is breakwater, a variant such as breakwater+metrics, or a peer.
//
//	GOWORK=off go run . [-filter REGEXP] [-rounds N] [-benchtime DURATION]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

func main() {
	filter := flag.String("filter", "", "run only the cases that match this regular expression, in any letter case")
	rounds := flag.Int("rounds", 5, "how many times to run each benchmark")
	benchtime := flag.Duration("benchtime", 100*time.Millisecond, "how long to run each benchmark in each round")
	flag.Parse()
	if err := run(*filter, *rounds, *benchtime); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(filter string, rounds int, benchtime time.Duration) error {
	wanted, err := regexp.Compile("(?i)" + filter)
	switch {
	case err != nil:
		return fmt.Errorf("-filter: %w", err)
	case rounds < 1 || benchtime <= 0:
		return errors.New("-rounds and -benchtime must be positive")
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; choose cases with -filter", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	binary := filepath.Join(dir, "bench.test.exe")
	if _, err := output(ctx, "go", "test", "-c", "-o", binary, "."); err != nil {
		return err
	}
	cases, err := list(ctx, binary, wanted)
	if err != nil {
		return err
	}

	// A round runs everything once, so that a spell of noise cannot fall on one
	// side alone. Each case has its own process, and so its own heap.
	var found results
	for round := range rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", round+1, rounds)
		for _, name := range cases {
			out, err := output(ctx, binary, "-test.run=^$", "-test.bench=^"+name+"$", "-test.benchmem", "-test.benchtime="+benchtime.String())
			if err != nil {
				return err
			}
			if !found.read(out) && round == 0 {
				fmt.Fprintf(os.Stderr, "%s gave no result, and is left out\n", name)
			}
		}
	}
	fmt.Print(table(found.rows))
	fmt.Printf("\n%s, GOMAXPROCS %d, %s/%s, %s. Serial times are the best of %d rounds of %v; parallel times and other figures are the median.\n",
		found.cpu, runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH, runtime.Version(), rounds, benchtime)
	return nil
}

// list returns the names of the wanted top-level benchmarks.
func list(ctx context.Context, binary string, wanted *regexp.Regexp) ([]string, error) {
	out, err := output(ctx, binary, "-test.list=^Benchmark")
	if err != nil {
		return nil, err
	}
	var all, chosen []string
	for name := range strings.FieldsSeq(out) {
		short := strings.TrimPrefix(name, "Benchmark")
		all = append(all, short)
		if wanted.MatchString(short) {
			chosen = append(chosen, name)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-filter matches none of the cases: %s", strings.Join(all, ", "))
	}
	return chosen, nil
}

func output(ctx context.Context, name string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
