package reactor_test

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

// bindPort is boundPort for an address that may be taken.
func bindPort(t *testing.T, at netip.AddrPort, backlog bool) (addr *net.TCPAddr, answer func() net.Listener, err error) {
	family, name := syscall.AF_INET6, syscall.Sockaddr(&syscall.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())})
	if at.Addr().Is4() {
		family, name = syscall.AF_INET, &syscall.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	f := os.NewFile(uintptr(fd), "socket")
	t.Cleanup(func() { _ = f.Close() })
	if err := syscall.Bind(fd, name); err != nil {
		return nil, nil, err
	}
	addr = net.TCPAddrFromAddrPort(at)
	switch bound, _ := syscall.Getsockname(fd); bound := bound.(type) {
	case *syscall.SockaddrInet4:
		addr.Port = bound.Port
	case *syscall.SockaddrInet6:
		addr.Port = bound.Port
	}
	if backlog {
		require.NoError(t, syscall.Listen(fd, 0))
		conntest.Dial(t, addr) // Fills it.
		testkit.Eventually(t, "the backlog is full", func() bool {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return n > 0
		})
	}
	return addr, func() net.Listener {
		require.NoError(t, syscall.Listen(fd, 16))
		ln, err := net.FileListener(f)
		require.NoError(t, err)
		t.Cleanup(func() { _ = ln.Close() })
		return ln
	}, nil
}

// C22
func TestDialThatReachesItselfIsRefused(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		free := conntest.Listen(t, "tcp", "127.0.0.15:0")
		require.NoError(t, free.Close())
		own := &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 15}, Port: free.Addr().(*net.TCPAddr).Port}
		require.ErrorIs(t, looptest.Outcome(t, r.Next().Dial(t.Context(), "tcp", free.Addr().String(), uncalled(t), reactor.ConnConfig{
			Control: func(_, _ string, c syscall.RawConn) error {
				return c.Control(func(fd uintptr) { assert.NoError(t, syscall.Bind(int(fd), own)) })
			},
		})), syscall.ECONNREFUSED)
	})
}

// C22
func TestSocketThatReachesItselfDoesNotWinTheRace(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		requireIPv6(t)
		server := conntest.Listen(t, "tcp6", "[::1]:0")
		own := &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: server.Addr().(*net.TCPAddr).Port}
		looptest.Value(t, r.Next().Dial(t.Context(), "tcp", fmt.Sprint(":", own.Port), conntest.Echo, reactor.ConnConfig{
			Control: func(network, _ string, c syscall.RawConn) (err error) {
				if network == "tcp4" { // If the port is somebody else's, this fails and nothing is sent.
					_ = c.Control(func(fd uintptr) { err = syscall.Bind(int(fd), own) })
				}
				return err
			},
		}))
		conntest.Accept(t, server).Echo("the other family")
	})
}
