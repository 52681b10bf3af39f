package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/config"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

const checkTime = 30 * time.Second

// Check tries each configured dependency and writes a line for each. With send
// set, it sends a test message to every channel. It fails if any of them did.
func Check(ctx context.Context, cfg *config.Config, send bool, stdout, stderr io.Writer) error {
	p, err := newParts(cfg, stderr)
	if err != nil {
		return err
	}
	defer p.close()
	if err := errors.Join(p.addNotifier(stdout, cfg.PublicURL), p.addModels(nil)); err != nil {
		return err
	}
	client, err := p.openRedis()
	if err != nil {
		return err
	}

	var failed []string
	report := func(name string, err error) {
		if err == nil {
			fmt.Fprintf(stdout, "ok        %s\n", name)
			return
		}
		fmt.Fprintf(stdout, "FAILED    %s: %v\n", name, p.redactor.Error(err))
		failed = append(failed, name)
	}
	try := func(name string, probe func(context.Context) error) {
		ctx, cancel := context.WithTimeout(ctx, checkTime)
		defer cancel()
		report(name, probe(ctx))
	}

	report("configuration", cfg.Servable())
	try("database", func(ctx context.Context) error {
		db, err := p.openStore(ctx, nil)
		if err != nil {
			return err
		}
		return db.Ping(ctx)
	})
	if client != nil {
		try("redis", func(ctx context.Context) error { return client.Ping(ctx).Err() })
	}
	for _, d := range p.dependencies() {
		if d.Probe != nil {
			try(d.Name, d.Probe)
		}
	}
	if send {
		for _, result := range p.notifier.Send(ctx, notice.Test()) {
			report("channel:"+result.Channel, result.Err)
		}
	} else {
		for _, channel := range p.notifier.Channels() {
			fmt.Fprintf(stdout, "not tried channel:%s: --notify sends it a test message\n", channel)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return nil
}
