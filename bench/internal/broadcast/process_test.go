//go:build linux

package broadcast

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/bench/internal/cpus"
	"github.com/ringloop/ringloop/internal/testkit"
)

const roleVariable = "RINGLOOP_BROADCAST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "serve":
		serve(os.Args[1])
	case "read":
		read(os.Args[1])
	default:
		m.Run()
	}
}

// must is for the child processes.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// numbersOnStdin ends with the input, so a child never outlives the benchmark.
func numbersOnStdin(yield func(int) bool) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan() && yield(must(strconv.Atoi(lines.Text()))); {
	}
}

// process is this program in another role, which talks in lines.
type process struct {
	b      *testing.B
	pid    int
	stdin  io.Writer
	stdout *os.File
	lines  *bufio.Scanner
}

func start(b *testing.B, on cpus.Set, role, arg string) *process {
	cmd := exec.CommandContext(b.Context(), "/proc/self/exe", arg)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(b, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(b, err)
	started := make(chan error)
	go func() {
		err := on.Pin()
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	require.NoError(b, <-started)
	b.Cleanup(func() { _ = cmd.Wait() }) // The context has killed it.
	return &process{b, cmd.Process.Pid, stdin, stdout.(*os.File), bufio.NewScanner(stdout)}
}

func (p *process) tell(n int) {
	_, err := fmt.Fprintln(p.stdin, n)
	require.NoError(p.b, err)
}

func (p *process) hear(values ...any) {
	testkit.Renew(p.stdout.SetReadDeadline)
	require.True(p.b, p.lines.Scan(), "a child has failed: %v", p.lines.Err())
	_, err := fmt.Sscan(p.lines.Text(), values...)
	require.NoError(p.b, err)
}

// cpu returns the user and system time of all of the process's threads.
func (p *process) cpu() time.Duration {
	clock := ^int32(p.pid)<<3 | 2 // What clock_getcpuclockid(3) returns.
	var used unix.Timespec
	require.NoError(p.b, unix.ClockGettime(clock, &used))
	return time.Duration(used.Nano())
}
