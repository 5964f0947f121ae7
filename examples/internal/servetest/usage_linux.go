package servetest

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// CPU returns the user and system time that all of the process's threads have used.
func (p *Process) CPU(t testing.TB) time.Duration {
	t.Helper()
	clock := ^int32(p.PID())<<3 | 2 // What clock_getcpuclockid(3) returns.
	var used unix.Timespec
	require.NoError(t, unix.ClockGettime(clock, &used))
	return time.Duration(used.Nano())
}

// Memory returns the process's resident bytes, now and at their peak.
func (p *Process) Memory(t testing.TB) (now, peak int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	require.NoError(t, err)
	_, sizes, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscanf(sizes, "%d kB\nVmRSS: %d kB", &peak, &now)
	require.NoError(t, err)
	return now << 10, peak << 10
}
