package snippets_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

func TestOptionForOneConnection(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		ln := listen(t, group, opener{open: func(c *reactor.Conn) {
			err := c.Control(func(fd uintptr) error {
				return unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 20_000)
			})
			fmt.Fprint(c, err)
		}})
		exchange(t, connect(t, ln.Addr()), "", "<nil>")
	})
}

// userTimeout ends a TCP connection whose output goes unacknowledged for 20 s.
func userTimeout(_, _ string, c syscall.RawConn) (err error) {
	controlErr := c.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 20_000)
	})
	return errors.Join(controlErr, err)
}

func TestUserTimeoutReachesBothEnds(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		addr := "127.0.0.1:0"
		cfg := reactor.ConnConfig{Control: userTimeout}
		ln, err := netconn.Listen(group, "tcp", addr, reactor.ListenConfig{ConnConfig: cfg}) // For grpc.Server.Serve.
		dialer := &netconn.Dialer{Group: group, ConnConfig: cfg}
		dial := func(ctx context.Context, addr string) (net.Conn, error) { // For grpc.WithContextDialer.
			return dialer.DialContext(ctx, "tcp", addr)
		}
		require.NoError(t, err)
		defer ln.Close()

		client, err := dial(t.Context(), ln.Addr().String())
		require.NoError(t, err)
		defer client.Close()
		server, err := ln.Accept()
		require.NoError(t, err)
		defer server.Close()
		for _, c := range []net.Conn{client, server} {
			raw, err := c.(syscall.Conn).SyscallConn()
			require.NoError(t, err)
			require.NoError(t, raw.Control(func(fd uintptr) {
				ms, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
				assert.NoError(t, err)
				assert.Equal(t, 20_000, ms)
			}))
		}
	})
}
