package source_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
)

func sample(t testing.TB, name string) []byte {
	t.Helper()
	body, err := os.ReadFile(filepath.Join("../../testdata", name+".json"))
	require.NoError(t, err)
	return body
}

func parse(t *testing.T, body string) []alert.Alert {
	t.Helper()
	batch, err := source.Any([]byte(body))
	require.NoError(t, err)
	require.Empty(t, batch.Skipped)
	return batch.Alerts
}

// one parses a payload whose only alert has the given fields.
func one(t *testing.T, fields string) alert.Alert {
	t.Helper()
	alerts := parse(t, `{"alerts":[{`+fields+`}]}`)
	require.Len(t, alerts, 1)
	return alerts[0]
}

// plainPayload is the model that the parser is checked against.
type plainPayload struct {
	TruncatedAlerts int
	Alerts          []struct {
		Status, GeneratorURL, Fingerprint string
		Labels, Annotations               map[string]string
		StartsAt                          time.Time
	}
}

func TestCapturedPayloadsReadAsEncodingJSONReadsThem(t *testing.T) {
	for _, name := range strings.Fields(`from-prometheus-1 group50-1 group50-2 group500-2 mixed-1 mixed-2
		nonamespace-1 refire-1 refire-2 refire-3 single-1 single-2`) {
		var plain plainPayload
		require.NoError(t, json.Unmarshal(sample(t, name), &plain))
		var want []alert.Alert
		for _, a := range plain.Alerts {
			if len(a.Annotations) == 0 {
				a.Annotations = nil
			}
			want = append(want, alert.Alert{
				Source: alert.Alertmanager, Fingerprint: a.Fingerprint, Name: a.Labels["alertname"],
				Severity: alert.Severity(a.Labels["severity"]), Resolved: a.Status == "resolved", StartsAt: a.StartsAt,
				Labels: a.Labels, Annotations: a.Annotations, GeneratorURL: a.GeneratorURL, Omitted: plain.TruncatedAlerts,
			})
		}
		require.NotEmpty(t, want)
		assert.Equal(t, want, parse(t, string(sample(t, name))), name)
	}
}

func TestOtherSpellingsGiveTheSameAlert(t *testing.T) {
	clean := string(sample(t, "from-prometheus-1"))
	want := parse(t, clean)
	const start = `"2027-01-02T13:30:43.639Z"`
	for _, change := range [][2]string{
		{`{"receiver"`, "\ufeff \r\n{\"receiver\""},
		{`"alerts"`, `"Alerts"`},
		{`"labels"`, `"LABELS"`},
		{`"startsAt"`, `"starts_at"`},
		{`"generatorURL"`, `"generatorUrl"`},
		{`"alertname"`, `"AlertName"`},
		{`"severity"`, `" Severity "`},
		{`"summary"`, `"Summary"`},
		{`"firing"`, `"FIRING"`},
		{`"firing"`, `null`},
		{`"status":"firing",`, ``},
		{`"self"`, `" self\u0000 "`},
		{`"job":"self"`, `"job":"self","team":null,"zone":""`},
		{`"aa93d206235a4bd5"`, `null`},
		{`,"fingerprint":"aa93d206235a4bd5"`, ``},
		{`"0001-01-01T00:00:00Z"`, `null`},
		{`"version":"4"`, `"version":4,"new":{"field":[1]}`},
		{`"truncatedAlerts":0`, `"truncatedAlerts":null`},
		{start, `"2027-01-02T19:00:43.639+05:30"`},
		{start, `"2027-01-02T08:30:43.639-0500"`},
		{start, `"2027-01-02 14:30:43.639+01"`},
		{start, `"2027-01-02t13:30:43.639z"`},
		{start, `"2027-01-02T13:30:43.639"`},
		{start, `"2027-01-02 14:30:43.639 +0100 CET"`},
		{start, `1798896643.639`},
		{start, `1798896643639`},
		{start, `"1798896643639000000"`},
	} {
		require.Contains(t, clean, change[0])
		assert.Equal(t, want, parse(t, strings.ReplaceAll(clean, change[0], change[1])), change[1])
	}

	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	assert.Equal(t, want, parse(t, wide), "a file saved as UTF-16")
	assert.Equal(t, want, parse(t, clean[strings.Index(clean, "["):strings.Index(clean, "]")+1]), "a bare list")
}

func TestTextOfAnyKindIsKept(t *testing.T) {
	a := one(t, `"labels":{"alertname":"Диск 满 🔥","Zone":"\u00e9","port":8080,"tls":true,"bad":"a`+"\xff"+`\ud800"}`)
	assert.Equal(t, map[string]string{"alertname": "Диск 满 🔥", "Zone": "é", "port": "8080", "tls": "true", "bad": "a\ufffd\ufffd"}, a.Labels)
}

func TestALabelInLowerCaseWinsOverAnotherSpelling(t *testing.T) {
	for _, labels := range []string{`"Severity":"info","severity":"page"`, `"severity":"page","Severity":"info"`} {
		assert.Equal(t, alert.Critical, one(t, `"labels":{`+labels+`}`).Severity)
	}
}

