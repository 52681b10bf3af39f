package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryAlertIsAnalysedOnceAfterTheOutage(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer file.Close()
	stdout := os.Stdout
	os.Stdout = file
	synctest.Test(t, func(*testing.T) { main() })
	os.Stdout = stdout

	text, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	for line, times := range map[string]int{
		"disk full: duplicate": 1, "service overloaded": 2, "slow queries: breaker": 1,
		"disk full: analysed": 1, "node down: analysed": 1, "slow queries: analysed": 1,
	} {
		assert.Equal(t, times, strings.Count(string(text), line), "%q in:\n%s", line, text)
	}
}
