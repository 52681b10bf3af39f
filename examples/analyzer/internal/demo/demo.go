// Package demo plays an incident through the real service on loopback, with a
// simulated model, and reports what it counted.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/config"
	"github.com/breakwater/breakwater/examples/analyzer/internal/service"
	"github.com/breakwater/breakwater/examples/analyzer/internal/simulator"
)

// stage is what the story is played on.
type stage struct {
	out     io.Writer
	service *service.Service
	model   *simulator.Model
	people  *people
	sender  *sender
}

// Run plays the demo. With keep set, the service then stays up until ctx ends.
func Run(ctx context.Context, out io.Writer, keep bool) error {
	dir, err := os.MkdirTemp("", "analyzer-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &stage{out: out, model: &simulator.Model{}, people: newPeople()}
	model, channel := httptest.NewServer(s.model), httptest.NewServer(s.people)
	defer model.Close()
	defer channel.Close()

	secret, token := rand.Text(), rand.Text()
	cfg, err := config.FromFlags(
		"--data-dir="+dir, "--port=0", "--metrics-port=0", "--webhook-secret="+secret, "--admin-token="+token,
		"--notify-webhook-url="+channel.URL, "--anthropic-base-url="+model.URL, "--claude-model=simulated",
		"--storm-mode-notify-interval=2s", "--circuit-breaker-notify-interval=2s", "--health-notify-interval=1s",
		"--circuit-breaker-open-seconds=2", "--llm-probe-interval=1s")
	if err != nil {
		return err
	}
	if s.service, err = service.Start(ctx, cfg, out, io.Discard); err != nil {
		return err
	}
	defer s.service.Stop()
	s.sender = &sender{url: s.service.URL() + "/webhook", secret: secret, start: time.Now(), accepted: map[string]bool{}}

	fmt.Fprintln(out, "This is the real analyzer on loopback, with intervals cut to seconds. The model is simulated.")
	story, cancel := context.WithTimeout(ctx, 50*time.Second)
	defer cancel()
	if err := errors.Join(s.play(story), s.totals()); err != nil || !keep {
		return err
	}
	fmt.Fprintf(out, "\nThe dashboard stays up until Ctrl-C.\n  address   %s\n  user      any\n  password  %s\n", s.service.URL(), token)
	<-ctx.Done()
	return nil
}

// totals holds what the sender got a 202 for against what people were told.
func (s *stage) totals() error {
	lost := s.people.unheard(s.sender.accepted)
	fmt.Fprintf(s.out, "\nTotals\n  alerts in      %4d  (%d distinct)\n  model calls    %4d  (%d answered)\n  notifications  %4d\n  alerts lost    %4d\n",
		s.sender.sent, len(s.sender.accepted), s.model.Stats().Calls, s.model.Stats().Analyses, s.people.count(anything), lost)
	if lost > 0 {
		return fmt.Errorf("%d alerts were not named in any notification", lost)
	}
	return nil
}
