package netconn_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
	"github.com/ringloop/ringloop/tasks"
)

// unwrap gives c's connection to a handler that follows s.
func unwrap(t *testing.T, c *netconn.Conn, buffered []byte, s conntest.Script) *conntest.End {
	t.Helper()
	h := conntest.Record(t, s)
	require.NoError(t, c.Unwrap(buffered, h.OnOpen))
	return h.Next()
}

// eachSecurity runs test on a Conn in clear, and on one whose loop does TLS.
func eachSecurity(t *testing.T, test func(t *testing.T, g *reactor.Group, c *netconn.Conn, peer *conntest.Peer)) {
	t.Helper()
	t.Run("clear", func(t *testing.T) {
		eachGroup(t, func(t *testing.T, g *reactor.Group) {
			c, peer := pair(t, g, reactor.ConnConfig{})
			test(t, g, c, conntest.NewPeer(t, peer))
		})
	})
	t.Run("TLS", func(t *testing.T) {
		eachGroup(t, func(t *testing.T, g *reactor.Group) {
			ln := listen(t, g, reactor.ConnConfig{TLS: conntest.SelfSigned()})
			raw := dialNet(t, ln.Addr())
			peer := tls.Client(raw, conntest.SelfSigned())
			require.NoError(t, peer.Handshake())
			test(t, g, accept(t, ln), conntest.NewPeer(t, peer))
		})
	})
}

func TestUnwrapInMidStreamKeepsBothDirectionsInOrder(t *testing.T) {
	eachSecurity(t, func(t *testing.T, g *reactor.Group, c *netconn.Conn, peer *conntest.Peer) {
		data := conntest.Noise(4, 1<<20)
		poured := peer.Pour(data)
		head := make([]byte, 1000)
		require.NoError(t, errorOf(io.ReadFull(c, head)))
		written := fill(t, c)
		awaitBytesRead(t, g, 150<<10) // The Conn has paused.

		end := unwrap(t, c, head[600:], conntest.Script{Open: func(c *reactor.Conn) { _, _ = c.Write([]byte("behind")) }})
		clear(head)
		require.NoError(t, testkit.Receive(t, poured))
		peer.ExpectBytes(written)
		peer.Expect("behind")
		peer.CloseWrite()
		require.NoError(t, end.Err())
		require.True(t, string(data[600:]) == string(end.Input()), "the input differs")
	})
}

func TestUnwrapRepeatsAnEOFThatReadHasMet(t *testing.T) {
	eachSecurity(t, func(t *testing.T, _ *reactor.Group, c *netconn.Conn, peer *conntest.Peer) {
		peer.Send("all there is")
		peer.CloseWrite()
		all, err := io.ReadAll(c)
		require.NoError(t, err)

		end := unwrap(t, c, all, conntest.Script{Data: conntest.Echo})
		peer.Expect("all there is")
		peer.ExpectEOF()
		require.NoError(t, end.Err())
		assert.Equal(t, []string{"open", "data", "eof", "close"}, end.Events())
	})
}

// shutDown begins to shut g down, and waits until c has heard of it.
func shutDown(t *testing.T, g *reactor.Group, c *netconn.Conn) {
	t.Helper()
	closed := start(g.Close)
	t.Cleanup(func() {
		_ = c.Close()
		assert.NoError(t, testkit.Receive(t, closed))
	})
	require.ErrorIs(t, readByte(c), tasks.ErrShutdown)
}

func TestUnwrapRepeatsAShutdownBehindTheInput(t *testing.T) {
	eachSecurity(t, func(t *testing.T, g *reactor.Group, c *netconn.Conn, peer *conntest.Peer) {
		shutDown(t, g, c)
		before := int(g.Stats().BytesRead)
		peer.Send("and after")
		awaitBytesRead(t, g, before+len("and after"))

		end := unwrap(t, c, []byte("before "), conntest.Script{Data: conntest.Echo})
		peer.Expect("before and after")
		peer.ExpectEOF()
		peer.Hangup()
		require.NoError(t, end.Err())
		assert.Equal(t, []string{"open", "data", "shutdown", "close"}, end.Events())
	})
}

