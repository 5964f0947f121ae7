package netconn_test

import (
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

const loopback = "127.0.0.1:0"

// eachGroup runs test with a Group of one loop on each back end.
func eachGroup(t *testing.T, test func(t *testing.T, g *reactor.Group)) {
	t.Helper()
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		test(t, backends.Group(t, reactor.Config{Backend: b, Loops: 1}))
	})
}

func listen(t *testing.T, g *reactor.Group, cfg reactor.ConnConfig) *netconn.Listener {
	t.Helper()
	ln, err := netconn.Listen(g, "tcp", loopback, reactor.ListenConfig{ConnConfig: cfg})
	require.NoError(t, err)
	closeLater(t, ln)
	return ln
}

func closeLater(t *testing.T, c interface{ Close() error }) { t.Cleanup(func() { _ = c.Close() }) }

// dialNet connects through package net, which the tests use as the peer.
func dialNet(t *testing.T, addr net.Addr) net.Conn {
	t.Helper()
	peer, err := net.Dial(addr.Network(), addr.String())
	require.NoError(t, err)
	closeLater(t, peer)
	require.NoError(t, peer.SetDeadline(time.Now().Add(testkit.WaitLimit)))
	return peer
}

func accept(t *testing.T, ln net.Listener) *netconn.Conn {
	t.Helper()
	c, err := ln.Accept()
	require.NoError(t, err)
	closeLater(t, c)
	require.NoError(t, c.SetDeadline(time.Now().Add(testkit.WaitLimit)))
	return c.(*netconn.Conn)
}

func pair(t *testing.T, g *reactor.Group, cfg reactor.ConnConfig) (*netconn.Conn, *net.TCPConn) {
	t.Helper()
	ln := listen(t, g, cfg)
	peer := dialNet(t, ln.Addr())
	return accept(t, ln), peer.(*net.TCPConn)
}

// noise returns n bytes in which a loss or a swap would show.
func noise(n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}

// plenty is more than the kernel's buffers hold.
var plenty = noise(24 << 20)

// fill writes a prefix of plenty until c takes no more, and returns that prefix.
func fill(t *testing.T, c net.Conn) []byte {
	t.Helper()
	for total := 0; ; {
		require.NoError(t, c.SetWriteDeadline(time.Now().Add(50*time.Millisecond)))
		n, err := c.Write(plenty[total:])
		require.ErrorIs(t, err, os.ErrDeadlineExceeded, "there is no bound")
		if total += n; n == 0 && total > 0 {
			require.NoError(t, c.SetWriteDeadline(time.Time{}))
			return plenty[:total]
		}
	}
}

// start runs fn on a goroutine of its own.
func start(fn func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	return result
}

func errorOf[T any](_ T, err error) error { return err }

func readByte(c net.Conn) error { return testkit.AsOnLinux(errorOf(c.Read(make([]byte, 1)))) }

// assertOpError checks that err has the shape that package net would give it.
func assertOpError(t *testing.T, err error, op string, cause error) {
	t.Helper()
	require.IsType(t, new(net.OpError), err)
	opErr, _ := errors.AsType[*net.OpError](err)
	assert.Equal(t, op, opErr.Op)
	assert.ErrorIs(t, testkit.AsOnLinux(err), cause)
}

// awaitBytesRead waits until g's loops have taken n bytes from their sockets.
func awaitBytesRead(t *testing.T, g *reactor.Group, n int) {
	t.Helper()
	testkit.Eventually(t, "the input has arrived", func() bool { return g.Stats().BytesRead >= uint64(n) })
}
