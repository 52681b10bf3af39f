package dashboard_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/degrade"
	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
	"github.com/breakwater/breakwater/internal/testserver"
)

// tab is a page in a real Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu      sync.Mutex
	console []string
}

func openTab(t *testing.T) *tab {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testserver.Find(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(testserver.Patience))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		stop()
		listening.Wait()
	})
	b := &tab{t: t, ctx: ctx}
	require.NoError(t, chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.console = append(b.console, message.Text)
			b.mu.Unlock()
		}
	})
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testserver.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func eval[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	require.NoError(b.t, err)
	return value
}

// see waits until the page has loaded, and an element that selector matches shows text.
func (b *tab) see(selector, text string) {
	b.t.Helper()
	script := fmt.Sprintf(`document.readyState === "complete" &&
		[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.innerText.includes(%q))`, selector, text)
	testserver.Await(b.t, text+" in "+selector, func() bool {
		shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script)) // It fails during a navigation.
		return shown
	})
}

// press uses the keyboard alone.
func (b *tab) press(selector string) {
	b.t.Helper()
	eval[bool](b, fmt.Sprintf(`document.querySelector(%q).focus(), true`, selector))
	b.do(chromedp.KeyEvent(kb.Enter))
}

// assertCleanConsole ends with a violation of its own. That shows that the policy
// is in force, that violations are heard, and that none is still on its way.
func (b *tab) assertCleanConsole() {
	b.t.Helper()
	eval[bool](b, `new Image().src = "data:,last", true`)
	var before []string
	testserver.Await(b.t, "a violation to be reported", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		at := slices.IndexFunc(b.console, func(m string) bool { return strings.Contains(m, "data:,last") })
		before = slices.Clone(b.console[:max(at, 0)])
		return at >= 0
	})
	assert.Empty(b.t, slices.DeleteFunc(before, func(m string) bool { return strings.HasPrefix(m, "Failed to load resource") }))
}

// behindProxy serves f under a prefix and Basic authentication, as a deployment
// might. It answers 502 while down is set.
func behindProxy(t *testing.T, f *fixture, down *atomic.Bool) (server *httptest.Server, root string) {
	server = httptest.NewServer(http.StripPrefix("/analyzer", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "token":
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case down.Load():
			w.WriteHeader(http.StatusBadGateway)
		default:
			f.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(server.Close)
	return server, strings.Replace(server.URL, "//", "//admin:token@", 1) + "/analyzer/"
}

func TestInChromium(t *testing.T) {
	const markup = `<script>document.title="ran"</script><img src=x onerror="document.title='ran'">`
	f := newFixture(t, store.Config{Dir: t.TempDir()})
	f.Tracker.Report("llm", degrade.Healthy, "")
	f.Tracker.Report("prometheus", degrade.Healthy, "")
	i := f.fire(0, markup, alert.Critical, markup, "javascript:alert(1)", strings.Repeat("wide", 100))
	f.tell(0, i, incident.Analysis{Analyst: incident.Anthropic, Cause: markup, NextStep: markup, Runbook: "javascript:alert(1)"},
		incident.Evidence{Gaps: []string{markup}}, markup)
	f.deliver("slack", markup)
	var down atomic.Bool
	server, root := behindProxy(t, f, &down)
	b := openTab(t)
	const llm, prometheus = `[data-subsystem="llm"] `, `[data-subsystem="prometheus"] `

	t.Log("a level changes live")
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(root))
	b.see(llm, "Healthy")
	f.Tracker.Report("llm", degrade.Degraded, markup)
	b.see(llm+".state", "Degraded")
	b.see(llm+".health-reason", markup)
	b.see(llm, "Next probe in")
	b.see(".tiles", "1 degraded")

	t.Log("a subsystem is paused and resumed, and focus stays in its row")
	b.press(prometheus + `[value="pause"]`)
	b.see(prometheus+".state", "Paused")
	assert.True(t, f.Tracker.Health("prometheus").Paused)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see(prometheus+".state", "Healthy")
	assert.False(t, f.Tracker.Health("prometheus").Paused)

	t.Log("changes during a lost connection are replayed, each once")
	b.see(".health-history li:nth-child(3)", "llm")
	eval[bool](b, `document.querySelector(".health-history li:last-child").id = "kept"; true`)
	down.Store(true)
	server.CloseClientConnections()
	b.see(".health-link", "Reconnecting")
	f.Tracker.Report("llm", degrade.Down, "missed 1")
	f.Tracker.Report("llm", degrade.Healthy, "missed 2")
	b.see("#stale", "not answering")
	down.Store(false)
	b.see(".health-history", "missed 2")
	b.see(llm+".state", "Healthy")
	b.see(llm+".health-trail", "then down for")
	history := eval[[]string](b, `[...document.querySelectorAll(".health-history li")].map((li) => li.id || li.lastChild.textContent)`)
	require.Len(t, history, 5)
	assert.Equal(t, []string{"missed 2", "missed 1"}, history[:2])
	assert.Equal(t, "kept", history[4], "a snapshot would have replaced it")

	t.Log("the text of alerts and models is text on every page, and fits a phone")
	b.do(chromedp.EmulateViewport(360, 740))
	asText := func(selectors ...string) {
		t.Helper()
		eval[bool](b, `document.querySelectorAll("details").forEach((d) => d.open = true), true`)
		for _, selector := range selectors {
			b.see(selector, markup)
		}
		assert.Zero(t, eval[int](b, `document.querySelectorAll('main script, main img, [href^="javascript"]').length`))
		assert.NotEqual(t, "ran", eval[string](b, `document.title`))
		assert.LessOrEqual(t, eval[int](b, `document.documentElement.scrollWidth`), 360)
	}
	asText(".incidents h3", ".gist", ".health-history")
	// chromedp types a key even if the page has cancelled it.
	b.do(chromedp.KeyEvent("/"), chromedp.KeyEvent(kb.Backspace+"<SCRIPT>"+kb.Enter))
	b.see("h1", "“<SCRIPT>”")
	asText(".incidents h3")
	b.press(".incidents a")
	b.see(".cause", markup)
	asText("h1", ".step", "pre", ".timeline", ".error", ".subject", "dd")

	t.Log("a dead letter is sent again")
	b.press(`nav [href$="dead-letters"]`)
	b.see("h1", "Dead letters")
	asText(".gist", ".error")
	b.press(".deliveries button")
	b.see(".notice", "1 message is back in the outbox")

	t.Log("the library's own page works by itself")
	b.do(chromedp.Navigate(root + "api/health/"))
	b.see("h2", "Healthy")
	f.Tracker.Report("llm", degrade.Down, "")
	b.see("h2", "Down: 1 of 2")
	b.assertCleanConsole()
}
