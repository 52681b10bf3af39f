package notify

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
	"github.com/breakwater/breakwater/internal/testserver"
)

const pings = "@everyone <!channel> <@U1> [bank](https://evil.example) *a*_b_"

// awkward returns notifications that strain a channel's limits, and what each must still say.
func awkward() map[string]notice.Notification {
	var storm []incident.Report
	for _, name := range numbered(5000) {
		storm = append(storm, report(name, alert.Warning, pings))
	}
	all := map[string]notice.Notification{"5000 alerts": notice.Digest(incident.StormDigest, storm, "https://a.example")}
	for _, unit := range []string{"a", "满", "🔥", "<", "&", `"`, "*"} {
		r := report(strings.Repeat(unit, 300), alert.Critical, "it"+unit+" "+strings.Repeat(unit, 9000))
		r.Scope, r.Alerts[0].Subject = r.Name, r.Name
		r.Analysis.Evidence = []string{r.Analysis.Cause, r.Analysis.Cause}
		r.Analysis.NextStep = "step" + string(rune('A'+len(all))) + r.Analysis.Cause
		all["Next step: "+r.Analysis.NextStep[:5]] = notice.Analysis(r)
	}
	return all
}

func sendWith(t *testing.T, cfg Config, n notice.Notification) error {
	t.Helper()
	notifier, err := New(cfg)
	require.NoError(t, err)
	defer notifier.Close()
	results := notifier.Send(t.Context(), n)
	require.Len(t, results, 1)
	return results[0].Err
}

// receive sends n to a local server, and decodes the request into message.
func receive[T any](t *testing.T, configure func(url secret.Value) Config, n notice.Notification) (target string, message T) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST application/json "+n.ID, r.Method+" "+r.Header.Get("Content-Type")+" "+r.Header.Get("Idempotency-Key"))
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&message))
		target = r.RequestURI
	}))
	err := sendWith(t, configure(secret.Literal(server.URL+"/hook?thread_id=7")), n)
	server.Close()
	require.NoError(t, err)
	return target, message
}

func length(text string) int { return len(utf16.Encode([]rune(text))) }

func TestDiscordGetsTextThatFitsAndPingsNobody(t *testing.T) {
	type message struct {
		Embeds   []struct{ Title, Description string }
		Mentions json.RawMessage `json:"allowed_mentions"`
	}
	discord := func(url secret.Value) Config { return Config{DiscordURL: url} }
	for essential, n := range awkward() {
		target, m := receive[message](t, discord, n)
		assert.Equal(t, "/hook?thread_id=7&wait=true", target)
		assert.JSONEq(t, `{"parse":[]}`, string(m.Mentions))
		assert.LessOrEqual(t, length(m.Embeds[0].Title), 256)
		assert.LessOrEqual(t, length(m.Embeds[0].Description), 4096)
		assert.Contains(t, m.Embeds[0].Description, essential)
	}
	_, m := receive[message](t, discord, notice.Analysis(report("a", alert.Info, pings+" https://run.example/a_b")))
	assert.Contains(t, m.Embeds[0].Description, `\@everyone \<!channel\> \<\@U1\> [bank]\(https://evil.example) \*a\*\_b\_ https://run.example/a_b`)
}

func TestSlackGetsTextThatFitsAndPingsNobody(t *testing.T) {
	type message struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	slack := func(url secret.Value) Config { return Config{SlackURL: url} }
	for essential, n := range awkward() {
		_, m := receive[message](t, slack, n)
		title, body := m.Blocks[0].Text, m.Blocks[1].Text
		assert.Equal(t, "plain_text plain_text", title.Type+" "+body.Type)
		assert.LessOrEqual(t, length(title.Text), 150)
		assert.LessOrEqual(t, length(body.Text), 3000)
		assert.Contains(t, body.Text, essential)
		assert.NotContains(t, m.Text+title.Text+body.Text, "<")
		assert.Equal(t, "<"+n.Link+"|Details>", m.Blocks[2].Text.Text)
	}
	for runbook, link := range map[string]string{
		"https://r.example/?a&b":         " · <https://r.example/?a&amp;b|Runbook>",
		"https://r.example/><!channel><": " · <https://r.example/&gt;&lt;!channel&gt;&lt;|Runbook>",
		"!channel":                       "",
	} {
		r := report("a", alert.Info, "")
		r.Analysis.Runbook = runbook
		_, m := receive[message](t, slack, notice.Analysis(r))
		assert.Equal(t, "<"+r.Link+"|Details>"+link, m.Blocks[2].Text.Text)
	}
}

