package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/ringloop/ringloop/"

	// Lists of patterns. One that ends in "/..." includes all that is below it.
	public     = " reactor reactor/codec reactor/http1 reactor/netconn reactor/websocket ring fallback_epoll tasks timer "
	kernel     = " golang.org/x/sys/... unsafe "
	everywhere = " internal/race " // It imports nothing, so any package may import it.
)

// layout says what each package may import, besides the standard library without unsafe.
// The first row that matches a package or a file applies. Test files may import anything.
var layout = []struct{ code, mayImport string }{
	// What users import.
	{"reactor/backend.go", "ring fallback_epoll internal/platform/system internal/platform/portable internal/selector"},
	{"reactor/holdfile.go", "internal/platform/disk"},
	{"reactor", "ring fallback_epoll tasks timer internal/endpoint/... internal/executor internal/deadline internal/selector internal/hook"},
	{"reactor/codec", public},
	{"reactor/http1", public},
	{"reactor/netconn/raw.go", public + "internal/executor internal/platform/standin"},
	{"reactor/netconn", public + "internal/endpoint/dial internal/executor internal/hook"},
	{"reactor/websocket", public},
	{"reactor/reactortest", public + "internal/endpoint/dial internal/hook internal/selector/sim internal/selector"},
	{"tasks", "internal/executor"},
	{"timer", "internal/deadline"},

	// Above the seam: no system calls.
	{"internal/endpoint/buffer", ""},
	{"internal/endpoint/tlsio", ""},
	{"internal/endpoint/registry", "internal/selector"},
	{"internal/endpoint/...", "internal/endpoint/... internal/selector internal/executor internal/deadline tasks timer"},
	{"internal/executor", "internal/deadline internal/platform/thread timer"},
	{"internal/deadline", ""},
	{"internal/hook", "internal/selector"},
	{"internal/race", ""},

	// The seam, and below it.
	{"internal/selector", ""},
	{"internal/selector/sim/file.go", "internal/platform/disk"}, // Files are not simulated.
	{"internal/selector/sim/disk.go", "internal/platform/disk internal/selector"},
	{"internal/selector/sim", "internal/selector"},
	{"ring", kernel + "internal/selector internal/platform/system internal/platform/uring"},
	{"fallback_epoll", kernel + "internal/selector internal/platform/system"},
	{"internal/platform/portable", kernel + "internal/selector internal/platform/disk internal/platform/system"},
	{"internal/platform/...", kernel + "internal/selector internal/platform/disk"},

	// Code for tests, which no row above may import.
	{"internal/selector/conformance", kernel + "internal/selector/... internal/platform/system internal/testkit github.com/stretchr/testify/..."},
	{"internal/testkit/...", public + kernel + "internal/... github.com/stretchr/testify/... go.uber.org/goleak"},
	{"internal/suites/...", ""},

	// Programs, which use the library as anybody could.
	{"examples/internal/servetest", public + kernel + "internal/testkit github.com/stretchr/testify/..."},
	{"examples/kv/logfile.go", public + "internal/platform/osfile"},
	{"examples/...", public + "examples/internal/serve"},
	{"docs/...", public},
	{"bench/...", public + kernel + "bench/... github.com/HdrHistogram/hdrhistogram-go"},
}

func matches(pattern, name string) bool {
	tree, isTree := strings.CutSuffix(pattern, "/...")
	return name == tree || isTree && strings.HasPrefix(name, tree+"/")
}

// violations returns what is wrong with a file that has these imports.
func violations(file string, imports []string) (found []string) {
	for _, row := range layout {
		if row.code != file && !matches(row.code, path.Dir(file)) {
			continue
		}
		allowed := strings.Fields(row.mayImport + everywhere)
		for _, full := range imports {
			first, _, _ := strings.Cut(full, "/")
			standard := !strings.Contains(first, ".") && full != "unsafe" && full != "C"
			name := strings.TrimPrefix(full, module)
			if !standard && !slices.ContainsFunc(allowed, func(pattern string) bool { return matches(pattern, name) }) {
				found = append(found, file+" may not import "+name)
			}
		}
		return found
	}
	return []string{path.Dir(file) + " has no row in the layout"}
}

// readImports maps the module's files to their imports, whatever their build tags. A test
// file is listed with none, so that a package of only tests needs a row too.
func readImports(t *testing.T) map[string][]string {
	root, files := os.DirFS("../../.."), make(map[string][]string)
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			if _, err := fs.Stat(root, name+"/go.mod"); err == nil || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
		case strings.HasSuffix(name, "_test.go"):
			files[name] = nil
		case strings.HasSuffix(name, ".go"):
			files[name] = importsOf(t, root, name)
		}
		return nil
	}))
	return files
}

func importsOf(t *testing.T, root fs.FS, name string) (imports []string) {
	source, err := fs.ReadFile(root, name)
	require.NoError(t, err)
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	require.NoError(t, err)
	for _, spec := range file.Imports {
		imported, err := strconv.Unquote(spec.Path.Value)
		require.NoError(t, err)
		imports = append(imports, imported)
	}
	return imports
}

func TestImportsFollowTheLayout(t *testing.T) {
	files, used := readImports(t), make(map[string]bool)
	for file, imports := range files {
		for _, violation := range violations(file, imports) {
			t.Error(violation)
		}
		for _, row := range layout {
			used[row.code] = used[row.code] || row.code == file || matches(row.code, path.Dir(file))
		}
	}
	for _, row := range layout {
		assert.True(t, used[row.code], "the row for %s matches nothing", row.code)
	}
}

func TestLayoutRefusesWhatItIsThereToPrevent(t *testing.T) {
	for file, imported := range map[string]string{
		"internal/endpoint/stream/a.go":   module + "internal/platform/system",
		"internal/endpoint/datagram/a.go": "golang.org/x/sys/unix",
		"internal/endpoint/watch/a.go":    "unsafe",
		"internal/endpoint/dial/a.go":     module + "reactor",
		"internal/executor/a.go":          "golang.org/x/sys/unix",
		"internal/platform/system/a.go":   module + "internal/endpoint/registry",
		"reactor/listen.go":               module + "internal/platform/system",
		"reactor/codec/a.go":              module + "internal/hook",
		"reactor/reactortest/a.go":        module + "internal/testkit",
		"ring/a.go":                       "github.com/stretchr/testify/require",
		"internal/unknown/a.go":           "fmt",
		"reactor/unknown/a.go":            "fmt",
	} {
		assert.NotEmpty(t, violations(file, []string{imported}), "%s imports %s", file, imported)
	}
}
