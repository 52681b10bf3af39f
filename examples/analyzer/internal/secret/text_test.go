package secret_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// filler makes up the body of a key, so that no line here looks like a real one.
var filler = strings.Repeat("aB3dE6", 7)

// dirty has each credential between « and ».
var dirty = []string{
	"Authorization: Bearer «abc.def-123»",
	"authorization: basic «dXNlcjpwYXNz»",
	"Authorization: «0123456789abcdef»",
	`{"Authorization":["Token «abcdef»"],"Accept":["*/*"]}`,
	"map[Authorization:[Bearer «abc123def»] Accept:[*/*]]",
	"curl -H 'X-Api-Key: «abcdef»' localhost",
	"Cookie: «sid=abc; theme=dark»",
	"sent Bearer «a1b2c3d4e5».",
	"sent Basic «dXNlcjpwYXNzd29yZA==» twice",
	"dial postgres://app:«hunter2»@db:5432/shop failed",
	"redis://:«p@ss/w0rd»@cache:6379/0",
	"https://app:«pw»@registry.example.com/shop@sha256:0123",
	"amqp://app:«pa/ss#1»@mq/",
	"https://«0123456789abcdef0123456789abcdef»@errors.example.com/1",
	"host=db user=app password=«hunter2» sslmode=disable",
	"Server=db;Password=«a;b!c»;Database=shop",
	"GET /v1?api_key=«abc»&page=2",
	"GET /v1?token=«abcdef»&page=2",
	"GET /blob?sv=1&sig=«Ab3%2Bxyz»&se=2",
	"DB_PASS=«letmein»",
	"COOKIE_SECRET=«letmein»",
	"AWS_SECRET_ACCESS_KEY = «abc/DEF+ghi»",
	"PassWord: «letmein»",
	"password: '«two words»'",
	`{"password": "«a \"b\" c»", "user": "app"}`,
	`{"clientSecret":"«tls-cert»"}`,
	`{"secret":"«hunter2»"}`,
	`msg="{\"password\":\"«hunter2»\",\"user\":\"app\"}"`,
	`"password" => "«hunter2»"`,
	`password="«never closed»`,
	"{User:app Password:«hunter2»}",
	"mysql --password «hunter2» --host db",
	"login --token=«abcdef» now",
	"пароль password=«секрет» конец",
	"key «sk-ant-api03-" + filler + "» refused",
	"«sk-proj-" + filler + "»",
	`line\n«ghp_` + filler + "»",
	"«glpat-" + filler + "», «xoxb-12-" + filler + "»",
	"id «AKIA" + strings.Repeat("A1", 8) + "»",
	"«eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln». Next",
	"POST https://hooks.slack.com/«services/T0/B0/" + filler + "» failed",
	"https://discord.com/api/webhooks/«123/" + filler + "»?wait=true",
	"a «-----BEGIN RSA PRIVATE KEY-----\n" + filler + "\n-----END RSA PRIVATE KEY-----» b",
	"tls_private_key: «-----BEGIN PRIVATE KEY-----\n" + filler + "\n-----END PRIVATE KEY-----» b",
	"KEY_PASSWORD=\"«-----BEGIN PRIVATE KEY-----\n" + filler + "\n-----END PRIVATE KEY-----»\"",
	"cut «-----BEGIN OPENSSH PRIVATE KEY-----\n" + filler + "»",
}

var clean = []string{
	`kube_secret_info{namespace="shop",secret="tls-cert"} == 1`,
	`certmanager_expiry{secret="sh.helm.release.v1.shop.v12"} - time() < 86400`,
	`sum by (token) (rate(requests_total{token=~"a.*",auth="basic",password!=""}[5m])) > 0`,
	"job:auth_token:rate5m > 3",
	`MountVolume.SetUp failed for volume "certs" : secret "tls-cert" not found`,
	"failed to sync secret: shop/default-token-x7k2p",
	"secretName: db-credentials",
	"DB_PASSWORD: <set to the key 'password' in secret 'db'>",
	`password authentication failed for user "app"`,
	"Access denied for user 'app'@'10.0.0.1' (using password: YES)",
	"invalid token: expired",
	"authorization: access denied",
	"missing bearer token, or basic authentication",
	`WWW-Authenticate: Bearer realm="api"`,
	"max_tokens=4096 automountServiceAccountToken: false",
	"password= user=app",
	"password=${DB_PASSWORD} token=***",
	"--- PASS: TestBypass bypass=on PWD=/srv/app",
	"pod sk-payments-gateway-5d9c7b7f6d-x2x9z on disk-0123456789abcdef0123456789",
	"registry.example.com:5000/shop@sha256:0123456789abcdef0123456789abcdef",
	"http://prometheus:9090/graph?owner=team@example.com",
	"http://[::1]:9090/users/a@b and ssh://git@example.com/shop",
	"-----BEGIN CERTIFICATE-----",
	"2027-01-02T15:04:05Z ディスクがいっぱいです: 95%",
}

