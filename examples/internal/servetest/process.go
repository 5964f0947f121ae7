// Package servetest helps to test the example servers, in the test's own process
// or as the commands that users run.
package servetest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
)

const asCommand = "RINGLOOP_TEST_AS_COMMAND"

// Main is the body of an example's TestMain. It lets the test binary stand in for
// the command, which spares a build.
func Main(m *testing.M, main func()) {
	if os.Getenv(asCommand) != "" {
		main()
	} else {
		m.Run()
	}
}

// Command returns the example's command, not yet started.
func Command(ctx context.Context, args ...string) *exec.Cmd {
	self, _ := os.Executable() // Without it, the command fails to start.
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Process is a running server.
type Process struct {
	Addr string // Set by Start.
	cmd  *exec.Cmd
	log  string
}

// Start runs the example on a free loopback port until the test ends.
func Start(t testing.TB, b reactor.Backend, args ...string) *Process {
	t.Helper()
	p := Run(t, Command(t.Context(), append(args, "-backend", b.String(), "-addr", "127.0.0.1:0")...))
	p.Await(t, "backend="+b.String())
	p.Addr = p.Await(t, `listening addr=(\S+)\n`)[1]
	return p
}

// Run starts cmd, which must have the test's context, and records what it prints.
func Run(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The context has killed it, if it was still running.
	require.NoError(t, log.Close())
	return &Process{cmd: cmd, log: log.Name()}
}

// Await waits until the process has printed a match of pattern, and returns the submatches.
func (p *Process) Await(t testing.TB, pattern string) []string {
	t.Helper()
	re, deadline := regexp.MustCompile(pattern), time.Now().Add(testkit.WaitLimit)
	for range time.Tick(time.Millisecond) {
		log := p.Log(t)
		if match := re.FindStringSubmatch(log); match != nil {
			return match
		}
		require.True(t, time.Now().Before(deadline), "no %q in the log:\n%s", pattern, log)
	}
	panic("unreachable")
}

// Log returns what the process has printed so far.
func (p *Process) Log(t testing.TB) string {
	t.Helper()
	log, err := os.ReadFile(p.log)
	require.NoError(t, err)
	return string(log)
}

// Signal sends sig to the process.
func (p *Process) Signal(t testing.TB, sig syscall.Signal) {
	t.Helper()
	if sig != syscall.SIGKILL {
		testkit.NotOn(t, "windows", "it has no signal for one process")
	}
	require.NoError(t, p.cmd.Process.Signal(sig))
}

// Wait requires the process to exit with status 0.
func (p *Process) Wait(t testing.TB) {
	t.Helper()
	status := p.Reap(t)
	require.Zero(t, status, p.Log(t))
}

// Reap waits for the process to end, and returns its exit status: -1 after a signal.
func (p *Process) Reap(t testing.TB) int {
	t.Helper()
	exited := make(chan error, 1)
	go func() { exited <- p.cmd.Wait() }()
	_ = testkit.Receive(t, exited) // The status tells.
	return p.cmd.ProcessState.ExitCode()
}
