package snippets_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
