package conntest

import (
	"errors"
	"net"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
)

// Option is a socket option and its value.
type Option struct{ Level, Name, Value int }

// Setting returns a Control hook that sets options.
func Setting(options ...Option) func(_, _ string, c syscall.RawConn) error {
	return func(_, _ string, c syscall.RawConn) (err error) {
		controlErr := c.Control(func(fd uintptr) {
			for _, o := range options {
				err = errors.Join(err, syscall.SetsockoptInt(int(fd), o.Level, o.Name, o.Value))
			}
		})
		return errors.Join(controlErr, err)
	}
}

// Tuning is the values of the options that the library sets on TCP connections.
type Tuning struct{ NoDelay, KeepAlive, Idle, Interval int }

// DefaultTuning is what the manual promises.
var DefaultTuning = Tuning{NoDelay: 1, KeepAlive: 1, Idle: 15, Interval: 15}

// Ends is a TCP connection over IPv4, of any package.
type Ends interface {
	LocalAddr() net.Addr
	RemoteAddr() net.Addr
}

// TuningOf reads the options of the process's own socket that has the addresses of c.
func TuningOf(t testing.TB, c Ends) Tuning {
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
