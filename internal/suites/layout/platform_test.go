package layout

import (
	"go/build"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mayKnowTheSystem is the code below the seam, and that for tests and benchmarks.
var mayKnowTheSystem = []string{
	"ring", "fallback_epoll", "internal/platform/...", "internal/selector/unsupported.go",
	"internal/selector/conformance", "internal/testkit/...", "examples/internal/servetest", "bench/...",
}

var (
	buildTag     = regexp.MustCompile(`(?m)^//go:build .*`)
	raceTag      = regexp.MustCompile(`^//go:build !?race\s*$`)
	systemInCode = regexp.MustCompile(`runtime\.GO(OS|ARCH)\b|"golang\.org/x/sys/\w+"`)
)

// signsOfASystem returns what makes a file differ from one system to another.
func signsOfASystem(t *testing.T, name, source string) (signs []string) {
	nowhere := build.Context{GOOS: "none", GOARCH: "none", OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil // So that only the name counts.
	}}
	everywhere, err := nowhere.MatchFile(path.Split(name))
	require.NoError(t, err)
	if !everywhere {
		signs = append(signs, "the end of its name")
	}
	signs = append(signs, slices.DeleteFunc(buildTag.FindAllString(source, -1), raceTag.MatchString)...)
	return append(signs, systemInCode.FindAllString(source, -1)...)
}

func TestCodeAboveTheSeamIsTheSameOnEverySystem(t *testing.T) {
	root, checked := os.DirFS("../../.."), 0
	for name := range readImports(t) {
		exempt := func(pattern string) bool { return pattern == name || matches(pattern, path.Dir(name)) }
		if strings.HasSuffix(name, "_test.go") || slices.ContainsFunc(mayKnowTheSystem, exempt) {
			continue
		}
		source, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		assert.Empty(t, signsOfASystem(t, name, string(source)), "%s belongs in internal/platform", name)
		checked++
	}
	assert.NotZero(t, checked)
}

func TestEachSignOfASystemIsFound(t *testing.T) {
	for name, source := range map[string]string{
		"a_linux.go":  "",
		"a_arm64.go":  "",
		"tagged.go":   "//go:build unix\n",
		"raced.go":    "//go:build race && !windows\n",
		"branches.go": `if runtime.GOOS == "darwin" {`,
		"imports.go":  `import "golang.org/x/sys/windows"`,
	} {
		assert.Len(t, signsOfASystem(t, name, source), 1, name)
	}
}
