package source_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/source"
	"github.com/breakwater/breakwater/internal/testserver"
)

const scriptSecret = "s3cret-of-the-test"

// runScript runs the notification script as Checkmk does, and returns its exit code and output.
func runScript(t *testing.T, url, secret string, variables ...string) (int, string) {
	t.Helper()
	testserver.Find(t, "python3")
	cmd := exec.Command("../../deploy/checkmk/breakwater")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	for _, v := range append(variables, "HOSTNAME=db-1", "PARAMETER_1="+url, "PARAMETER_2="+secret) {
		cmd.Env = append(cmd.Env, "NOTIFY_"+v)
	}
	script := testserver.Start(t, cmd)
	code := script.Wait()
	assert.NotContains(t, script.Output(), scriptSecret)
	assert.NotContains(t, script.Output(), "Traceback")
	return code, script.Output()
}

func TestTheScriptPostsWhatCheckmkReads(t *testing.T) {
	received := make(chan alert.Alert, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST /webhook/checkmk Bearer "+scriptSecret, r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		if batch, err := source.Checkmk(body); assert.NoError(t, err) {
			received <- batch.Alerts[0]
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	defer server.Close()
	post := func(url, secret string, variables ...string) alert.Alert {
		code, output := runScript(t, url, secret, variables...)
		require.Zero(t, code, output)
		require.Len(t, received, 1)
		return <-received
	}

	const output = `"Größe" $(reboot) \ 满`
	problem := post(server.URL, scriptSecret, "WHAT=SERVICE", "NOTIFICATIONTYPE=PROBLEM", "SERVICEDESC=Disk", "SERVICESTATE=CRIT",
		"SERVICEOUTPUT="+output, `LONGSERVICEOUTPUT=a\nb`+"\xff", "SERVICEPERFDATA=used=9", "SERVICEPROBLEMID=41", "HOSTSTATE=UP")
	assert.Equal(t, []any{"Disk", alert.Critical, "41", false}, []any{problem.Name, problem.Severity, problem.ProblemID, problem.Resolved})
	assert.Equal(t, map[string]string{"summary": output, "description": "a\nb\ufffd", "perf_data": "used=9"}, problem.Annotations)

	file := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(file, []byte(scriptSecret+"\n"), 0o600))
	recovery := post(server.URL+"/webhook/checkmk/", "file:"+file, "WHAT=SERVICE", "NOTIFICATIONTYPE=RECOVERY", "SERVICEDESC=Disk",
		"SERVICESTATE=OK", "SERVICEPROBLEMID=0", "LASTSERVICEPROBLEMID=41")
	assert.Equal(t, []any{problem.Fingerprint, "41", true}, []any{recovery.Fingerprint, recovery.ProblemID, recovery.Resolved})

	down := post(server.URL+"/webhook", scriptSecret, "WHAT=HOST", "NOTIFICATIONTYPE=PROBLEM", "HOSTSTATE=DOWN", "HOSTOUTPUT=no ping", "HOSTPROBLEMID=7")
	assert.Equal(t, []any{"Host down", "7", "no ping"}, []any{down.Name, down.ProblemID, down.Annotations["summary"]})
}

func TestTheScriptAsksForARetryOnlyWhereOneMayHelp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(strings.Split(r.URL.Path, "/")[1])
		w.Header().Set("Location", "/202/")
		http.Error(w, r.Header.Get("Authorization"), status)
	}))
	defer server.Close()
	for _, c := range []struct {
		url, secret string
		code        int
		says        string
	}{
		{server.URL + "/503", scriptSecret, 1, "503"},
		{server.URL + "/429", scriptSecret, 1, "429"},
		{"http://" + testserver.FreeAddr(t), scriptSecret, 1, "cannot be reached"},
		{server.URL + "/400", scriptSecret, 2, "400"},
		{server.URL + "/401", scriptSecret, 2, "401"},
		{server.URL + "/302", scriptSecret, 2, "302"},
		{"", scriptSecret, 2, "parameter 1"},
		{server.URL + "/202", "", 2, "parameter 2"},
		{server.URL + "/202", scriptSecret + "\nX-Header: 1", 2, "parameter 2"},
		{server.URL + "/202", "file:" + filepath.Join(t.TempDir(), "missing"), 2, "missing"},
	} {
		code, output := runScript(t, c.url, c.secret)
		assert.Equal(t, c.code, code, output)
		assert.Contains(t, output, c.says)
	}
}
