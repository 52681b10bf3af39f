package evidence

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

func TestTextIsRedactedWhereverItIsCut(t *testing.T) {
	text := scrubber{secret.NewRedactor()}
	rapid.Check(t, func(t *rapid.T) {
		padding := strings.Repeat(rapid.SampledFrom([]string{"é", "x", "\xff", "\x00"}).Draw(t, "fill"), rapid.IntRange(0, 700).Draw(t, "count"))
		raw := padding + " postgres://shop:hun\x1b[0mter2-correct-horse@db\r\n" + padding
		limit := rapid.IntRange(10, 900).Draw(t, "limit")
		for _, clean := range []string{text.line(raw, limit), text.tail(raw, 2, limit)} {
			assert.NotContains(t, clean, ":h")
			assert.NotContains(t, clean, "horse")
			assert.LessOrEqual(t, len(clean), limit)
			assert.True(t, utf8.ValidString(clean))
			assert.False(t, strings.ContainsAny(clean, "\x00\x1b\r"))
		}
	})
}

func TestALogKeepsItsLastLines(t *testing.T) {
	text := scrubber{secret.NewRedactor()}
	assert.Equal(t, "b\nc", text.tail("a\nb\nc\n", 2, 100))
	key := "-----BEGIN PRIVATE KEY-----\n" + strings.Repeat(strings.Repeat("QUJD", 16)+"\n", 50) + "-----END PRIVATE KEY-----\ndone\n"
	assert.NotContains(t, text.tail(key, 10, maxLog), "QUJD")
}

func TestUnfilterFindsWhatARuleWatches(t *testing.T) {
	for rule, want := range map[string]measure{
		`x > 90`:                            {expr: `x`, above: true},
		`0.1 >= x`:                          {expr: `x`, below: true},
		`10 < x < 20`:                       {expr: `x`, above: true},
		`up{job!="a>b"} == 0`:               {expr: `up{job!="a>b"}`},
		`((a / b) > (14.4 * 0.001))`:        {expr: `a / b`, above: true},
		`(a) / (b) < 1 AND on (x) c == 0`:   {expr: `(a) / (b)`, below: true},
		`a > 1 unless b`:                    {expr: `a`, above: true},
		`a > 9 or a < 1`:                    {expr: `a`},
		`a > 9 or b > 9`:                    {expr: `a > 9 or b > 9`},
		`count(a > 1) > 2`:                  {expr: `count(a > 1)`, above: true},
		`(a < 1) * on (i) group_left (n) b`: {expr: `(a) * on (i) group_left (n) b`, below: true},
		`a > bool 1`:                        {expr: `a > bool 1`},
		`error:or:band > 1`:                 {expr: `error:or:band`, above: true},
		"a # it's > 1\n< 2":                 {expr: `a`, below: true},
		`predict_linear(a{b="]"}[1h], 9)<0`: {expr: `a{b="]"}`, below: true},
		`predict_linear(a[1h], 9) / b < 0`:  {expr: `predict_linear(a[1h], 9) / b`, below: true},
	} {
		assert.Equal(t, want, unfilter(rule), rule)
	}
}

func FuzzUnfilterNeverLengthensARule(f *testing.F) {
	f.Add(`(a{b="c"} > 1 and predict_linear(d[1h], 2) < 0) or e # f`)
	f.Add(`)(" or `)
	f.Fuzz(func(t *testing.T, rule string) { assert.LessOrEqual(t, len(unfilter(rule).expr), len(rule)) })
}

func TestRepresentativesCoverEachStatusTheCommonestFirst(t *testing.T) {
	assert.Equal(t, []string{"b", "a", "d"}, representatives([]row{
		{name: "a", status: "Pending"}, {name: "b", status: "Error", node: "1"},
		{name: "c", status: "Error", node: "1"}, {name: "d", status: "Error", node: "2"},
	}))
}
