// Analyzer receives alerts, works out their likely cause, and tells the people on
// call, without flooding them or running up a bill.
//
// Run "analyzer demo" to watch it work, and "analyzer serve --help" to set it up.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"

	"github.com/breakwater/breakwater/examples/analyzer/internal/config"
	"github.com/breakwater/breakwater/examples/analyzer/internal/demo"
	"github.com/breakwater/breakwater/examples/analyzer/internal/service"
)

const description = `Receives alerts from Alertmanager, Grafana and Checkmk, works out their likely cause, and tells the people on call.

To start, set WEBHOOK_SECRET and run "analyzer serve". Alerts posted to http://127.0.0.1:8080/webhook with that Bearer token are then analysed by the built-in rules and printed. "analyzer serve --help" shows how to add channels, models and evidence; each setting is a flag and an environment variable.`

type commands struct {
	Demo    demoCommand    `cmd:"" help:"Play an incident through the real service, with a simulated model."`
	Serve   serveCommand   `cmd:"" help:"Run the service."`
	Analyze analyzeCommand `cmd:"" help:"Analyse one payload and print the result. Nothing is stored or sent."`
	Check   checkCommand   `cmd:"" help:"Validate the configuration and try each dependency."`
}

type demoCommand struct {
	Keep bool `help:"Leave the dashboard up afterwards, until Ctrl-C."`
}

func (c *demoCommand) Run(ctx context.Context) error { return demo.Run(ctx, os.Stdout, c.Keep) }

type serveCommand struct {
	config.Config `embed:""`
}

func (c *serveCommand) Run(ctx context.Context) error {
	s, err := service.Start(ctx, &c.Config, os.Stdout, os.Stderr)
	if err != nil {
		return c.Redactor().Error(err)
	}
	defer s.Stop()
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.Failed():
		return err
	}
}

type analyzeCommand struct {
	File          *os.File `arg:"" help:"A webhook's body, or - for standard input."`
	config.Config `embed:""`
}

func (c *analyzeCommand) Run(ctx context.Context) error {
	return c.Redactor().Error(service.Analyze(ctx, &c.Config, c.File, os.Stdout, os.Stderr))
}

type checkCommand struct {
	Notify        bool `help:"Also send a test message to each channel."`
	config.Config `embed:""`
}

func (c *checkCommand) Run(ctx context.Context) error {
	return c.Redactor().Error(service.Check(ctx, &c.Config, c.Notify, os.Stdout, os.Stderr))
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "analyzer:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	tuneCollector()
	logging.Disable() // The health of Redis is logged as any subsystem's is.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := config.Parse(&commands{}, args, kong.Name("analyzer"), kong.Description(description), kong.BindFor(ctx))
	if err != nil {
		return err
	}
	return command.Run()
}

// tuneCollector suits the garbage collector to a small heap that intake churns
// through: it runs seldom, until a huge request makes the heap large.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(200)
		debug.SetMemoryLimit(72 << 20)
	}
}
