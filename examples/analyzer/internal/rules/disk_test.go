package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/rules"
)

// watching is an alert that fires when the measure is high, with an hour of its values by minute.
func watching(name, measured string, value func(minute float64) float64) incident.Case {
	series := incident.Series{Subject: "db-1", Value: incident.Number(value(60))}
	for minute := range 61 {
		series.Points = append(series.Points, incident.Point{At: now.Add(time.Duration(minute-60) * time.Minute), Value: value(float64(minute))})
	}
	c := one(name, labels{"instance": "db-1"}, "")
	c.Evidence.Query = &incident.Query{Measured: measured, Above: true, Series: []incident.Series{series}}
	return c
}

func used(value func(minute float64) float64) incident.Case {
	return watching("DiskAlert", "disk_used_percent", value)
}

func TestTimeToFullFollowsTheCurrentRunOfFilling(t *testing.T) {
	expect(t, map[string]incident.Case{
		"is filling up (space: 96% used), and will be full in about 40 minutes at the rate of the last 60 minutes.": used(
			func(m float64) float64 { return 90 + m/10 }),
		"full in about 10 minutes at the rate of the last 10 minutes": used(func(m float64) float64 { return 80 + max(m-50, 0) }),
		"full in about 80 minutes at the rate of the last 20 minutes": used(func(m float64) float64 {
			if m < 40 {
				return 85 + m/4
			}
			return 86 + m/10 // after a clean-up
		}),
		"(95% used), but has hardly filled in the last 15 minutes": used(func(m float64) float64 { return min(80+m, 95) }),
		"(91% used), but has hardly filled":                        used(func(m float64) float64 { return 97 - m/10 }),
		"is full: it has run out of space (100% used).":            used(func(m float64) float64 { return 40 + m }),
		"CAUSE The disk of db-1 is running out of space.":          watching("DiskAlert", "disk_used_gb", func(m float64) float64 { return 30 + m }),
	})
}

func TestASteadyFillIsExtendedExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hours, level := rapid.IntRange(2, 47).Draw(t, "hours"), rapid.Float64Range(70, 99).Draw(t, "level")
		c := used(func(m float64) float64 { return level + (m-60)/60*(100-level)/float64(hours) })
		assert.Contains(t, rules.Analyze(c, now).Cause, "full in about "+incident.Number(float64(hours))+" hours")
	})
}

func TestValuesAreQuotedWithTheirCourse(t *testing.T) {
	expect(t, map[string]incident.Case{
		"Prometheus: load is 7 for db-1, unchanged for 60 minutes.": watching("Load", "load", func(float64) float64 { return 7 }),
		"is 40 for db-1, down from 100 in 60 minutes.":              watching("Load", "load", func(m float64) float64 { return 100 - m }),
		"between 0 and 30 over 60 minutes.":                         watching("Load", "load", func(m float64) float64 { return min(m, 60-m) }),
		"CAUSE The probe of db-1 fails.":                            watching("Site", `probe_success{job="a"}`, func(float64) float64 { return 0 }),
		"CAUSE The certificate of db-1 expired 2 hours ago.":        watching("Cert", "x509_cert_not_after - time()", func(float64) float64 { return -7200 }),
	})
}
