package breaker_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/breaker"
)

type policy func(*rapid.T, *breaker.Config)

// Eighths are exact in binary, so the model's arithmetic is beyond doubt.
func drawRate(t *rapid.T) float64 { return float64(rapid.IntRange(1, 8).Draw(t, "eighths")) / 8 }

func inARow(t *rapid.T, cfg *breaker.Config) {
	cfg.Threshold = rapid.IntRange(1, 5).Draw(t, "Threshold")
}

func failing(t *rapid.T, cfg *breaker.Config) { cfg.FailureRate = drawRate(t) }

func slow(t *rapid.T, cfg *breaker.Config) { cfg.SlowRate, cfg.SlowCall = drawRate(t), time.Second }

func overCalls(t *rapid.T, cfg *breaker.Config) {
	cfg.WindowCalls = rapid.IntRange(1, 12).Draw(t, "WindowCalls")
	cfg.MinCalls = rapid.IntRange(1, cfg.WindowCalls).Draw(t, "MinCalls")
}

func overTime(t *rapid.T, cfg *breaker.Config) {
	cfg.Window, cfg.MinCalls = 10*time.Second, rapid.IntRange(1, 8).Draw(t, "MinCalls")
}

var policies = map[string][]policy{
	"consecutive":            {inARow},
	"failure rate of calls":  {failing, overCalls},
	"failure rate over time": {failing, overTime},
	"slow rate of calls":     {slow, overCalls},
	"slow rate over time":    {slow, overTime},
	"all of calls":           {inARow, failing, slow, overCalls},
	"all over time":          {inARow, failing, slow, overTime},
}

func drawConfig(t *rapid.T, name string) breaker.Config {
	cfg := breaker.Config{
		OpenFor:          3 * time.Second,
		MaxOpenFor:       rapid.SampledFrom([]time.Duration{3 * time.Second, 10 * time.Second}).Draw(t, "MaxOpenFor"),
		MaxRetryAfter:    8 * time.Second,
		MaxProbe:         rapid.SampledFrom([]time.Duration{2 * time.Second, 5 * time.Second}).Draw(t, "MaxProbe"),
		Probes:           rapid.IntRange(1, 3).Draw(t, "Probes"),
		SuccessThreshold: rapid.IntRange(1, 3).Draw(t, "SuccessThreshold"),
		Shadow:           rapid.IntRange(0, 7).Draw(t, "Shadow") == 7,
	}
	for _, set := range policies[name] {
		set(t, &cfg)
	}
	return cfg
}

// An ending is a call's error with what it should mean.
type ending struct {
	err     error
	outcome breaker.Outcome
	asked   time.Duration
}

var endings = rapid.SampledFrom([]ending{
	{nil, breaker.Success, 0},
	{errDown, breaker.Failure, 0},
	{nil, breaker.Success, 0},
	{context.DeadlineExceeded, breaker.Failure, 0},
	{permanentError{}, breaker.Ignored, 0},
	{laterError(5 * time.Second), breaker.Failure, 5 * time.Second},
	{laterError(time.Hour), breaker.Failure, time.Hour},
})

var pauses = rapid.SampledFrom([]time.Duration{
	time.Second, 3 * time.Second, time.Second - 1, 1, 500 * time.Millisecond, 2 * time.Second, 9 * time.Second, time.Minute,
})

func TestEachPolicyAgreesWithThePlainModel(t *testing.T) {
	for name := range policies {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) { runAgainstModel(t, name) })
		}))
	}
}

func runAgainstModel(t *rapid.T, name string) {
	began, cfg := time.Now(), drawConfig(t, name)
	m := newModel(cfg)
	var changes []modelChange
	cfg.OnChange = func(c breaker.Transition) { changes = append(changes, modelChange{c.From, c.To, c.At.Sub(began)}) }
	b, err := breaker.New(cfg)
	require.NoError(t, err)

	var permits []*breaker.Permit
	acquire := func(t *rapid.T) {
		admitted, probe := m.acquire(len(permits))
		permit, err := b.Acquire()
		permits = append(permits, permit)
		require.Equal(t, admitted, err == nil, "admitted")
		require.Equal(t, probe, permit.IsProbe(), "probe")
		if !admitted && m.state == breaker.Open && !m.forced {
			require.Equal(t, m.until-m.now, retryAfter(t, err))
		}
	}
	done := func(id int, end ending) {
		permits[id].Done(end.err)
		m.settle(id, end.outcome, end.asked)
	}
	calls := func(t *rapid.T) {
		end := endings.Draw(t, "ending")
		for range rapid.IntRange(1, 14).Draw(t, "calls") {
			acquire(t)
			done(len(permits)-1, end)
			require.Equal(t, m.state, b.State())
		}
	}
	sleep := func(t *rapid.T) {
		time.Sleep(pauses.Draw(t, "pause"))
		synctest.Wait()
		m.advanceTo(time.Since(began))
	}
	// Stats collects what the shortcuts hold, so it runs only now and then.
	compare := func(t *rapid.T) {
		stats := b.Stats()
		stats.Since = time.Time{}
		require.Equal(t, m.stats(), stats)
		require.Equal(t, m.changes, changes)
	}

	t.Repeat(map[string]func(*rapid.T){
		"acquire": acquire,
		"calls":   calls,
		"sleep":   sleep,
		"stats":   compare,
		"call": func(t *rapid.T) {
			acquire(t)
			done(len(permits)-1, endings.Draw(t, "ending"))
		},
		"do": func(t *rapid.T) {
			id, end := len(permits), endings.Draw(t, "ending")
			permits = append(permits, nil)
			admitted, _ := m.acquire(id)
			ran, _ := breaker.Do(context.Background(), b, func(context.Context) (bool, error) {
				if rapid.Bool().Draw(t, "takes time") {
					sleep(t)
				}
				return true, end.err
			})
			require.Equal(t, admitted, ran)
			m.settle(id, end.outcome, end.asked)
		},
		"settle": func(t *rapid.T) {
			if len(permits) == 0 {
				t.Skip("no permit yet")
			}
			ids := append(slices.Sorted(maps.Keys(m.permits)), len(permits)-1) // The last may be settled already.
			id := rapid.SampledFrom(ids).Draw(t, "permit")
			if rapid.IntRange(0, 4).Draw(t, "ignore") < 4 {
				done(id, endings.Draw(t, "ending"))
				return
			}
			permits[id].Ignore()
			m.settle(id, breaker.Ignored, 0)
		},
		"operate": func(t *rapid.T) { operate(t, b, m, name) },
		"": func(t *rapid.T) {
			require.Equal(t, m.wouldRefuse() && !m.cfg.Shadow, b.Check() != nil, "Check")
			require.Equal(t, m.state, b.State())
		},
	})
	compare(t)
}

func operate(t *rapid.T, b *breaker.Breaker, m *model, name string) {
	switch action := rapid.SampledFrom([]string{"retune", "reset", "count", "switch", "open", "close"}).Draw(t, "action"); action {
	case "retune", "switch":
		if action == "switch" {
			name = rapid.SampledFrom(slices.Sorted(maps.Keys(policies))).Draw(t, "policy")
		}
		cfg := drawConfig(t, name)
		require.NoError(t, b.Reconfigure(cfg))
		m.reconfigure(cfg)
	case "reset":
		b.Reset()
		m.enter(breaker.Closed, m.now)
	case "count":
		b.CountSuccesses()
		m.counting = true
	case "open":
		b.ForceOpen()
		m.force(breaker.Open)
	case "close":
		b.ForceClosed()
		m.force(breaker.Closed)
	}
}
