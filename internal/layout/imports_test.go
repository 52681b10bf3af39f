// Package layout_test holds the repository to its rules on imports, and the docs
// to the code.
package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module   = "github.com/breakwater/breakwater/"
	analyzer = "examples/analyzer/internal/"
)

// sources returns the files that are not tests, by their package's directory.
func sources(t *testing.T) map[string][]*ast.File {
	t.Helper()
	packages := map[string][]*ast.File{}
	for name, text := range files(t, ".go") {
		if !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
			require.NoError(t, err)
			packages[path.Dir(name)] = append(packages[path.Dir(name)], file)
		}
	}
	require.Contains(t, packages, "breaker")
	return packages
}

// imports returns what files import from outside the standard library, with this
// module's packages named by their directory.
func imports(t *testing.T, files []*ast.File) (paths []string) {
	t.Helper()
	for _, file := range files {
		for _, spec := range file.Imports {
			name, err := strconv.Unquote(spec.Path.Value)
			require.NoError(t, err)
			if first, _, _ := strings.Cut(name, "/"); strings.Contains(first, ".") || name == "unsafe" {
				paths = append(paths, strings.TrimPrefix(name, module))
			}
		}
	}
	return paths
}

func under(name string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(name+"/", root+"/") })
}

func forTests(dir string) bool {
	return under(dir, "internal/niltest", "internal/testserver", analyzer+"store/storetest")
}

func TestLibraryPackagesImportOnlyWhatTheirLayerAllows(t *testing.T) {
	core := []string{"breaker", "cooldown", "storm", "aggregator", "degrade", "pipeline"}
	allowed := map[string][]string{
		"pipeline":          {"breaker", "cooldown", "storm", "aggregator"},
		"adapter/health":    {"degrade"},
		"adapter/transport": {"breaker", "degrade/retry", "degrade/bulkhead"},
		"adapter/metrics":   append(core, "github.com/prometheus"),
		"adapter/fleet":     append(core, "github.com/redis/go-redis/v9"),
	}
	for dir, files := range sources(t) {
		if under(dir, "examples", "bench") || forTests(dir) {
			continue
		}
		for _, name := range imports(t, files) {
			assert.True(t, under(name, append(allowed[dir], "internal")...) && !forTests(name), "%s imports %s", dir, name)
		}
	}
}

func TestNoPackageHasAnInit(t *testing.T) {
	for dir, files := range sources(t) {
		for _, file := range files {
			for _, decl := range file.Decls {
				fn, ok := decl.(*ast.FuncDecl)
				assert.False(t, ok && fn.Recv == nil && fn.Name.Name == "init", "%s has an init", dir)
			}
		}
	}
}

func TestAnalyzerUsesThePublicAPIAndNoStageImportsOneUpstream(t *testing.T) {
	// A package may import those in later layers. The last holds what they all share.
	layers := [][]string{
		{"demo"}, {"service"}, {"config", "web", "dashboard"}, {"source"}, {"triage"},
		{"store", "evidence", "rules", "llm", "notify", "simulator"},
	}
	shared := []string{"alert", "incident", "notice", "dependency", "secret"}
	layerOf := func(name string) (string, int) {
		stage, _, _ := strings.Cut(strings.TrimPrefix(name, analyzer), "/")
		if slices.Contains(shared, stage) {
			return "shared", len(layers)
		}
		layer := slices.IndexFunc(layers, func(stages []string) bool { return slices.Contains(stages, stage) })
		require.NotEqual(t, -1, layer, "%s is in no layer", name)
		return stage, layer
	}
	for dir, files := range sources(t) {
		if !under(dir, "examples") || forTests(dir) {
			continue
		}
		for _, name := range imports(t, files) {
			assert.False(t, under(name, "internal", "unsafe"), "%s imports %s", dir, name)
			if strings.HasPrefix(dir, analyzer) && strings.HasPrefix(name, analyzer) {
				from, above := layerOf(dir)
				to, below := layerOf(name)
				assert.True(t, from == to || above < below, "%s imports %s", dir, name)
			}
		}
	}
}
