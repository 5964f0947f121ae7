package snippets_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

func TestHTTPOnLoops(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		ctx, addr, served := t.Context(), "127.0.0.1:0", make(chan error, 1)
		listening := make(chan string, 1)
		server := &http.Server{Handler: http.NotFoundHandler()}
		server.BaseContext = func(ln net.Listener) context.Context {
			listening <- ln.Addr().String()
			return ctx
		}
		serve := func() error {
			ln, err := netconn.Listen(group, "tcp", addr, reactor.ListenConfig{})
			if err != nil {
				return err
			}
			return server.Serve(ln) // Or ServeTLS, which brings HTTP/2.
		}
		go func() { served <- serve() }()

		dialer := &netconn.Dialer{Group: group}
		client := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, ForceAttemptHTTP2: true}}

		response, err := client.Get("http://" + testkit.Receive(t, listening))
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusNotFound, response.StatusCode)
		client.CloseIdleConnections()

		err = errors.Join(server.Shutdown(ctx), group.Close())
		require.NoError(t, err)
		assert.ErrorIs(t, testkit.Receive(t, served), http.ErrServerClosed)
	})
}

func TestWrapMakesANetConn(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		serve := func(nc net.Conn) {
			defer nc.Close()
			_, _ = io.Copy(nc, nc)
		}
		ln := listen(t, group, opener{open: func(c *reactor.Conn) {
			nc, feed := netconn.Wrap(c)
			c.SetHandler(feed)
			go serve(nc)
		}})
		exchange(t, connect(t, ln.Addr()), "hello", "hello")
	})
}

func TestUnwrapAfterHijack(t *testing.T) {
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		handler := conntest.Echo
		ln, err := netconn.Listen(group, "tcp", "127.0.0.1:0", reactor.ListenConfig{})
		require.NoError(t, err)
		defer ln.Close()
		upgrade := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, rw, err := http.NewResponseController(w).Hijack()
			if !assert.NoError(t, err) {
				return
			}
			buffered, _ := rw.Peek(rw.Reader.Buffered())
			err = conn.(*netconn.Conn).Unwrap(buffered, func(c *reactor.Conn) { c.SetHandler(handler) })
			if err != nil {
				conn.Close() // It is still ours.
			}
		})
		go func() { _ = http.Serve(ln, upgrade) }()
		exchange(t, connect(t, ln.Addr()), "GET / HTTP/1.1\r\nHost: a\r\n\r\nhello", "hello")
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
