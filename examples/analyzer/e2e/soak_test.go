package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var soakFor = flag.Duration("soak", 0, "run TestSoak for this long, at 100,000 alerts a minute")

// usage is what the process holds at one moment.
type usage struct{ megabytes, goroutines float64 }

// The 20 kills fall in the first six tenths, so that one process lives long enough
// to show whether its memory and goroutines level off.
func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("make soak runs this")
	}
	const size, group, kills = 100, 20, 20
	total := int(soakFor.Minutes() * 100_000)
	in, first, second := startInbox(t), startModel(t), startModel(t)
	prometheus := startBreakable(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "vector", "result": []}}`)
	})
	a := serve(t, in.env(), first.anthropic(), second.openAI(), "OPENAI_MODEL=local", "PROMETHEUS_URL="+prometheus.URL,
		"DAILY_TOKEN_BUDGET=2000000000", "STORM_MODE_NOTIFY_INTERVAL=5s", "LLM_PROBE_INTERVAL=1s", "PROBE_INTERVAL=1s")
	start, url := time.Now(), a.url
	at := func(share float64) { time.Sleep(time.Until(start.Add(time.Duration(share * float64(*soakFor))))) }

	var background sync.WaitGroup
	var accepted []string
	background.Go(func() {
		for n := 0; n < total; n += size {
			at(float64(n) / float64(total))
			body, fingerprints := alerts(n, size, group)
			for range 600 { // As Alertmanager does, it tries again.
				if status, _ := request(http.MethodPost, url+"/webhook", webhookSecret, body); status == http.StatusAccepted {
					accepted = append(accepted, fingerprints...)
					break
				}
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
	for _, d := range []struct{ fail, mend func() }{
		{func() { first.Fail(529) }, first.Heal},
		{func() { second.Fail(429) }, second.Heal},
		{func() { prometheus.fail(503) }, prometheus.mend},
		{func() { in.fail(502) }, in.mend},
	} {
		background.Go(func() {
			for time.Since(start) < *soakFor {
				time.Sleep(rand.N(*soakFor / 20))
				d.fail()
				time.Sleep(rand.N(*soakFor / 60))
				d.mend()
			}
		})
	}

	peak := 0
	for n := range kills {
		at(0.6 * (float64(n) + rand.Float64()) / kills)
		peak = max(peak, a.peakMB())
		a.Kill()
		a.start()
	}
	var samples []usage
	for n := range 60 {
		at(0.7 + 0.3*float64(n)/60)
		samples = append(samples, usage{a.metric("process_resident_memory_bytes") / (1 << 20), a.metric("go_goroutines")})
	}
	background.Wait()
	require.Len(t, accepted, total)
	in.awaitAll(accepted)

	early, late := median(samples[:30]), median(samples[30:])
	t.Logf("%d alerts accepted and all named in %s, with %d kills: %d notifications, %d analyses by models, peak %d MB; early %+.0f, late %+.0f",
		total, time.Since(start).Round(time.Second), kills, len(in.find("", "")), first.Stats().Analyses+second.Stats().Analyses, max(peak, a.peakMB()), early, late)
	assert.Less(t, late.megabytes, 1.25*early.megabytes)
	assert.Less(t, late.goroutines, early.goroutines+20)
	assert.Zero(t, a.metric("analyzer_outbox_dead"))
	a.stop()
}

func median(samples []usage) usage {
	var megabytes, goroutines []float64
	for _, s := range samples {
		megabytes, goroutines = append(megabytes, s.megabytes), append(goroutines, s.goroutines)
	}
	return usage{percentile(megabytes, 50), percentile(goroutines, 50)}
}

func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*p/100]
}
