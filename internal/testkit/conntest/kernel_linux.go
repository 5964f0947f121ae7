package conntest

import (
	"net"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
)

func tuningOf(t testing.TB, c Ends) Tuning {
	t.Helper()
	is := func(addr net.Addr, name func(int) (syscall.Sockaddr, error), fd int) bool {
		sa, _ := name(fd)
		ip, ok := sa.(*syscall.SockaddrInet4)
		return ok && ip.Port == addr.(*net.TCPAddr).Port
	}
	for name := range testkit.Descriptors(t) {
		fd, _ := strconv.Atoi(name)
		if !is(c.LocalAddr(), syscall.Getsockname, fd) || !is(c.RemoteAddr(), syscall.Getpeername, fd) {
			continue
		}
		get := func(level, name int) int {
			v, err := syscall.GetsockoptInt(fd, level, name)
			require.NoError(t, err)
			return v
		}
		return Tuning{
			get(syscall.IPPROTO_TCP, syscall.TCP_NODELAY), get(syscall.SOL_SOCKET, syscall.SO_KEEPALIVE),
			get(syscall.IPPROTO_TCP, syscall.TCP_KEEPIDLE), get(syscall.IPPROTO_TCP, syscall.TCP_KEEPINTVL),
		}
	}
	t.Fatalf("no socket from %v to %v", c.LocalAddr(), c.RemoteAddr())
	return Tuning{}
}

func unacknowledged(t testing.TB, fd uintptr) int {
	n, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
	require.NoError(t, err)
	return n
}
