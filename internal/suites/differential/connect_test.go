//go:build linux

package differential

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

// platform starts the program's end of a connection: it dials addr, or listens there and
// tells where. The function that it returns waits for the program to be running.
type platform func(t *testing.T, s *script, addr string) (listening net.Addr, started func() program)

// buffers leave room for inFlight, and soon push back on output.
func buffers(_, _ string, c syscall.RawConn) (err error) {
	controlErr := c.Control(func(fd uintptr) {
		err = errors.Join(
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_SNDBUF, 64<<10),
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 200<<10))
	})
	return errors.Join(controlErr, err)
}

func tlsConfig(s *script) *tls.Config {
	if !s.secure {
		return nil
	}
	cfg := conntest.SelfSigned()
	cfg.SessionTicketsDisabled = true // Unread, they would turn a close into a reset.
	return cfg
}

func secured(s *script, c net.Conn, client bool) net.Conn {
	switch {
	case !s.secure:
		return c
	case client:
		return tls.Client(c, tlsConfig(s))
	}
	return tls.Server(c, tlsConfig(s))
}

type dialFunc func(ctx context.Context, network, addr string) (net.Conn, error)

// dialOrAccept gets a net.Conn in the background, since the peer's handshake may be needed for that.
func dialOrAccept(t *testing.T, s *script, addr string, dial dialFunc, listen func() (net.Listener, error)) (net.Addr, func() net.Conn) {
	get, listening := func() (net.Conn, error) { return dial(t.Context(), s.network, addr) }, net.Addr(nil)
	if !s.dialled {
		ln, err := listen()
		require.NoError(t, err)
		t.Cleanup(func() { _ = ln.Close() })
		get, listening = ln.Accept, ln.Addr()
	}
	var conn net.Conn
	got := make(chan error, 1)
	go func() {
		var err error
		conn, err = get()
		got <- err
	}()
	return listening, func() net.Conn {
		require.NoError(t, testkit.Receive(t, got))
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
}

func packageNet(t *testing.T, s *script, addr string) (net.Addr, func() program) {
	listening, conn := dialOrAccept(t, s, addr, (&net.Dialer{Control: buffers}).DialContext, func() (net.Listener, error) {
		cfg := net.ListenConfig{Control: buffers}
		cfg.SetMultipathTCP(false)
		return cfg.Listen(t.Context(), s.network, addr)
	})
	return listening, func() program {
		c := secured(s, conn(), s.dialled)
		if secure, ok := c.(*tls.Conn); ok {
			require.NoError(t, secure.HandshakeContext(t.Context()))
		}
		return onNet{runBlocking(c), s.peerEnded}
	}
}

func packageNetconn(g *reactor.Group) platform {
	return func(t *testing.T, s *script, addr string) (net.Addr, func() program) {
		cfg := reactor.ConnConfig{Control: buffers, TLS: tlsConfig(s)}
		listening, conn := dialOrAccept(t, s, addr, (&netconn.Dialer{Group: g, ConnConfig: cfg}).DialContext, func() (net.Listener, error) {
			return netconn.Listen(g, s.network, addr, reactor.ListenConfig{ConnConfig: cfg})
		})
		return listening, func() program { return runBlocking(conn()) }
	}
}

func handlers(g *reactor.Group) platform {
	return func(t *testing.T, s *script, addr string) (listening net.Addr, _ func() program) {
		h, cfg := newHandler(t), reactor.ConnConfig{Control: buffers, TLS: tlsConfig(s), WhenUnwritable: reactor.KeepReading}
		if s.backpressure {
			cfg.WhenUnwritable = reactor.PauseReading
		}
		if s.dialled {
			g.Next().Dial(t.Context(), s.network, addr, h, cfg)
		} else {
			ln, err := g.Listen(s.network, addr, h, reactor.ListenConfig{ConnConfig: cfg})
			require.NoError(t, err)
			t.Cleanup(func() { _ = ln.Close() })
			listening = ln.Addr()
		}
		return listening, func() program {
			h.conn = testkit.Receive(t, h.opened)
			return h
		}
	}
}

// connect returns a running program, and its peer both as a socket and as a stream.
func connect(t *testing.T, s *script, on platform) (p program, socket, stream *conntest.Peer) {
	addr := "127.0.0.1:0"
	if s.network == "unix" {
		addr = conntest.SocketPath(t)
	}
	var started func() program
	if s.dialled {
		cfg := net.ListenConfig{}
		cfg.SetMultipathTCP(false)
		ln, err := cfg.Listen(t.Context(), s.network, addr)
		require.NoError(t, err)
		defer func() { _ = ln.Close() }()
		_, started = on(t, s, ln.Addr().String())
		socket = conntest.Accept(t, ln)
	} else {
		var listening net.Addr
		listening, started = on(t, s, addr)
		socket = conntest.Dial(t, listening)
	}
	if !s.secure {
		return started(), socket, socket
	}
	secure, shaken := secured(s, socket.Conn, !s.dialled).(*tls.Conn), make(chan error, 1)
	go func() { shaken <- secure.HandshakeContext(t.Context()) }()
	p = started()
	require.NoError(t, testkit.Receive(t, shaken))
	return p, socket, conntest.NewPeer(t, secure)
}
