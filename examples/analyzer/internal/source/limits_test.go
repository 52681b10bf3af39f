package source_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
)

func labels(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, `"l%d":1,`, i)
	}
	return b.String()
}

func TestAnOversizedFieldIsCutAtACharacter(t *testing.T) {
	long := strings.Repeat("满", 20_000)
	a := one(t, fmt.Sprintf(`"labels":{"alertname":%[1]q,%[1]q:"v"},"annotations":{"description":%[1]q}`, long))
	assert.Equal(t, strings.Repeat("满", 84)+"…", a.Name)
	assert.Equal(t, map[string]string{"alertname": strings.Repeat("满", 340) + "…", a.Name: "v"}, a.Labels)
	assert.Equal(t, strings.Repeat("满", 5460)+"…", a.Annotations["description"])
}

func TestACutLeavesNoHalfOfACredential(t *testing.T) {
	words := strings.Repeat("word ", 202)
	assert.Equal(t, strings.TrimSpace(words)+"…", one(t, `"labels":{"note":"`+words+`ghp_0123456789abcdefghij"}`).Labels["note"])
}

func TestLabelsThatTheAnalyzerReadsSurviveTheCap(t *testing.T) {
	a := one(t, `"labels":{`+labels(500)+`"alertname":"Late","Severity":"critical"}`)
	assert.Len(t, a.Labels, 66)
	assert.Equal(t, "Late", a.Name)
	assert.EqualValues(t, "critical", a.Severity)
}

func TestAlertsThatDifferOnlyPastACutStayApart(t *testing.T) {
	long := strings.Repeat("x", 2000)
	for _, fields := range []string{`"labels":{"a":"` + long + `%d"}`, `"labels":{` + labels(100) + `"z":%d}`, `"fingerprint":"` + long + `%d"`} {
		assert.NotEqual(t, one(t, fmt.Sprintf(fields, 1)).Fingerprint, one(t, fmt.Sprintf(fields, 2)).Fingerprint)
	}
}

func TestTheLimitOnAlertsIsExact(t *testing.T) {
	list := func(n int) []byte {
		return []byte("[" + strings.Repeat(`{"fingerprint":1},`, n-1) + `{"fingerprint":1}]`)
	}
	batch, err := source.Webhook(list(source.MaxAlerts))
	require.NoError(t, err)
	assert.Len(t, batch.Alerts, source.MaxAlerts)
	_, err = source.Webhook(list(source.MaxAlerts + 1))
	assert.ErrorIs(t, err, source.ErrTooLarge)
}

func TestAHostileBodyCostsBoundedMemory(t *testing.T) {
	const size = 32 << 20
	for name, c := range map[string]struct {
		head, unit, tail string
		cause            string
	}{
		"tiny alerts":    {`{"alerts":[`, `{},`, `{}]}`, "more than 50000 alerts"},
		"tiny labels":    {`{"alerts":[`, `{"labels":{` + labels(63) + `"z":1}},`, `{}]}`, "more than 1000000 labels"},
		"nested lists":   {`{"x":`, `[`, ``, "exceeded max depth"},
		"nested objects": {`{"alerts":[{"labels":`, `{"a":`, ``, "exceeded max depth"},
		"unknown values": {`{"x":[`, `0,`, `0]}`, `a list named "alerts"`},
	} {
		body := []byte(c.head + strings.Repeat(c.unit, size/len(c.unit)) + c.tail)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := source.Webhook(body)
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, c.cause, name)
		assert.Less(t, len(err.Error()), 200, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*size), name)
	}
}

func fuzz(f *testing.F, parse func([]byte) (source.Batch, error), seeds ...string) {
	for _, name := range seeds {
		f.Add(sample(f, name))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		batch, err := parse(body)
		if err != nil {
			require.Empty(t, batch.Alerts)
			return
		}
		require.True(t, json.Valid([]byte(strings.TrimSpace(strings.TrimPrefix(string(body), "\ufeff")))))
		for _, a := range batch.Alerts {
			require.NotEmpty(t, a.Fingerprint)
			require.NotEmpty(t, a.Name)
			require.GreaterOrEqual(t, a.Omitted, 0)
			_, err := json.Marshal(a)
			require.NoError(t, err)
			text := fmt.Sprint(a)
			require.True(t, utf8.ValidString(text))
			require.NotContains(t, text, "\x00")
		}
	})
}

func FuzzWebhook(f *testing.F) { fuzz(f, source.Webhook, "from-prometheus-1", "grafana-firing") }

func FuzzCheckmk(f *testing.F) { fuzz(f, source.Checkmk, "checkmk-problem", "checkmk-host-down") }
