package e2e_test

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store/storetest"
	"github.com/breakwater/breakwater/internal/testserver"
)

func unpack(t *testing.T, name string) string {
	t.Helper()
	file := must(os.Open(filepath.Join("testdata", name)))
	defer file.Close()
	return string(must(io.ReadAll(must(gzip.NewReader(file)))))
}

// testdata/README.md says what the databases hold.
func TestVersion1DatabaseOpensWholeAndItsWorkIsFinished(t *testing.T) {
	for name, restore := range map[string]func(*testing.T) string{
		"sqlite": func(t *testing.T) string {
			return "DATA_DIR=" + filepath.Dir(writeFile(t, "analyzer.db", unpack(t, "v1-sqlite.db.gz")))
		},
		"postgres": func(t *testing.T) string {
			url, dump := storetest.StartPostgres(t).URL, writeFile(t, "dump.sql", unpack(t, "v1-postgres.sql.gz"))
			output, err := exec.Command(testserver.Find(t, "psql"), "-X", "-v", "ON_ERROR_STOP=1", "-f", dump, url).CombinedOutput()
			require.NoError(t, err, "%s", output)
			return "DATABASE_URL=" + url
		},
	} {
		t.Run(name, func(t *testing.T) {
			in, m := startInbox(t), startModel(t)
			a := serve(t, in.env(), m.anthropic(), "RETENTION=0", restore(t))

			assert.Contains(t, a.admin(http.MethodGet, "/incidents?q=checkout-7d9f8b6c5d-00000"), "KubePodCrashLooping")
			for _, want := range []string{"9b4c64b5aece25a1", "Simulated model", "delivered", "Sent at once"} {
				assert.Contains(t, a.admin(http.MethodGet, "/api/incidents/1"), want)
			}
			assert.Equal(t, 1.0, a.metric("analyzer_outbox_dead"))

			for _, waiting := range []string{"Filesystem", "checkout-7d9f8b6c5d-0000001", "TooManyGoroutines"} {
				in.await("", waiting)
			}
			assert.Equal(t, 1, m.Stats().Analyses)
			assert.NotContains(t, a.Output(), "without its ticket")

			var receipt struct{ New, Repeats int }
			_, body := request(http.MethodPost, a.url+"/webhook", webhookSecret, sample("nonamespace-1.json"))
			require.NoError(t, json.Unmarshal([]byte(body), &receipt))
			assert.Equal(t, struct{ New, Repeats int }{0, 1}, receipt)
		})
	}
}