func TestStatus(t *testing.T) {
	for _, c := range []struct {
		group, fields string
		resolved      bool
	}{
		{"firing", `"status":"Resolved"`, true},
		{"resolved", `"status":"firing"`, false},
		{"resolved", `"status":null`, true},
		{"firing", `"endsAt":"2020-01-01T00:00:00Z"`, true},
		{"firing", `"endsAt":"2999-01-01T00:00:00Z"`, false},
		{"firing", `"status":"firing","endsAt":"2020-01-01T00:00:00Z"`, false},
	} {
		alerts := parse(t, fmt.Sprintf(`{"alerts":[{"fingerprint":"f",%s}],"status":%q}`, c.fields, c.group))
		assert.Equal(t, c.resolved, alerts[0].Resolved, c)
	}
}

func TestATimeInDoubtLeavesTheAlertUndated(t *testing.T) {
	for _, start := range []string{`"01/02/2027"`, `"0001-01-01T00:00:00Z"`, `0`, `-5`, `1e99`, `"NaN"`, `{}`, `"9999-12-31T23:59:59-10:00"`} {
		assert.Zero(t, one(t, `"fingerprint":"f","startsAt":`+start).StartsAt, start)
	}
}

func TestAnAlertWithoutANameGetsTheBestThereIs(t *testing.T) {
	assert.Equal(t, "Disk", one(t, `"labels":{"rulename":"Disk"}`).Name)
	assert.Equal(t, "Disk is full", one(t, `"annotations":{"summary":"Disk is full"}`).Name)
	assert.Equal(t, "Unnamed alert", one(t, `"labels":{"pod":"a"}`).Name)
	assert.Equal(t, "Disk", parse(t, `{"alerts":[{"labels":{"pod":"a"}}],"commonLabels":{"alertname":"Disk"}}`)[0].Name)
	assert.NotEqual(t, one(t, `"annotations":{"summary":"a"}`).Fingerprint, one(t, `"annotations":{"summary":"b"}`).Fingerprint)
}

func TestHeartbeatsAreIgnoredByRule(t *testing.T) {
	for name, ignored := range map[string]bool{"Watchdog": true, "infoinhibitor": true, "WatchdogMissing": false} {
		assert.Equal(t, ignored, one(t, `"labels":{"alertname":"`+name+`"}`).Ignored, name)
	}
}

func TestEachAlertKnowsHowManyWereTruncated(t *testing.T) {
	for _, a := range parse(t, `{"alerts":[{"fingerprint":"a"},{"fingerprint":"b"}],"truncatedAlerts":"48"}`) {
		assert.Equal(t, 48, a.Omitted)
	}
}

func TestOneBadAlertDoesNotFailItsBatch(t *testing.T) {
	batch, err := source.Webhook([]byte(`{"alerts":[7,{"labels":[1],"startsAt":false,"fingerprint":"saved"},null,{},{"labels":{"a":"b"}}]}`))
	require.NoError(t, err)
	require.Len(t, batch.Alerts, 2)
	assert.Equal(t, "saved", batch.Alerts[0].Fingerprint)
	require.Len(t, batch.Skipped, 3)
	assert.ErrorContains(t, batch.Skipped[1], "alert 3 is not an object with labels")
}

func TestAnEmptyGroupIsNoError(t *testing.T) {
	assert.Empty(t, parse(t, `{"alerts":[]}`))
	assert.Empty(t, parse(t, `{"alerts":null}`))
}

func TestAnErrorNamesTheCause(t *testing.T) {
	for body, cause := range map[string]string{
		``:                          "the body is empty",
		`alerts=1`:                  "not valid JSON at byte 0",
		`{"alerts":[{"labels":{"a"`: "unexpected EOF",
		`{"alerts":[{"a":1},]}`:     "not valid JSON at byte 18",
		`{"alerts":[]}{"alerts":1}`: "one payload at a time",
		`{"text":"hello"}`:          `a list named "alerts"`,
		`{"alerts":{"labels":{}}}`:  `a list named "alerts"`,
		`"alerts"`:                  `a list named "alerts"`,
		`{"alerts":[1]}`:            "alert 1 is not an object",
		`{"hostname":"db-1"}`:       "/webhook/checkmk",
	} {
		_, err := source.Webhook([]byte(body))
		assert.ErrorContains(t, err, cause, body)
	}
}

func TestAlertsOutliveTheirBody(t *testing.T) {
	body := sample(t, "mixed-2")
	batch, err := source.Webhook(body)
	require.NoError(t, err)
	require.True(t, bytes.Equal(sample(t, "mixed-2"), body))
	clear(body)
	assert.Equal(t, parse(t, string(sample(t, "mixed-2"))), batch.Alerts)
}

func BenchmarkWebhook(b *testing.B) {
	body := sample(b, "group500-2")
	b.Run("source", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := source.Webhook(body); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("encoding-json", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := json.Unmarshal(body, new(plainPayload)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
