package e2e_test

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/breakwater/breakwater/internal/testserver"
)

// alertList returns alerts numbered from first, of the size and shape that
// Alertmanager sends, with each run of group of them in one group.
func alertList(first, count, group int) (list []byte, fingerprints []string) {
	out := bytes.NewBufferString("[")
	start := time.Now().UTC().Truncate(time.Second).Format(time.RFC3339)
	for n := first; n < first+count; n++ {
		hash := fnv.New64a()
		fmt.Fprint(hash, n, "spread over the whole range")
		fingerprints = append(fingerprints, fmt.Sprintf("%016x", hash.Sum64()))
		if n > first {
			out.WriteByte(',')
		}
		fmt.Fprintf(out, `{"status":"firing","labels":{"alertname":"KubePodCrashLooping","container":"app","job":"kube-state-metrics",`+
			`"namespace":"team-%[1]d","pod":"checkout-7d9f8b6c5d-%07[2]d","prometheus":"monitoring/k8s","reason":"CrashLoopBackOff","severity":"warning"},`+
			`"annotations":{"description":"Pod team-%[1]d/checkout-7d9f8b6c5d-%07[2]d (app) is in waiting state (reason: \"CrashLoopBackOff\").",`+
			`"runbook_url":"https://runbooks.example.com/kubepodcrashlooping","summary":"Pod is crash looping."},"startsAt":%[3]q,"endsAt":"0001-01-01T00:00:00Z",`+
			`"generatorURL":"http://prometheus.example.com/graph?g0.expr=max_over_time%%28kube_pod_container_status_waiting_reason%%7Breason%%3D%%22CrashLoopBackOff%%22%%7D%%5B5m%%5D%%29+%%3E%%3D+1\u0026g0.tab=1",`+
			`"fingerprint":%[4]q}`, n/group, n, start, fingerprints[n-first])
	}
	return append(out.Bytes(), ']'), fingerprints
}

func webhook(list []byte) []byte {
	return slices.Concat([]byte(`{"version":"4","status":"firing","receiver":"analyzer","alerts":`), list, []byte(`}`))
}

func alerts(first, count, group int) (body []byte, fingerprints []string) {
	list, fingerprints := alertList(first, count, group)
	return webhook(list), fingerprints
}

// load sends new incidents without pause for breath, to each analyzer in turn,
// and remembers which alerts got a 202.
type load struct {
	t    testing.TB
	stop func()

	mu       sync.Mutex
	accepted []string
	answers  map[int]int
}

func startLoad(t testing.TB, analyzers ...*analyzer) *load {
	const size, pause, most = 5, 40 * time.Millisecond, 10_000
	l := &load{t: t, answers: map[int]int{}}
	stop := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for n := range most {
			body, fingerprints := alerts(1_000_000+n*size, size, size)
			status := analyzers[n%len(analyzers)].try(body)
			l.mu.Lock()
			if l.answers[status]++; status == http.StatusAccepted {
				l.accepted = append(l.accepted, fingerprints...)
			}
			l.mu.Unlock()
			select {
			case <-stop:
				return
			case <-time.After(pause):
			}
		}
	})
	l.stop = sync.OnceFunc(func() { close(stop); running.Wait() })
	t.Cleanup(l.stop)
	return l
}

func (l *load) answered(status int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.answers[status]
}

// awaitMore waits until n more requests have got this status.
func (l *load) awaitMore(n, status int) {
	l.t.Helper()
	n += l.answered(status)
	testserver.Await(l.t, fmt.Sprint("more answers of ", status), func() bool { return l.answered(status) >= n })
}

// finish stops the load, and returns the fingerprints that got a 202.
func (l *load) finish() []string {
	l.stop()
	return l.accepted
}
