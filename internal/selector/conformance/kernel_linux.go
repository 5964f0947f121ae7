package conformance

import (
	"fmt"
	"net/netip"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/platform/system"
	"github.com/ringloop/ringloop/internal/selector"
)

// RunOnLinux runs the suite on a selector for the real kernel.
func RunOnLinux(t *testing.T, newSelector func(wakeFD int) (selector.Selector, error)) {
	Run(t, func(t *testing.T) Machine {
		sys, err := system.New()
		require.NoError(t, err)
		return &linux{System: sys, Process: Process{t}, newSelector: newSelector}
	})
}

type linux struct {
	*system.System
	Process
	newSelector func(wakeFD int) (selector.Selector, error)
}

func (m *linux) NewSelector() (selector.Selector, error) { return m.newSelector(m.WakeFD()) }

var unixNames atomic.Int64

func (m *linux) Listener(kind selector.Kind) (int, selector.Address) {
	family, local := unix.AF_INET, unix.Sockaddr(&unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	if kind == selector.Unix {
		name := fmt.Sprintf("@ringloop-conformance-%d-%d", os.Getpid(), unixNames.Add(1))
		family, local = unix.AF_UNIX, &unix.SockaddrUnix{Name: name}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	require.NoError(m.T, err)
	require.NoError(m.T, unix.Bind(fd, local))
	require.NoError(m.T, unix.Listen(fd, crowd))
	if named, ok := local.(*unix.SockaddrUnix); ok {
		return fd, selector.Address{Path: named.Name}
	}
	local, err = unix.Getsockname(fd)
	require.NoError(m.T, err)
	ip := local.(*unix.SockaddrInet4)
	return fd, selector.Address{IP: netip.AddrPortFrom(netip.AddrFrom4(ip.Addr), uint16(ip.Port))}
}

func (m *linux) Read(fd int, p []byte) (int, error) { return unix.Read(fd, p) }

// CheckFlags is for [Machine], and takes a descriptor of the kernel's.
func (p Process) CheckFlags(fd int) {
	for get, want := range map[int]int{unix.F_GETFL: unix.O_NONBLOCK, unix.F_GETFD: unix.FD_CLOEXEC} {
		flags, err := unix.FcntlInt(uintptr(fd), get, 0)
		require.NoError(p.T, err)
		require.Equal(p.T, want, flags&want)
	}
}

// WithoutDescriptors is for [Machine].
func (p Process) WithoutDescriptors(fn func()) {
	var limit unix.Rlimit
	require.NoError(p.T, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	require.NoError(p.T, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 0, Max: limit.Max}))
	defer func() { require.NoError(p.T, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
	fn()
}
