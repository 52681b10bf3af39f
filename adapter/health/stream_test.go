package health_test

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/adapter/health"
	"github.com/breakwater/breakwater/degrade"
)

// site is a real server on pipes, which have no buffer and follow synctest's
// clock. Its timeouts are far shorter than a stream lasts.
type site struct {
	*http.Server
	t      *testing.T
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (s *site) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *site) Addr() net.Addr { return &net.TCPAddr{} }

func (s *site) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

func host(t *testing.T, h *health.Handler) *site {
	s := &site{
		Server: &http.Server{Handler: h, ReadTimeout: time.Second, WriteTimeout: time.Second},
		t:      t, conns: make(chan net.Conn), closed: make(chan struct{}),
	}
	s.RegisterOnShutdown(h.Close)
	go func() { _ = s.Serve(s) }()
	t.Cleanup(func() { require.NoError(t, s.Shutdown(context.Background())) })
	return s
}

type client struct {
	t      *testing.T
	conn   net.Conn
	status int
	lines  *bufio.Scanner
}

func (s *site) open(query, lastID string) *client {
	near, far := net.Pipe()
	s.conns <- far
	r, err := http.NewRequest(http.MethodGet, "http://site/events"+query, nil)
	require.NoError(s.t, err)
	r.Header.Set("Last-Event-ID", lastID)
	require.NoError(s.t, r.Write(near))
	response, err := http.ReadResponse(bufio.NewReader(near), r) //nolint:bodyclose // Closing it would read to the end.
	require.NoError(s.t, err)
	s.t.Cleanup(func() { near.Close() })
	return &client{s.t, near, response.StatusCode, bufio.NewScanner(response.Body)}
}

type event struct{ id, kind, data string }

// next returns the zero event at the end of the stream.
func (c *client) next() event {
	fields := map[string]string{}
	for c.lines.Scan() && c.lines.Text() != "" {
		name, value, _ := strings.Cut(c.lines.Text(), ": ")
		require.NotContains(c.t, fields, name)
		fields[name] = value
	}
	return event{fields["id"], fields["event"], fields["data"]}
}

func (c *client) change() degrade.Transition {
	e := c.next()
	require.Equal(c.t, "change", e.kind)
	return decode[degrade.Transition](c.t, e.data)
}

func (c *client) snapshot() healthMap {
	e := c.next()
	require.Equal(c.t, "snapshot", e.kind)
	return decode[healthMap](c.t, e.data)
}

// flip makes n transitions, whose reasons count up from 0. The last is to Down
// if n is even.
func flip(tracker *degrade.Tracker, n int) {
	for i := range n {
		tracker.Report("db", []degrade.Level{degrade.Degraded, degrade.Down}[i%2], strconv.Itoa(i))
	}
}

func TestAStreamStartsWithASnapshotAndThenGetsEachChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, tracker := serve(t, health.Config{})
		flip(tracker, 2)
		c := host(t, h).open("", "")
		first := c.snapshot()
		assert.Equal(t, degrade.Down, first.Level)
		assert.Len(t, first.History, 2)

		const reason = "two lines\n\nevent: other\r"
		tracker.Report("db", degrade.Healthy, reason)
		change := c.change()
		assert.Equal(t, degrade.Down, change.From)
		assert.Equal(t, degrade.Healthy, change.To)
		assert.Equal(t, reason, change.Reason)
		assert.Equal(t, health.Stats{Clients: 1}, h.Stats())
	})
}

func TestAReconnectReplaysExactlyWhatWasMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, tracker := serve(t, health.Config{Buffer: 4})
		s := host(t, h)
		id := s.open("", "").next().id
		flip(tracker, 4)
		for _, c := range []*client{s.open("", id), s.open("?last_event_id="+id, ""), s.open("?last_event_id=older", id)} {
			for i := range 4 {
				assert.Equal(t, strconv.Itoa(i), c.change().Reason)
			}
			c.conn.Close()
		}
		c := s.open("", id)
		for range 4 {
			id = c.next().id
		}
		assert.Equal(t, "ping", s.open("", id).next().kind, "nothing is sent twice")
	})
}

func TestAGapOrARestartGivesASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, _ := serve(t, health.Config{})
		h, tracker := serve(t, health.Config{Buffer: 3})
		s := host(t, h)
		old, id := host(t, before).open("", "").next().id, s.open("", "").next().id
		assert.Equal(t, degrade.Healthy, s.open("", old).snapshot().Level)
		assert.Equal(t, degrade.Healthy, s.open("", "nonsense").snapshot().Level)
		assert.EqualValues(t, 2, h.Stats().Gaps)

		flip(tracker, 4)
		m := s.open("", id).snapshot()
		assert.Equal(t, degrade.Down, m.Level)
		assert.Len(t, m.History, 3)
	})
}

func TestASlowClientBlocksNobodyAndCatchesUpWithASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, tracker := serve(t, health.Config{Buffer: 8})
		s := host(t, h)
		slow, quick := s.open("", ""), s.open("", "")
		slow.snapshot()
		quick.snapshot()
		start := time.Now()
		for i := range 1000 {
			tracker.Report(strconv.Itoa(i%2), []degrade.Level{degrade.Degraded, degrade.Down}[i/2%2], strconv.Itoa(i))
			require.Equal(t, strconv.Itoa(i), quick.change().Reason)
			synctest.Wait()
		}
		assert.Zero(t, time.Since(start), "on synctest's clock")
		assert.Equal(t, "0", slow.change().Reason)
		assert.Equal(t, "999", slow.snapshot().Subsystems["1"].Reason)
	})
}

func TestAClientThatStopsReadingLosesItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := serve(t, health.Config{MaxClients: 1})
		s := host(t, h)
		s.open("", "").snapshot()
		assert.Equal(t, http.StatusServiceUnavailable, s.open("", "").status)
		assert.Equal(t, health.Stats{Clients: 1, Refused: 1}, h.Stats())

		time.Sleep(time.Minute)
		c := s.open("", "")
		assert.Equal(t, http.StatusOK, c.status)
		c.conn.Close()
		synctest.Wait()
		assert.Zero(t, h.Stats().Clients)
	})
}

func TestAQuietStreamOutlastsTheServersTimeouts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, tracker := serve(t, health.Config{})
		c := host(t, h).open("", "")
		id := c.next().id
		for range 10 {
			assert.Equal(t, event{id, "ping", "{}"}, c.next())
		}
		flip(tracker, 1)
		assert.Equal(t, degrade.Degraded, c.change().To)
	})
}

func TestShutdownEndsTheStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, tracker := serve(t, health.Config{})
		s := host(t, h)
		reading, stalled := s.open("", ""), s.open("", "")
		reading.snapshot()
		stalled.snapshot()
		flip(tracker, 1)
		reading.change()
		go func() { assert.Zero(t, reading.next()) }()

		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		require.NoError(t, s.Shutdown(ctx))
		assert.Zero(t, h.Stats().Clients)
		assert.Equal(t, http.StatusServiceUnavailable, request(h, http.MethodGet, "/events").Code)
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/degradation").Code)
	})
}