func TestTheWebhookGetsEveryAlert(t *testing.T) {
	webhook := func(url secret.Value) Config { return Config{WebhookURL: url} }
	n := awkward()["5000 alerts"]
	_, m := receive[map[string]any](t, webhook, n)
	assert.Subset(t, m, map[string]any{"version": 1.0, "id": n.ID, "kind": "digest", "title": n.Title, "body": n.Body(), "severity": "warning"})
	require.Len(t, m["alerts"], 5000)
	assert.Subset(t, m["alerts"].([]any)[7], map[string]any{"fingerprint": "fp-n7", "name": "n7", "analyst": "rules"})

	_, m = receive[map[string]any](t, webhook, notice.Test())
	assert.Equal(t, []any{}, m["alerts"])
}

func TestRealNtfyTakesEveryMessageWhole(t *testing.T) {
	addr := testserver.FreeAddr(t)
	testserver.Start(t, exec.Command(testserver.Find(t, "ntfy"), "serve", "--listen-http", addr))
	testserver.AwaitHTTP(t, "http://"+addr+"/v1/health")
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for essential, n := range awkward() {
		topic := secret.Literal("http://" + addr + "/" + n.ID + "/")
		require.NoError(t, sendWith(t, Config{NtfyURL: topic}, n), essential)
		var got ntfyMessage
		testserver.Await(t, "the message", func() bool {
			response, err := client.Get(topic.Get() + "json?poll=1")
			require.NoError(t, err)
			defer response.Body.Close()
			return json.NewDecoder(response.Body).Decode(&got) == nil
		})
		assert.Equal(t, ntfyPayload(n.ID, n), got)
		assert.Contains(t, got.Message, essential)
		assert.Greater(t, len(encode(got.Message)), 3900, "the room is used")
	}
}

func TestStandardOutputIsUsedOnlyWithNoOtherChannel(t *testing.T) {
	var out strings.Builder
	n := notice.Test()
	require.NoError(t, sendWith(t, Config{Stdout: &out}, n))
	assert.Equal(t, "=== "+n.Title+"\n"+n.Body()+"\n\n", out.String())

	notifier, err := New(Config{SlackURL: at("slack"), WebhookURL: at("webhook")})
	require.NoError(t, err)
	assert.Equal(t, []string{"slack", "webhook"}, notifier.Channels())
	d := notifier.Dependencies()
	assert.Equal(t, "channel:slack", d[0].Name)
	assert.NotSame(t, d[0].Bulkhead, d[1].Bulkhead)
}

func TestNoErrorHoldsAURLOrATokenAndNoRedirectIsFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/moved") {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			return
		}
		assert.NotEqual(t, "/elsewhere", r.URL.Path)
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, "Cannot POST "+r.RequestURI+" with\x00\n"+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}))
	defer server.Close()
	for base, says := range map[string]string{
		server.URL:                         "HTTP 500 Internal Server Error: Cannot POST [redacted]",
		server.URL + "/moved":              "redirects are not followed",
		"http://" + testserver.FreeAddr(t): "connection refused",
	} {
		url := secret.Literal(base + "/hush?k=hush2")
		for _, cfg := range []Config{{DiscordURL: url}, {NtfyURL: url, NtfyTopic: "t", NtfyToken: secret.Literal("tk_hush3")}} {
			err := sendWith(t, cfg, notice.Test())
			require.ErrorContains(t, err, says)
			assert.NotContains(t, err.Error(), "hush")
		}
	}
}

func TestABadSettingIsNamedAndNotQuoted(t *testing.T) {
	for variable, cfg := range map[string]Config{
		"SLACK_WEBHOOK_URL":   {SlackURL: secret.Literal("slack/hush")},
		"DISCORD_WEBHOOK_URL": {DiscordURL: secret.Literal("https://discord:hush/")},
		"NTFY_PUBLISH_URL":    {NtfyTopic: "hush"},
		"NTFY_PUBLISH_TOPIC":  {NtfyURL: at("hush")},
	} {
		_, err := New(cfg)
		require.ErrorContains(t, err, variable)
		assert.NotContains(t, err.Error(), "hush")
	}
}
