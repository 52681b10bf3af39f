package serial_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/breakwater/breakwater/internal/serial"
)

func TestOrderSurvivesReentryPanicAndGoexit(t *testing.T) {
	var got []int
	var q *serial.Queue[int]
	q = serial.New(func(n int) {
		if n < 4 {
			q.Push(n + 1)
			q.Drain()
		}
		got = append(got, n)
		switch n {
		case 2:
			panic("callback")
		case 3:
			runtime.Goexit()
		}
	})
	q.Push(1)
	var wg sync.WaitGroup
	wg.Go(q.Drain)
	wg.Wait()
	assert.Equal(t, []int{1, 2, 3, 4}, got)
	assert.EqualValues(t, 2, q.Lost())
}

func TestEventsPastTheLimitAreCounted(t *testing.T) {
	delivered := 0
	q := serial.New(func(int) { delivered++ })
	for n := range serial.Limit + 3 {
		q.Push(n)
	}
	q.Drain()
	assert.Equal(t, serial.Limit, delivered)
	assert.EqualValues(t, 3, q.Lost())
}
