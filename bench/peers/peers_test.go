package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/bench/internal/render"
	"github.com/ringloop/ringloop/bench/internal/report"
)

// asPeers, in the environment, makes the test binary stand in for the command.
const asPeers = "PEERS_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asPeers) != "" {
		main()
	}
	os.Exit(m.Run())
}

func peers(t *testing.T, code int, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asPeers+"=1")
	out, _ := cmd.CombinedOutput() // The exit code says more.
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "%s", out)
	return string(out)
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestOneCommandMeasuresAndChartsEveryLibrary(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	out := peers(t, 0, "-workloads", "churn:2x70000,tls:2x64", "-rounds", "6", "-duration", "600ms", "-chart", dir+"/c.svg", "-save", dir+"/r.json")
	assert.Regexp(t, `tls, 2 conns x 64 B +epoll +net +\d\.\d\d`, out)
	drawn := read(t, dir+"/c.svg")
	for _, name := range []string{"ringloop epoll", "gnet", "gnet-et", "nbio", "netpoll", "net"} {
		assert.Contains(t, drawn, ">"+name+"<")
	}
	peers(t, 0, "chart", "-o", dir+"/again.svg", dir+"/r.json")
	assert.Equal(t, drawn, read(t, dir+"/again.svg"))

	saved, err := report.Open(dir + "/r.json")
	require.NoError(t, err)
	var shown strings.Builder
	require.NoError(t, render.Text(&shown, saved.Report))
	assert.True(t, strings.HasSuffix(out, shown.String()), "the run showed:\n%s\nand its report:\n%s", out, &shown)
}

func TestChartsEverySavedRingbenchReport(t *testing.T) {
	t.Parallel()
	reports, _ := filepath.Glob("../internal/report/testdata/*.json")
	require.NotEmpty(t, reports)
	for _, saved := range reports {
		chart := filepath.Join(t.TempDir(), "c.svg")
		peers(t, 0, "chart", "-o", chart, saved)
		assert.Contains(t, read(t, chart), "Requests per second", saved)
	}
}

func TestRunThatIsTooShortRanksAndDrawsNoLibrary(t *testing.T) {
	t.Parallel()
	chart := filepath.Join(t.TempDir(), "c.svg")
	out := peers(t, 0, "-workloads", "2x64", "-libraries", "epoll,net", "-rounds", "6", "-duration", "1ns", "-chart", chart)
	assert.Contains(t, out, "too short")
	assert.NotContains(t, out, "best peer")
	assert.Contains(t, read(t, chart), "too short to compare")
	assert.NotContains(t, read(t, chart), ">net<")
}

func TestGoroutinePerConnectionShowsInIdleMemory(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `\n +net +\d{4,6}\n`, peers(t, 0, "memory", "-libraries", "net", "-from", "100", "-to", "600", "-rounds", "1"))
}

func TestBadInputIsRefusedBeforeMeasuring(t *testing.T) {
	t.Parallel()
	assert.Contains(t, peers(t, 2, "-workloads", "256"), "want a positive size")
	assert.Contains(t, peers(t, 2, "-libraries", "gnet", "-workloads", "tls:1x1"), "none of -libraries")
	assert.Contains(t, peers(t, 2, "-chart", "c.gif"), "unsupported format")
	assert.Contains(t, peers(t, 1, "chart", "go.mod"), "not a ringbench report")
}
