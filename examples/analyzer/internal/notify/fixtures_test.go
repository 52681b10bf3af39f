package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func report(name string, severity alert.Severity, cause string) incident.Report {
	return incident.Report{
		Name: name, Severity: severity, Link: "https://a.example/incidents/1", Members: 1, Firing: 1,
		Alerts:   []incident.Member{{Fingerprint: "fp-" + name, Subject: "pod"}},
		Analysis: &incident.Analysis{Analyst: incident.Rules, Cause: cause, NextStep: "Look."},
	}
}

func analyses(names ...string) (list []notice.Notification) {
	for _, name := range names {
		list = append(list, notice.Analysis(report(name, alert.Warning, "A cause.")))
	}
	return list
}

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("n", i))
	}
	return names
}

// memoryQueue is a Queue as plain as its contract.
type memoryQueue struct {
	mu       sync.Mutex
	channels map[string]*memoryChannel
	err      error
}

type memoryChannel struct {
	pending []delivery
	dead    []string
	leased  bool
	freeAt  time.Time
}

type delivery struct {
	notice.Notification
	attempts int
	since    time.Time
}

func (q *memoryQueue) Claim(_ context.Context, channel string, limit int) (*notice.Claim, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c := q.channels[channel]
	if q.err != nil || c.leased || len(c.pending) == 0 || time.Now().Before(c.freeAt) {
		return nil, q.err
	}
	c.leased = true
	claim := &notice.Claim{Channel: channel, Attempts: c.pending[0].attempts, Since: c.pending[0].since}
	for _, d := range c.pending[:min(limit, len(c.pending))] {
		claim.Notifications = append(claim.Notifications, d.Notification)
	}
	return claim, nil
}

func (q *memoryQueue) Settle(ctx context.Context, claim *notice.Claim, o notice.Outcome) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	c := q.channels[claim.Channel]
	for i := range o.Count {
		if c.pending[i].attempts++; o.Dead {
			c.dead = append(c.dead, c.pending[i].Alerts[0].Name)
		}
	}
	if o.Delivered || o.Dead {
		c.pending = c.pending[o.Count:]
	}
	c.leased, c.freeAt = false, time.Now().Add(o.RetryIn)
	return nil
}

func (q *memoryQueue) with(fn func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	fn()
}

// network stands in for every service inside a bubble. A channel's host is its name.
type network struct {
	mu       sync.Mutex
	handlers map[string]func(http.ResponseWriter, *http.Request, []byte)
	tries    map[string][]time.Time
	accepted map[string][][]byte
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	var body bytes.Buffer
	_, _ = body.ReadFrom(r.Body)
	n.mu.Lock()
	handler := n.handlers[r.Host]
	n.tries[r.Host] = append(n.tries[r.Host], time.Now())
	n.mu.Unlock()
	w := httptest.NewRecorder()
	if handler != nil {
		handler(w, r, body.Bytes())
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if w.Code == http.StatusOK {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.accepted[r.Host] = append(n.accepted[r.Host], body.Bytes())
	}
	return w.Result(), nil
}

func (n *network) handle(host string, handler func(http.ResponseWriter, *http.Request, []byte)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[host] = handler
}

func (n *network) answer(host string, status int) {
	n.handle(host, func(w http.ResponseWriter, _ *http.Request, _ []byte) { w.WriteHeader(status) })
}

func (n *network) hang(host string) {
	n.handle(host, func(_ http.ResponseWriter, r *http.Request, _ []byte) { <-r.Context().Done() })
}

func (n *network) tried(host string) []time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.tries[host])
}

// messages returns what a host has accepted. Only the webhook's have every field.
func (n *network) messages(host string) []webhookMessage {
	n.mu.Lock()
	defer n.mu.Unlock()
	messages := make([]webhookMessage, len(n.accepted[host]))
	for i, body := range n.accepted[host] {
		_ = json.Unmarshal(body, &messages[i])
	}
	return messages
}

// named lists the alerts that the webhook has been told of.
func (n *network) named() (names []string) {
	for _, m := range n.messages("webhook") {
		for _, a := range m.Alerts {
			names = append(names, a.Name)
		}
	}
	return names
}

// rig is a Notifier with a running Outbox, in a bubble.
type rig struct {
	*network
	notifier *Notifier
	tracker  *degrade.Tracker
	queue    *memoryQueue
	outbox   *Outbox
	stop     func()
}

func at(host string) secret.Value { return secret.Literal("http://" + host + "/") }

func inBubble(t *testing.T, cfg Config, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{queue: &memoryQueue{channels: map[string]*memoryChannel{}}, network: &network{
			handlers: map[string]func(http.ResponseWriter, *http.Request, []byte){},
			tries:    map[string][]time.Time{}, accepted: map[string][][]byte{},
		}}
		var err error
		r.tracker, err = degrade.New(degrade.Config{})
		require.NoError(t, err)
		cfg.Tracker, cfg.WebhookURL = r.tracker, at("webhook")
		r.notifier, err = newNotifier(cfg, r.network)
		require.NoError(t, err)
		for _, name := range r.notifier.Channels() {
			r.queue.channels[name] = &memoryChannel{}
		}
		r.outbox = r.notifier.Outbox(r.queue)
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { r.outbox.Run(ctx) })
		r.stop = func() { cancel(); running.Wait() }
		defer r.stop()
		synctest.Wait()
		test(t, r)
		require.NoError(t, r.tracker.Stop(t.Context()))
	})
}

func (r *rig) enqueue(list ...notice.Notification) {
	r.queue.with(func() {
		for _, c := range r.queue.channels {
			for _, n := range list {
				c.pending = append(c.pending, delivery{Notification: n, since: time.Now()})
			}
		}
	})
	r.outbox.Wake()
	synctest.Wait()
}

func (r *rig) state(channel string) (pending int, dead []string) {
	r.queue.with(func() { pending, dead = len(r.queue.channels[channel].pending), r.queue.channels[channel].dead })
	return pending, dead
}

func (r *rig) level(channel string) degrade.Level {
	return r.tracker.Health("channel:" + channel).Level
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
