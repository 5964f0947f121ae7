//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/bench/internal/report"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/ring"
)

// role, in the environment, makes the test binary stand in for another program.
const role = "RINGBENCH_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(role) {
	case "":
		os.Exit(m.Run())
	case "liar":
		lie()
	case "wasteful":
		echoWastefully()
	case "slowed":
		slowDown()
	case "container":
		refuseIOURing()
	}
	main()
}

// lie serves something that is not an echo.
func lie() {
	ln, err := net.Listen("tcp", os.Args[1])
	for err == nil {
		var c net.Conn
		if c, err = ln.Accept(); err == nil {
			go func() { _, _ = io.CopyN(io.Discard, c, 1); _, _ = io.WriteString(c, "hello") }()
		}
	}
	panic(err)
}

// refuseIOURing does to this process what a container's default profile does.
func refuseIOURing() {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_IO_URING_SETUP, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if err != nil || errno != 0 {
		panic(fmt.Sprint(err, errno))
	}
}

func needIOURing(t testing.TB) {
	if err := ring.Probe(); err != nil {
		testkit.Unavailable(t, err)
	}
}

// invocation is a run of ringbench from an empty folder. In its command line, and
// in those of -server and -load, $ringbench names the program.
type invocation struct {
	*exec.Cmd
	t              *testing.T
	mark           string // In the environment of all its descendants.
	stdout, stderr bytes.Buffer
}

func command(t *testing.T, line string) *invocation {
	self, err := os.Executable()
	require.NoError(t, err)
	if !strings.Contains(line, "exec ") {
		line = `exec "$ringbench" ` + line
	}
	in := &invocation{Cmd: exec.CommandContext(t.Context(), "/bin/sh", "-c", line), t: t}
	in.Dir = t.TempDir()
	in.mark = "MARK=" + in.Dir
	in.Env = append(os.Environ(), role+"=ringbench", "ringbench="+self, in.mark, "RINGLOOP_BACKEND=", "GORACE=atexit_sleep_ms=0")
	in.Stdout, in.Stderr = &in.stdout, &in.stderr
	return in
}

// run runs a command line to its end, which must bring that exit code and leave
// no process behind.
func run(t *testing.T, code int, line string) *invocation {
	t.Helper()
	in := command(t, line)
	require.NoError(t, in.Start())
	in.ends(code)
	return in
}

func (in *invocation) ends(code int) {
	in.t.Helper()
	_ = in.Wait() // The exit code says more.
	require.Equal(in.t, code, in.ProcessState.ExitCode(), "%s%s", &in.stdout, &in.stderr)
	testkit.Eventually(in.t, "every child has gone", func() bool { return len(in.processes("")) == 0 })
}

func (in *invocation) report() *report.Report {
	r, err := report.Read(&in.stdout)
	require.NoError(in.t, err)
	return r
}

// processes lists the invocation's live processes with that first argument, or all.
func (in *invocation) processes(argument string) (dirs []string) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		env, _ := os.ReadFile(dir + "/environ")
		args, _ := os.ReadFile(dir + "/cmdline")
		_, rest, _ := strings.Cut(string(args), "\x00")
		if bytes.Contains(env, []byte(in.mark+"\x00")) && strings.HasPrefix(rest, argument) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// serve starts "ringbench serve", and returns it with its first line and address.
func serve(t *testing.T, flags string) (in *invocation, logged, addr string) {
	in = command(t, "serve -addr 127.0.0.1:0 -loops 2 "+flags)
	in.Stderr = nil
	log, err := in.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, in.Start())
	logged, err = bufio.NewReader(log).ReadString('\n')
	require.NoError(t, err)
	return in, logged, regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(logged)
}

// reservedAddr returns an address that refuses connections and that the kernel
// gives to nobody else, though a server that names it can listen on it.
func reservedAddr(t *testing.T) string {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Close(fd)) })
	require.NoError(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	require.NoError(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := unix.Getsockname(fd)
	require.NoError(t, err)
	return fmt.Sprint("127.0.0.1:", bound.(*unix.SockaddrInet4).Port)
}
