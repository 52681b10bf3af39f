package storm_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/storm"
)

// model keeps every event's expiry, and judges the storm after every change.
type model struct {
	storm.Stats
	calmAt         int
	window, bucket time.Duration
	now            time.Duration // since New
	expiries       []time.Duration
}

func (m *model) judge() {
	m.Count = len(m.expiries) + m.Remote
	if !m.Active && m.Count > m.Threshold {
		m.Active = true
		m.Storms++
	} else if m.Count <= m.calmAt {
		m.Active = false
	}
}

func (m *model) add(n int, at time.Duration) {
	intoBucket := (at%m.bucket + m.bucket) % m.bucket
	if expiry := at - intoBucket + m.window; expiry > m.now {
		for range n {
			m.expiries = append(m.expiries, expiry)
			m.judge()
		}
	}
}

func (m *model) moveTo(now time.Duration) {
	m.now = now
	m.expiries = slices.DeleteFunc(m.expiries, func(expiry time.Duration) bool { return expiry <= now })
	m.judge()
}

func TestDetectorAgreesWithAListOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, checkAgainstModel) })
}

func checkAgainstModel(t *rapid.T) {
	cfg := storm.Config{
		Threshold: rapid.IntRange(1, 20).Draw(t, "Threshold"),
		Window:    rapid.SampledFrom([]time.Duration{3 * time.Second, time.Minute}).Draw(t, "Window"),
		Buckets:   rapid.SampledFrom([]int{0, 1, 4}).Draw(t, "Buckets"),
	}
	cfg.CalmAt = rapid.IntRange(0, cfg.Threshold).Draw(t, "CalmAt")
	d := newDetector(t, cfg)
	want := model{
		Stats:  storm.Stats{Threshold: cfg.Threshold},
		calmAt: cmp.Or(cfg.CalmAt, cfg.Threshold*8/10),
		window: cfg.Window,
		bucket: cfg.Window / time.Duration(cmp.Or(cfg.Buckets, 60)),
	}
	counts := rapid.IntRange(0, 8)
	spans := rapid.SampledFrom([]time.Duration{
		0, 1, 100 * time.Millisecond, want.bucket - 1, want.bucket, cfg.Window / 3, cfg.Window / 2, cfg.Window - 1, cfg.Window,
	})

	// What happened before a restart, oldest first.
	for age := 2 * cfg.Window; age >= 0 && rapid.IntRange(0, 9).Draw(t, "history") > 0; age -= spans.Draw(t, "gap") {
		n := counts.Draw(t, "restored")
		d.Restore(n, age)
		want.moveTo(-age)
		want.add(n, -age)
	}
	want.moveTo(0)
	require.Equal(t, want.Stats, d.Stats())

	t.Repeat(map[string]func(*rapid.T){
		"record": func(t *rapid.T) {
			n := counts.Draw(t, "n")
			record(d, n)
			want.add(n, want.now)
			want.Total += uint64(n)
		},
		"wait": func(t *rapid.T) {
			span := spans.Draw(t, "span")
			time.Sleep(span)
			want.moveTo(want.now + span)
		},
		"restore late": func(t *rapid.T) {
			n, age := counts.Draw(t, "n"), spans.Draw(t, "age")
			require.Equal(t, want.Active, d.Active())
			d.Restore(n, age)
			want.add(n, want.now-age)
		},
		"set remote": func(t *rapid.T) {
			want.Remote = counts.Draw(t, "n")
			d.SetRemote(want.Remote)
			want.judge()
		},
		// Asking is a step like any other, since it must make no difference.
		"ask": func(t *rapid.T) { require.Equal(t, want.Stats, d.Stats()) },
	})
	require.Equal(t, want.Stats, d.Stats())
}
