package netconn_test

import (
	"errors"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

func raw(t testing.TB, c net.Conn) syscall.RawConn {
	t.Helper()
	r, err := c.(syscall.Conn).SyscallConn()
	require.NoError(t, err)
	return r
}

// besideNet runs test on a connection of package net, and on one of each back end.
func besideNet(t *testing.T, test func(t *testing.T, c net.Conn, peer *net.TCPConn)) {
	t.Run("net", func(t *testing.T) {
		ln := conntest.Listen(t, "tcp", loopback)
		c := dialNet(t, ln.Addr())
		peer, err := ln.Accept()
		require.NoError(t, err)
		closeLater(t, peer)
		test(t, c, peer.(*net.TCPConn))
	})
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		test(t, c, peer)
	})
}

func notCalled(t *testing.T) func(uintptr) bool {
	return func(uintptr) bool { t.Error("the function was called"); return true }
}

// C34
func TestControlSaysWhyTheConnectionHasEnded(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		require.NoError(t, errors.Join(peer.SetLinger(0), peer.Close()))
		require.Error(t, readByte(c))
		assertOpError(t, raw(t, c).Control(func(uintptr) { t.Error("it was called") }), "raw-control", syscall.ECONNRESET)
	})
}
