package secret_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// onDisk returns a Value that a file holds, and a function that rewrites the file.
func onDisk(t testing.TB, content string) (v secret.Value, path string, write func(string)) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "secret")
	write = func(s string) { require.NoError(t, os.WriteFile(path, []byte(s), 0o600)) }
	write(content)
	v, err := secret.File(path)
	require.NoError(t, err)
	return v, path, write
}

func TestTheZeroValueAndABlankLiteralAreUnset(t *testing.T) {
	for _, v := range []secret.Value{{}, secret.Literal(" \n")} {
		assert.False(t, v.IsSet())
		assert.Empty(t, v.Get())
	}
	assert.Equal(t, "abc", secret.Literal(" abc\n").Get())
}

func TestAValueCannotBePrintedLoggedOrMarshalled(t *testing.T) {
	v := secret.Literal("opensesame42")
	holder := struct{ Shown, hidden secret.Value }{v, v}
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb+verb+verb, v, &v, holder)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v, "holder", holder)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v, "holder", holder)
	require.NoError(t, json.NewEncoder(&out).Encode(holder))
	assert.NotContains(t, out.String(), "opensesame42")
	assert.Contains(t, out.String(), `{"Shown":"[redacted]"}`)
}

func TestAFileIsRereadOnceASecondAndKeepsItsLastGoodValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, path, write := onDisk(t, "first\r\n")
		write("second")
		assert.Equal(t, "first", v.Get())
		time.Sleep(time.Second)
		assert.Equal(t, "second", v.Get())

		write("\n")
		time.Sleep(time.Second)
		assert.Equal(t, "second", v.Get())
		require.NoError(t, os.Remove(path))
		time.Sleep(time.Second)
		assert.Equal(t, "second", v.Get())

		write("third")
		time.Sleep(time.Second)
		assert.Equal(t, "third", v.Get())
	})
}

func TestAFileThatHoldsNoSecretIsRefusedByName(t *testing.T) {
	_, path, write := onDisk(t, "fine")
	for content, want := range map[string]string{"\r\n": "is empty", strings.Repeat("x", 64<<10+1): "is over 64 KiB"} {
		write(content)
		_, err := secret.File(path)
		assert.ErrorContains(t, err, path+" "+want)
	}
	_, err := secret.File(path + ".missing")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestAValueIsRedactedFromTheMomentItIsReadAndAfterItIsRotated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, _, write := onDisk(t, "rotation-0-value")
		r := secret.NewRedactor(v, secret.Value{})
		for n := 1; n <= 16; n++ {
			write(fmt.Sprintf("rotation-%d-value", n))
			time.Sleep(time.Second)
			var readers sync.WaitGroup
			for range 4 {
				readers.Go(func() { assert.Equal(t, secret.Placeholder, r.Text(v.Get())) })
			}
			readers.Wait()
		}
		assert.Equal(t, "[redacted] [redacted]", r.Text("rotation-0-value rotation-16-value"))
	})
}
