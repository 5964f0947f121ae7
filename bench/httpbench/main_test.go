//go:build linux

package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/ring"
)

// role, in the environment, makes the test binary stand in for httpbench, and for
// wrk if it has that name. Its value is what that wrk prints.
const role = "HTTPBENCH_TEST_WRK_SAYS"

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(role) == "":
		os.Exit(m.Run())
	case filepath.Base(os.Args[0]) == "wrk":
		askOnce(os.Args[len(os.Args)-1])
	default:
		main()
	}
}

// askOnce takes a moment where wrk would take a second.
func askOnce(url string) {
	response, err := http.Get(url)
	if err != nil {
		panic(err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); string(body) != "Hello, world\n" {
		panic(string(body))
	}
	_, _ = io.WriteString(os.Stdout, os.Getenv(role))
}

const totals = "  500 requests in 1.00s, 63.48KB read\nRequests/sec:    499.90\n"

func httpbench(t *testing.T, code int, wrkSays string, args ...string) string {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	path := t.TempDir()
	require.NoError(t, os.Symlink(self, filepath.Join(path, "wrk")))
	cmd := exec.CommandContext(t.Context(), self, append([]string{"-cpus", "0", "-loops", "1"}, args...)...)
	cmd.Env = append(os.Environ(), role+"="+wrkSays, "PATH="+path, "GORACE=atexit_sleep_ms=0")
	out, _ := cmd.CombinedOutput() // The exit code says more.
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "%s", out)
	return string(out)
}

func TestEachBackEndIsComparedWithNet(t *testing.T) {
	t.Parallel()
	if err := ring.Probe(); err != nil {
		testkit.Unavailable(t, err)
	}
	const compared = ` .* 500 +1.00x \(1.00 to 1.00\)\n`
	for via := range ways {
		assert.Regexp(t, `\nnet .* 500 *\nepoll`+compared+`io_uring`+compared, httpbench(t, 0, totals, "-rounds", "6", "-conns", "8", "-via", via))
	}
}

func TestShortRunGivesNoRatio(t *testing.T) {
	t.Parallel()
	out := httpbench(t, 0, totals, "-rounds", "6", "-conns", "400")
	assert.Contains(t, out, "had 500 requests, and needs 800")
	assert.NotContains(t, out, "x (")
}

func TestTroubleEndsTheRun(t *testing.T) {
	t.Parallel()
	assert.Contains(t, httpbench(t, 1, "Socket errors: connect 0, read 3\n"+totals), "wrk had trouble:\nSocket errors")
	assert.Contains(t, httpbench(t, 1, "nothing of use"), "wrk had trouble")
	assert.Contains(t, httpbench(t, 1, totals, "-rounds", "5"), "-rounds of 6 or more")
	assert.Contains(t, httpbench(t, 1, totals, "-serve", "kqueue"), "kqueue")
	assert.Contains(t, httpbench(t, 1, totals, "-via", "pigeon"), "want netconn, fallback or route")
}
