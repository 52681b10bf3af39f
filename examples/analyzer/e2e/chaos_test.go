package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
	"github.com/breakwater/breakwater/internal/testserver"
)

// A fault is one row of the self-healing table.
type fault struct {
	subsystem string
	level     string
	begin     func()
	// fallback returns once the service has been seen to carry on without it.
	fallback func(*load)
	end      func()
}

// endure breaks a dependency under load, and mends it with no traffic. It sees the
// fallback, the level, one notice of it, recovery by probe, and no alert lost.
func endure(t *testing.T, a *analyzer, in *inbox, f fault) {
	t.Helper()
	sender := startLoad(t, a)
	sender.awaitMore(3, http.StatusAccepted)
	f.begin()
	a.awaitLevel(f.subsystem, f.level)
	f.fallback(sender)
	news := f.subsystem + " is " + strings.ToLower(f.level)
	in.await("health", news)

	accepted := sender.finish()
	probes := a.health(f.subsystem).Probes.Success
	f.end()
	a.awaitLevel(f.subsystem, "HEALTHY")
	assert.Greater(t, a.health(f.subsystem).Probes.Success, probes)
	in.await("health", f.subsystem+" is healthy again")
	in.awaitAll(accepted)
	assert.Len(t, in.find("health", news), 1)
}

// more returns a fallback that waits for an analyst to write something new.
func (in *inbox) more(analyst string) func(*load) {
	return func(*load) {
		before := in.count(analyst)
		testserver.Await(in.t, "an analysis by "+analyst, func() bool { return in.count(analyst) > before })
	}
}

func TestFailingProviderGivesWayToTheNext(t *testing.T) {
	for name, begin := range map[string]func(*model){
		"429":  func(m *model) { m.Fail(http.StatusTooManyRequests) },
		"529":  func(m *model) { m.Fail(529) },
		"hang": func(m *model) { m.Hang() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in, first, second := startInbox(t), startModel(t), startModel(t)
			a := serve(t, in.env(), first.anthropic(), second.openAI(), "OPENAI_MODEL=local", "LLM_TIMEOUT=3s", "LLM_PROBE_INTERVAL=1s")
			endure(t, a, in, fault{"llm:anthropic", "DEGRADED", func() { begin(first) }, in.more("openai"), first.Heal})
			a.awaitLevel("llm", "HEALTHY")
		})
	}
}

func TestOutageOfEveryProviderFallsToTheRulesAndIsReplayed(t *testing.T) {
	t.Parallel()
	in, m := startInbox(t), startModel(t)
	a := serve(t, in.env(), m.anthropic(), "LLM_PROBE_INTERVAL=1s")
	endure(t, a, in, fault{"llm:anthropic", "DEGRADED", func() { m.Fail(500) }, func(l *load) {
		in.more("rules")(l)
		assert.NotZero(t, a.metric("breakwater_breaker_state"))
	}, m.Heal})
	testserver.Await(t, "every job to be replayed", func() bool { return in.count("rules") == 0 })
	assert.Zero(t, a.metric("breakwater_breaker_state"))
}

func TestRefusedKeyParksTheProviderUntilItsFileIsChanged(t *testing.T) {
	t.Parallel()
	in, m := startInbox(t), startModel(t)
	key := writeFile(t, "key", "the-old-key")
	a := serve(t, in.env(), m.anthropic(), "ANTHROPIC_API_KEY=", "ANTHROPIC_API_KEY_FILE="+key)
	endure(t, a, in, fault{"llm:anthropic", "DOWN", func() { m.RequireKey("the-new-key") }, in.more("rules"), func() {
		require.NoError(t, os.WriteFile(key, []byte("the-new-key\n"), 0o600))
	}})
}

