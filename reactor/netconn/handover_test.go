package netconn_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

// adoptShared returns two listeners on one socket.
func adoptShared(t *testing.T, g *reactor.Group, cfg reactor.ListenConfig) (old *netconn.Listener, next *net.TCPListener) {
	t.Helper()
	testkit.NotUnderWine(t, "package net cannot duplicate a socket")
	next = conntest.Listen(t, "tcp", loopback).(*net.TCPListener)
	require.NoError(t, next.SetDeadline(time.Now().Add(testkit.WaitLimit)))
	f, err := next.File()
	require.NoError(t, err)
	defer f.Close()
	from, err := net.FileListener(f)
	require.NoError(t, err)
	old, err = netconn.Adopt(g, from, cfg)
	require.NoError(t, err)
	closeLater(t, old)
	return old, next
}

// C21
func TestAdoptedListenerLeavesWhatWasNotAcceptedToItsSuccessor(t *testing.T) {
	const peers, served = 20, 5
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		old, next := adoptShared(t, backends.Group(t, reactor.Config{Backend: b, Loops: 2}), reactor.ListenConfig{})
		for range peers {
			dialNet(t, old.Addr())
		}
		for range served {
			accept(t, old)
		}
		require.NoError(t, old.Close())
		for range peers - served {
			conntest.Accept(t, next)
		}
	})
}

// C21
func TestConnectionOnItsWayToAnAcceptOutlivesClose(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		b, _ := g.Backend()
		boss := backends.Group(t, reactor.Config{Backend: b, Loops: 1})
		old, _ := adoptShared(t, g, reactor.ListenConfig{Acceptors: boss})
		release, before := looptest.Block(t, g), len(testkit.Descriptors(t))
		read := start(func() error {
			c, err := old.Accept()
			if err != nil {
				return err
			}
			defer c.Close()
			return readByte(c)
		})
		require.NoError(t, errorOf(dialNet(t, old.Addr()).Write([]byte("x"))))
		testkit.Eventually(t, "the boss has taken it", func() bool { return len(testkit.Descriptors(t)) == before+2 })

		looptest.Run(t, boss, func() { _ = old.Close() })
		looptest.Run(t, boss, looptest.Nothing)
		assertOpError(t, errorOf(old.Accept()), "accept", net.ErrClosed)
		release()
		require.NoError(t, testkit.Receive(t, read))
	})
}

// C21
func TestClosingAnAdoptedListenerEndsEveryAccept(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		old, _ := adoptShared(t, g, reactor.ListenConfig{})
		results := make(chan error, 3)
		for range cap(results) {
			go func() { results <- errorOf(old.Accept()) }()
		}
		dialNet(t, old.Addr())
		require.NoError(t, testkit.Receive(t, results))
		require.NoError(t, old.Close())
		for range cap(results) - 1 {
			assertOpError(t, testkit.Receive(t, results), "accept", net.ErrClosed)
		}
	})
}

// C19
func TestConnectionsHaveA15SecondKeepAlive(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		adopted, _ := adoptShared(t, g, reactor.ListenConfig{})
		for _, ln := range []net.Listener{listen(t, g, reactor.ConnConfig{}), adopted} {
			dialled, err := (&netconn.Dialer{Group: g}).DialContext(t.Context(), "tcp", ln.Addr().String())
			require.NoError(t, err)
			closeLater(t, dialled)
			require.Equal(t, conntest.DefaultTuning, conntest.TuningOf(t, dialled))
			require.Equal(t, conntest.DefaultTuning, conntest.TuningOf(t, accept(t, ln)))
		}
	})
}
