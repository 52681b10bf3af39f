package layout_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// files returns the text of each file of the repository whose name ends in suffix.
func files(t *testing.T, suffix string) map[string]string {
	t.Helper()
	if !exists("examples") {
		t.Skip("this is the module's zip, not a checkout")
	}
	repo, found := os.DirFS("../.."), map[string]string{}
	require.NoError(t, fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(name, suffix) {
			return err
		}
		text, err := fs.ReadFile(repo, name)
		found[name] = string(text)
		return err
	}))
	return found
}

func exists(name string) bool {
	_, err := os.Stat(path.Join("../..", name))
	return err == nil
}

func TestReadmeShowsTheCompiledExample(t *testing.T) {
	code := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(files(t, ".md")["README.md"])
	require.NotNil(t, code)
	example := files(t, "readme_test.go")["internal/layout/readme_test.go"]
	assert.Contains(t, strings.ReplaceAll(example, "\n\t", "\n"), code[1])
}

func TestEveryLinkLeadsToAFile(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]+)[)#]`)
	for page, text := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, ""), -1) {
			assert.True(t, exists(path.Join(path.Dir(page), match[1])), "%s links to %s", page, match[1])
		}
	}
}

func TestEveryTestThatReliabilityNamesExists(t *testing.T) {
	defined := map[string]bool{}
	for _, text := range files(t, "_test.go") {
		for _, match := range regexp.MustCompile(`(?m)^func (\w+)\(`).FindAllStringSubmatch(text, -1) {
			defined[match[1]] = true
		}
	}
	named := regexp.MustCompile(`\b(Test|Fuzz)[A-Z0-9]\w+`).FindAllString(files(t, ".md")["docs/reliability.md"], -1)
	require.NotEmpty(t, named)
	for _, name := range named {
		assert.True(t, defined[name], name)
	}
}