func TestPromptThatCannotBeFetchedGivesWayToTheLastGoodOne(t *testing.T) {
	t.Parallel()
	in, m := startInbox(t), startModel(t)
	prompt := startBreakable(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Our own prompt.") })
	prompt.fail(http.StatusBadGateway)
	a := serve(t, in.env(), m.anthropic(), "PROMPT_URL="+prompt.URL, "LLM_PROBE_INTERVAL=1s")
	endure(t, a, in, fault{"prompt", "DEGRADED", func() {}, in.more("anthropic"), prompt.mend})
	require.NotContains(t, m.prompts(), "Our own prompt.")
	a.post(sample("nonamespace-1.json"))
	testserver.Await(t, "the fetched prompt to be used", func() bool { return strings.Contains(m.prompts(), "Our own prompt.") })
}

func TestAnalysisGoesOnWithoutAnEvidenceSourceAndSaysSo(t *testing.T) {
	for _, name := range []string{"Prometheus", "Kubernetes"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := startBreakable(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, `{"status": "success", "data": {"resultType": "vector", "result": []}}`)
			})
			setting := "PROMETHEUS_URL=" + source.URL
			if name == "Kubernetes" {
				source = startBreakable(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{}`) })
				setting = "KUBECONFIG=" + writeFile(t, "kubeconfig", `{"current-context": "c",
					"contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": {"server": "`+source.URL+`"}}]}`)
			}
			in := startInbox(t)
			a := serve(t, in.env(), setting, "STORM_MODE_THRESHOLD=0", "PROBE_INTERVAL=1s")
			endure(t, a, in, fault{strings.ToLower(name), "DEGRADED", func() { source.fail(503) }, func(*load) {
				in.await("", map[string]string{"Prometheus": "Prometheus did not give", "Kubernetes": "Kubernetes could not be read"}[name])
			}, source.mend})
		})
	}
}

func TestChannelThatIsDownWaitsMergesItsBacklogAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	in := startInbox(t)
	var mu sync.Mutex
	var posts []string
	discord := startBreakable(t, func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		posts = append(posts, string(must(io.ReadAll(r.Body))))
	})
	a := serve(t, in.env(), "DISCORD_WEBHOOK_URL="+discord.URL, "STORM_MODE_THRESHOLD=0", "PROBE_INTERVAL=2s")
	const backlog = `analyzer_outbox_pending{channel="discord"}`
	endure(t, a, in, fault{"channel:discord", "DEGRADED", func() { discord.fail(502) }, func(l *load) {
		in.more("rules")(l)
		testserver.Await(t, "a backlog", func() bool { return a.metric(backlog) > 30 })
	}, discord.mend})

	testserver.Await(t, "the backlog to go", func() bool { return a.metric(backlog) == 0 })
	assert.Zero(t, a.metric("analyzer_outbox_dead"))
	assert.Greater(t, a.metric(`analyzer_notifications_merged_total{channel="discord"}`), 20.0)
	mu.Lock()
	defer mu.Unlock()
	assert.Less(t, len(posts), in.count("rules")/5, "fewer messages than incidents")
}

func TestJobOfADeadWorkerRunsAgain(t *testing.T) {
	t.Parallel()
	in, m := startInbox(t), startModel(t)
	a := serve(t, in.env(), m.anthropic())
	sender := startLoad(t, a)
	m.Hang()
	sender.awaitMore(10, http.StatusAccepted)
	testserver.Await(t, "a worker to hang", func() bool { return m.Stats().Hanging > 0 })
	a.Kill()
	m.Heal()
	a.start()

	in.await("health", "workers")
	a.awaitLevel("workers", "HEALTHY")
	assert.Positive(t, a.health("workers").Probes.Success)
	in.awaitAll(sender.finish())
	assert.Zero(t, in.count("rules"))
	assert.Len(t, in.find("health", "workers is degraded"), 1)
}

func TestRedisThatIsDownGivesWayToLocalState(t *testing.T) {
	t.Parallel()
	in, redis := startInbox(t), testserver.StartRedis(t)
	a := serve(t, in.env(), "REDIS_URL="+redis.URL())
	endure(t, a, in, fault{"redis", "DEGRADED", redis.Kill, in.more("rules"), redis.Restart})
}

func TestDatabaseThatIsDownGivesA503AndIsStillReported(t *testing.T) {
	t.Parallel()
	in, postgres := startInbox(t), storetest.StartPostgres(t)
	a := serve(t, in.env(), "DATABASE_URL="+postgres.URL)
	endure(t, a, in, fault{"database", "DEGRADED", postgres.Stop, func(l *load) { a.awaitRefusing(l) }, postgres.Start})
	a.post(sample("single-1.json"))
}

// awaitRefusing checks the answers of a service whose database takes no writes.
func (a *analyzer) awaitRefusing(l *load) {
	a.t.Helper()
	l.awaitMore(3, http.StatusServiceUnavailable)
	for path, want := range map[string]int{"/health": http.StatusOK, "/ready": http.StatusServiceUnavailable} {
		status, _ := request(http.MethodGet, a.url+path, "", nil)
		assert.Equal(a.t, want, status, path)
	}
}
