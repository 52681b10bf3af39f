package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
	"github.com/breakwater/breakwater/internal/testserver"
)

// limit sets one of the running process's limits, as in "--fsize=1000:".
func (a *analyzer) limit(option string) {
	a.t.Helper()
	output, err := exec.Command(testserver.Find(a.t, "prlimit"), "--pid", strconv.Itoa(a.PID()), option).CombinedOutput()
	require.NoError(a.t, err, "%s", output)
}

// peakMB returns the most memory that the process has had resident.
func (a *analyzer) peakMB() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", a.PID()))
	require.NoError(a.t, err)
	return must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))) >> 10
}

// A cap on the size of files fails writes as a full disk does, and needs no root.
func TestDiskThatTakesNoMoreGivesA503AndLosesNothing(t *testing.T) {
	t.Parallel()
	in := startInbox(t)
	a := serve(t, in.env())
	endure(t, a, in, fault{"database", "DEGRADED", func() { a.limit("--fsize=200000:") }, a.awaitRefusing, func() { a.limit("--fsize=unlimited:") }})
	a.post(sample("single-1.json"))
}

func TestSlowClientsAreCutOffAndHoldUpNobody(t *testing.T) {
	t.Parallel()
	a := serve(t)
	var slow []net.Conn
	for _, opening := range []string{
		"POST /webhook HTTP/1.1\r\nHost: analyzer\r\n",
		"POST /webhook HTTP/1.1\r\nHost: analyzer\r\nAuthorization: Bearer " + webhookSecret + "\r\nContent-Length: 100\r\n\r\n{",
		"POST /webhook HTTP/1.1\r\nHost: analyzer\r\nX-Grafana-Alerting-Signature: 00\r\nContent-Length: 100\r\n\r\n{",
	} {
		for range 20 {
			conn, err := net.Dial("tcp", strings.TrimPrefix(a.url, "http://"))
			require.NoError(t, err)
			defer conn.Close()
			must(io.WriteString(conn, opening))
			slow = append(slow, conn)
		}
	}
	a.post(sample("single-1.json"))
	for _, conn := range slow {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(testserver.Patience)))
		_, err := io.ReadAll(conn)
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	}
}

func TestInputsAtAndPastEachLimitFitUnderACapOnMemory(t *testing.T) {
	if racing {
		t.Skip("the race detector's own memory would not fit")
	}
	in := startInbox(t)
	a := serve(t, in.env())
	a.limit("--data=" + strconv.Itoa(512<<20))
	repeat := func(entry string, n int) []byte {
		return webhook([]byte("[" + strings.Repeat(entry+",", n-1) + entry + "]"))
	}
	largest, fingerprints := alerts(0, 42_000, 500)
	require.InDelta(t, source.MaxBody, len(largest), 2<<20)
	var labels strings.Builder
	for n := range 50 {
		fmt.Fprintf(&labels, `"l%d":"v",`, n)
	}

	var senders sync.WaitGroup
	for name, c := range map[string]struct {
		body []byte
		want int
	}{
		"the largest body":  {largest, http.StatusAccepted},
		"one byte too many": {append(bytes.Repeat([]byte(" "), source.MaxBody-1), "{}"...), http.StatusRequestEntityTooLarge},
		"the most alerts":   {repeat(`{"labels":{"alertname":"Tiny"}}`, source.MaxAlerts), http.StatusAccepted},
		"an alert too many": {repeat(`{"labels":{"alertname":"Tiny"}}`, source.MaxAlerts+1), http.StatusRequestEntityTooLarge},
		"too many labels":   {repeat(`{"labels":{`+labels.String()+`"alertname":"Wide"}}`, source.MaxFields/50), http.StatusRequestEntityTooLarge},
		"a huge field":      {repeat(`{"labels":{"alertname":"Long"},"annotations":{"summary":"`+strings.Repeat("я", 15<<20)+`"}}`, 1), http.StatusAccepted},
		"endless nesting":   {webhook(bytes.Repeat([]byte("["), 30<<20)), http.StatusBadRequest},
	} {
		senders.Go(func() { assert.Equal(t, c.want, a.try(c.body), name) })
	}
	senders.Wait()
	in.awaitAll(fingerprints)
	in.await("", "Long")
	t.Logf("peak resident memory: %d MB", a.peakMB())
	a.stop()
}
