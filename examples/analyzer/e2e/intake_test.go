package e2e_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// BenchmarkIntake gives the same alerts to the analyzer, which has them on disk
// before it answers, and to Alertmanager, which has them in memory. Both start
// empty, and take turns. The analyzer's turn pays for its analyses too, and it
// has finished them before Alertmanager's begins.
func BenchmarkIntake(b *testing.B) {
	for _, c := range []struct {
		name                          string
		size, group, clients, perTurn int
		repeats                       bool
	}{
		{"500 new alerts", 500, 500, 4, 40, false},
		{"500 new alerts in 10 groups", 500, 50, 4, 40, false},
		{"500 new alerts in 500 groups", 500, 1, 4, 8, false},
		{"500 repeats", 500, 500, 4, 80, true},
		{"one alert, 32 clients", 1, 500, 32, 5000, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			a := serve(b, "STORM_MODE_NOTIFY_INTERVAL=60s", "NOTIFY_WEBHOOK_URL="+startBreakable(b, func(http.ResponseWriter, *http.Request) {}).URL)
			ours := contender{url: a.url + "/webhook", clients: c.clients}
			theirs := contender{url: "http://" + startAlertmanager(b, nil) + "/api/v2/alerts", clients: c.clients}
			var lists, bodies [][]byte
			const turns = 6 // The first warms both up.
			for turn := range turns {
				if turn == 0 || !c.repeats {
					lists, bodies = nil, nil
					for n := range c.perTurn {
						list, _ := alertList((turn*c.perTurn+n)*c.size, c.size, c.group)
						lists, bodies = append(lists, list), append(bodies, webhook(list))
					}
				}
				ours.turn(b, bodies, turn > 0)
				a.awaitIdle()
				theirs.turn(b, lists, turn > 0)
				time.Sleep(time.Second) // Alertmanager groups alerts after it has answered.
			}
			rate := func(of contender) float64 { return float64(c.size*c.perTurn) / percentile(of.seconds, 50) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rate(ours), "alerts/s")
			b.ReportMetric(rate(theirs), "alertmanager-alerts/s")
			b.ReportMetric(rate(ours)/rate(theirs), "ratio")
			b.ReportMetric(percentile(ours.milliseconds, 99), "p99-ms")
			b.ReportMetric(percentile(theirs.milliseconds, 99), "alertmanager-p99-ms")
		})
	}
}

type contender struct {
	url          string
	clients      int
	seconds      []float64 // of each turn
	milliseconds []float64 // of each request
}

func (c *contender) turn(b *testing.B, bodies [][]byte, counts bool) {
	took := make([]float64, len(bodies))
	var next atomic.Int64
	var clients sync.WaitGroup
	start := time.Now()
	for range c.clients {
		clients.Go(func() {
			for n := next.Add(1) - 1; n < int64(len(bodies)); n = next.Add(1) - 1 {
				sent := time.Now()
				status, answer := request(http.MethodPost, c.url, webhookSecret, bodies[n])
				took[n] = time.Since(sent).Seconds() * 1000
				assert.Equal(b, 2, status/100, answer)
			}
		})
	}
	clients.Wait()
	if counts {
		c.seconds, c.milliseconds = append(c.seconds, time.Since(start).Seconds()), append(c.milliseconds, took...)
	}
}

// awaitIdle waits until no job is pending, which the service checks twice a second.
func (a *analyzer) awaitIdle() {
	for range 600 {
		if time.Sleep(time.Second); a.metric("analyzer_jobs_pending") == 0 {
			return
		}
	}
	a.t.Fatal("the jobs never finished")
}

// BenchmarkMillionAlerts reports the memory that storing them takes, and the
// share of a core that the service then uses while nothing happens.
func BenchmarkMillionAlerts(b *testing.B) {
	a := serve(b, "STORM_MODE_NOTIFY_INTERVAL=10s", "NOTIFY_WEBHOOK_URL="+startBreakable(b, func(http.ResponseWriter, *http.Request) {}).URL)
	for n := 0; n < 1_000_000; n += 500 {
		body, _ := alerts(n, 500, 50)
		a.post(body)
	}
	a.awaitIdle()
	time.Sleep(30 * time.Second) // for the last digests and the search index
	const quiet = 30 * time.Second
	before := a.metric("process_cpu_seconds_total")
	time.Sleep(quiet)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(a.metric("process_cpu_seconds_total")-before)/quiet.Seconds(), "idle-%core")
	b.ReportMetric(a.metric("process_resident_memory_bytes")/(1<<20), "resident-MB")
	b.ReportMetric(float64(a.peakMB()), "peak-MB")
}
