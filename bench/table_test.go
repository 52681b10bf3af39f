package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheTableHoldsTheBestOfEachRoundAgainstItsTarget(t *testing.T) {
	var found results
	assert.False(t, found.read("PASS\n"))
	assert.True(t, found.read(`cpu: Some CPU
BenchmarkStormRecord/serial/breakwater-2  100  9 ns/op  0 B/op  0 allocs/op
BenchmarkStormRecord/serial/ratecounter-2  100  15 ns/op
BenchmarkStormRecord/parallel/breakwater-2  100  10 ns/op
BenchmarkStormRecord/parallel/ratecounter-2  100  39.999 ns/op
BenchmarkOther/10/serial/breakwater+metrics  100  1000 ns/op  2 allocs/op
BenchmarkOther/10/serial/bare  100  500 ns/op
BenchmarkOther/10/serial/slow-peer  100  9000 ns/op
BenchmarkOther/10/serial/quick-peer  100  2000 ns/op
BenchmarkAlone/serial/breakwater-2  100  20 ns/op
BenchmarkAlone/serial/bare-2  100  10 ns/op
BenchmarkBreakerDo/serial/breakwater-2  100  1 ns/op
BenchmarkCooldownGrowth/serial/breakwater-2  1  300 ns/op  90 B/key  2.5 worst-ms
`))
	found.read("BenchmarkStormRecord/serial/breakwater-2  100  5 ns/op  0 B/op  0 allocs/op")

	assert.Equal(t, "Some CPU", found.cpu)
	assert.Equal(t, []string{
		"| StormRecord | serial | 5 | 0 | ratecounter 15 | 3.00x | ratecounter 1.4x | yes |  |",
		"| StormRecord | parallel | 10 | 0 | ratecounter 40 | 3.99x | ratecounter 4x | **no**: ratecounter |  |",
		"| Other/10+metrics | serial | 1000 | 2 | quick-peer 2000, slow-peer 9000, bare 500 | 2.00x, 9.00x | quick-peer 2x | yes |  |",
		"| Alone | serial | 20 | 0 | bare 10 |  |  |  |  |",
		"| BreakerDo | serial | 1 | 0 |  |  | go-resiliency 1.2x | **no**: go-resiliency |  |",
		"| CooldownGrowth | serial | 300 | 0 |  |  | B/key ≤ 100, worst-ms ≤ 2 | **no**: worst-ms | 90 B/key, 2.5 worst-ms |",
	}, strings.Split(strings.TrimSpace(table(found.rows)), "\n")[2:])
}

func TestAParallelTimeIsTheMedianOfItsRounds(t *testing.T) {
	var found results
	for _, ns := range []string{"5", "21", "20"} {
		found.read("BenchmarkAlone/parallel/breakwater-2  100  " + ns + " ns/op")
	}
	assert.Contains(t, table(found.rows), "| Alone | parallel | 20 |")
}