func TestUnwrapRefusesOnceInputHasBeenDroppedInAShutdown(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		shutDown(t, g, c)
		require.NoError(t, errorOf(peer.Write(plenty[:200<<10])))
		awaitBytesRead(t, g, 200<<10)
		assertOpError(t, c.Unwrap(nil, mustNotRun(t)), "unwrap", tasks.ErrShutdown)
		require.NoError(t, peer.Close())
	})
}

func mustNotRun(t *testing.T) func(*reactor.Conn) {
	return func(*reactor.Conn) { t.Error("the function of a refused Unwrap ran") }
}

func TestUnwrappedConnIsClosedAndLeavesTheConnectionAlone(t *testing.T) {
	eachSecurity(t, func(t *testing.T, _ *reactor.Group, c *netconn.Conn, peer *conntest.Peer) {
		read := start(func() error { return readByte(c) })
		unwrap(t, c, nil, conntest.Script{Data: conntest.Echo})
		assertOpError(t, testkit.Receive(t, read), "read", net.ErrClosed)
		assertOpError(t, errorOf(c.Write([]byte("x"))), "write", net.ErrClosed)
		assertOpError(t, c.Unwrap(nil, mustNotRun(t)), "unwrap", net.ErrClosed)
		assertOpError(t, c.CloseWrite(), "close", net.ErrClosed)
		assertOpError(t, c.Close(), "close", net.ErrClosed)
		peer.Echo("still open")
		peer.Hangup()
	})
}

func TestRefusedUnwrapLeavesTheConnWithTheCaller(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, tcp := pair(t, g, reactor.ConnConfig{})
		peer := conntest.NewPeer(t, tcp)
		assertOpError(t, c.Unwrap(nil, nil), "unwrap", tasks.ErrNilTask)
		looptest.Run(t, g.Next(), func() { assert.ErrorIs(t, c.Unwrap(nil, mustNotRun(t)), tasks.ErrDeadlock) })

		written := start(func() error { return errorOf(c.Write(plenty)) })
		peer.ExpectBytes(plenty[:1])
		require.ErrorContains(t, c.Unwrap(nil, mustNotRun(t)), "under way")
		peer.ExpectBytes(plenty[1:])
		require.NoError(t, testkit.Receive(t, written))

		peer.Reset()
		require.ErrorIs(t, readByte(c), syscall.ECONNRESET)
		assertOpError(t, c.Unwrap(nil, mustNotRun(t)), "unwrap", syscall.ECONNRESET)
		require.NoError(t, c.Close())
	})
}

func TestUnwrapWithoutSetHandlerClosesTheConnection(t *testing.T) {
	eachSecurity(t, func(t *testing.T, _ *reactor.Group, c *netconn.Conn, peer *conntest.Peer) {
		require.NoError(t, c.Unwrap(nil, func(*reactor.Conn) {}))
		peer.ExpectEOF()
		peer.Hangup()
	})
}

func TestUnwrapOfAWrappedConnPutsFedInputAheadOfHeldInput(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		old, peer := r.Pair(conntest.Script{Open: (*reactor.Conn).PauseRead}, reactor.ConnConfig{})
		nc, feed := wrap(old)
		old.Do(func(c *reactor.Conn) { feed.OnData(c, []byte("fed ")) })
		peer.Send("held")
		awaitBytesRead(t, r.Group, len("held"))

		unwrap(t, nc, []byte("buffered "), conntest.Script{Data: conntest.Echo})
		peer.Expect("buffered fed held")
	})
}

func TestHijackedConnGoesBackToTheLoop(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		s := serveHTTP(t, g, 1, func(w http.ResponseWriter, _ *http.Request) {
			c, rw, err := http.NewResponseController(w).Hijack()
			if assert.NoError(t, err) {
				buffered, _ := rw.Peek(rw.Reader.Buffered())
				assert.NoError(t, errors.Join(
					errorOf(io.WriteString(c, "HTTP/1.1 101 Switching Protocols\r\n\r\n")),
					c.(*netconn.Conn).Unwrap(buffered, func(c *reactor.Conn) { c.SetHandler(conntest.Echo) })))
			}
		})
		peer := conntest.Dial(t, s.Listener.Addr())
		data := conntest.Noise(5, 1<<20)
		peer.Pour(append([]byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n"), data...))

		in := bufio.NewReader(peer)
		resp, err := http.ReadResponse(in, nil)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		require.NoError(t, conntest.Verify(in, data))
	})
}