var marked = regexp.MustCompile(`(?s)«.*?»`)

func unmark(s string) string { return strings.NewReplacer("«", "", "»", "").Replace(s) }

func TestCredentialsGoAndTheTextAroundThemStays(t *testing.T) {
	var r *secret.Redactor
	for _, text := range dirty {
		want := marked.ReplaceAllString(text, secret.Placeholder)
		assert.Equal(t, want, r.Text(unmark(text)))
		assert.Equal(t, want, r.Text(want), "a second pass")
	}
}

func TestOrdinaryTextIsUntouchedAndCostsNoAllocation(t *testing.T) {
	r := ownRedactor(t)
	for _, text := range clean {
		assert.Equal(t, text, r.Text(text))
		assert.Zero(t, testing.AllocsPerRun(20, func() { r.Text(text) }), text)
	}
}

func TestALogIsRedactedAsItsLinesAre(t *testing.T) {
	var r *secret.Redactor
	uncut := dirty[:len(dirty)-1] // A key that is cut takes the rest of the text.
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(uncut), rapid.SampledFrom(clean))).Draw(t, "lines")
		log := strings.Join(lines, "\n")
		require.Equal(t, marked.ReplaceAllString(log, secret.Placeholder), r.Text(unmark(log)))
	})
}

func FuzzText(f *testing.F) {
	for _, text := range append(dirty, clean...) {
		f.Add(unmark(text), uint8(9))
	}
	const own = "Zq9-our-own-Zq9"
	r := secret.NewRedactor(secret.Literal(own))
	f.Fuzz(func(t *testing.T, text string, at uint8) {
		got := r.Text(text)
		require.True(t, got == text || strings.Contains(got, secret.Placeholder), "changed without a mark")
		require.True(t, utf8.ValidString(got) || !utf8.ValidString(text), "cut inside a character")
		i := min(int(at), len(text))
		require.NotContains(t, r.Text(text[:i]+own+text[i:]), own)
	})
}

// Each of these starts a matcher again and again.
var restarts = []string{
	"://a:", "eyJ-", `\neyJ`, "secret:", "secret=a.", "--", "bearer ", "basic/", ".sk-a", "cookie: a b ",
	"cookie=", "cookie: bot [redacted] ", "-----BEGIN ", "secret='a", ":", "password=;",
}

// A quadratic scan of four megabytes would outlast the test binary's timeout.
func TestTextThatKeepsRestartingAMatcherIsScannedToItsEnd(t *testing.T) {
	var r *secret.Redactor
	for _, unit := range restarts {
		got := r.Text(strings.Repeat(megabyte(unit), 4) + "\npassword=hunter2")
		assert.True(t, strings.HasSuffix(got, secret.Placeholder), unit)
	}
}

func megabyte(unit string) string { return strings.Repeat(unit, 1<<20/len(unit)+1)[:1<<20] }

func BenchmarkMegabyte(b *testing.B) {
	const line = `ts=2027-01-02T15:04:05Z level=error msg="upstream request failed" url=http://checkout:8080/basket status=503 took=1.2s` + "\n"
	r := ownRedactor(b)
	run := func(name, unit string) {
		text := megabyte(unit)
		r.Text(text) // The first call lists our own secrets' spellings.
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				r.Text(text)
			}
		})
	}
	run("clean", line)
	run("dirty", line+"dial postgres://app:hunter2@db/shop with token=abc123\n")
	for _, unit := range restarts {
		run("repeated/"+unit, unit)
	}
}
