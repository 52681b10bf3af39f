package e2e_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/internal/testserver"
)

// startAlertmanager returns the address of a real Alertmanager that delivers to
// a, or to nobody if a is nil.
func startAlertmanager(t testing.TB, a *analyzer) string {
	t.Helper()
	config := "route: {receiver: r, group_by: [alertname, namespace], group_wait: 1s, group_interval: 1s}\nreceivers:\n- name: r\n"
	if a != nil {
		config += fmt.Sprintf("  webhook_configs: [{url: '%s/webhook', http_config: {authorization: {credentials: %s}}}]\n", a.url, webhookSecret)
	} else {
		config = strings.ReplaceAll(config, "1s", "1h")
	}
	addr := testserver.FreeAddr(t)
	testserver.Start(t, exec.Command(testserver.Find(t, "prometheus-alertmanager", "alertmanager"),
		"--config.file", writeFile(t, "alertmanager.yml", config), "--storage.path", t.TempDir(),
		"--web.listen-address", addr, "--cluster.listen-address="))
	testserver.AwaitHTTP(t, "http://"+addr+"/-/ready")
	return addr
}

func TestRealAlertmanagerReachesRealNtfy(t *testing.T) {
	ntfy := testserver.FreeAddr(t)
	testserver.Start(t, exec.Command(testserver.Find(t, "ntfy"), "serve", "--config", writeFile(t, "server.yml", "{}"),
		"--listen-http", ntfy, "--visitor-request-limit-exempt-hosts", "127.0.0.1"))
	testserver.AwaitHTTP(t, "http://"+ntfy+"/v1/health")
	alertmanager := startAlertmanager(t, serve(t, "NTFY_PUBLISH_URL=http://"+ntfy, "NTFY_PUBLISH_TOPIC=oncall"))

	var topic string
	send := func(endsAt, expect string) {
		status, body := request(http.MethodPost, "http://"+alertmanager+"/api/v2/alerts", "", []byte(`[{
			"labels": {"alertname": "DiskFilling", "severity": "page", "instance": "db-1:9100"}, `+endsAt+`
			"annotations": {"summary": "Диск <почти> полон", "runbook_url": "https://runbooks.example.com/disk"}}]`))
		require.Equal(t, http.StatusOK, status, body)
		testserver.Await(t, expect, func() bool {
			_, topic = request(http.MethodGet, "http://"+ntfy+"/oncall/json?poll=1", "", nil)
			return strings.Contains(topic, expect)
		})
	}
	send("", "DiskFilling")
	for _, want := range []string{"db-1:9100", "Диск", "https://runbooks.example.com/disk", "rules", `"priority":5`} {
		assert.Contains(t, topic, want)
	}
	send(`"endsAt": "`+time.Now().UTC().Format(time.RFC3339Nano)+`",`, "Resolved")
}

// The value is in no label and no annotation, so only a query can have found it.
func TestRealPrometheusFiresAndIsQueriedForTheEvidence(t *testing.T) {
	target := startBreakable(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, "orders_waiting{queue=\"checkout\"} 4217\nconsumers_running 7391\n")
	})
	prometheus := testserver.FreeAddr(t)
	in, m := startInbox(t), startModel(t)
	m.Query("consumers_running")
	byRules := serve(t, in.env(), "PROMETHEUS_URL=http://"+prometheus)
	byModel := serve(t, in.env(), "PROMETHEUS_URL=http://"+prometheus, m.anthropic())

	rules := writeFile(t, "rules.yml", "groups: [{name: g, rules: [{alert: OrdersWaiting, expr: orders_waiting > 100}]}]")
	config := writeFile(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q, %q]}]}]}
scrape_configs: [{job_name: shop, static_configs: [{targets: [%q]}]}]
`, rules, startAlertmanager(t, byRules), startAlertmanager(t, byModel), strings.TrimPrefix(target.URL, "http://")))
	testserver.Start(t, exec.Command(testserver.Find(t, "prometheus"), "--config.file", config,
		"--storage.tsdb.path", t.TempDir(), "--web.listen-address", prometheus, "--web.external-url", "http://"+prometheus))

	testserver.Await(t, "both analyses", func() bool { return len(in.find("analysis", "OrdersWaiting")) == 2 })
	for _, got := range in.find("analysis", "OrdersWaiting") {
		want := map[string]string{"rules": "4217", "anthropic": "7391"}[got.Alerts[0].Analyst]
		require.NotEmpty(t, want)
		assert.Contains(t, strings.ReplaceAll(got.Body, ",", ""), want)
	}
}
