//go:build linux

package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
)

const childVariable = "RINGLOOP_SANDBOX_CHILD"

// inChild runs the calling test again in a process of its own, and calls body
// there. A process cannot lift what it has imposed on itself.
func inChild(t *testing.T, body func()) {
	t.Helper()
	if os.Getenv(childVariable) != "" {
		body()
		return
	}
	if err := canFilter(); err != nil {
		testkit.Unavailable(t, err)
	}
	t.Parallel()
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	child := exec.CommandContext(t.Context(), "/proc/self/exe",
		"-test.v", "-test.run="+only, "-test.timeout="+(2*testkit.WaitLimit).String())
	child.Env = append(os.Environ(), childVariable+"=1", "RINGLOOP_BACKEND=", "GORACE=atexit_sleep_ms=0")
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	if strings.Contains(string(output), "--- SKIP") {
		testkit.Unavailable(t, errors.New(string(output)))
	}
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

// checkLeaks is testkit's check, and also looks for rings that are still mapped.
func checkLeaks(t *testing.T) {
	t.Helper()
	testkit.CheckLeaks(t)
	t.Cleanup(func() {
		maps, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		require.NotContains(t, string(maps), "[io_uring]")
	})
}
