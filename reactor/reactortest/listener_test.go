package reactortest_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// A server's own listener can be visited, drained and counted.
func ExampleSim_Connect() {
	t := new(fakeT) // In a test, this is the *testing.T.
	defer t.end()

	sim := reactortest.New(t, reactor.Config{})
	ln, _ := sim.Loop().Group().Listen("tcp", ":7000", shout, reactor.ListenConfig{})
	polite, slow := sim.Connect(ln.Addr()), sim.Connect(ln.Addr())

	ln.Each(func(c *reactor.Conn) { _, _ = c.Write([]byte("restarting\n")) })
	fmt.Print(polite.Received())

	slow.Stall()
	drained := ln.Drain(5 * time.Second)
	polite.CloseWrite()
	sim.Advance(5 * time.Second)

	late, _ := drained.Result()
	fmt.Println("ended by the timeout:", late)
	fmt.Println("orderly:", ln.Stats().Closed.Orderly)
	// Output:
	// restarting
	// ended by the timeout: 1
	// orderly: 1
}

func TestGroupListensOnTheUsualAddresses(t *testing.T) {
	sim := newSim(t)
	for addr, network := range map[string]string{
		":80": "tcp", "0.0.0.0:81": "tcp4", "[::]:82": "tcp", "localhost:0": "tcp", "[::1]:0": "tcp6", "192.0.2.1:80": "tcp", "/no/such/file": "unix",
	} {
		ln, err := sim.Loop().Group().Listen(network, addr, shout, reactor.ListenConfig{})
		require.NoError(t, err)
		peer := sim.Connect(ln.Addr())
		peer.Send("a\n")
		peer.Expect("A\n")
		require.Equal(t, ln.Addr().String(), peer.Conn().LocalAddr().String())
	}
	_, err := sim.Loop().Group().Listen("tcp", ":80", shout, reactor.ListenConfig{})
	require.ErrorIs(t, err, syscall.EADDRINUSE)
}

func TestPeerFromTheBacklogLearnsItsConnAndError(t *testing.T) {
	sim := newSim(t)
	ln, err := sim.Loop().Group().Listen("unix", "@test", shout, reactor.ListenConfig{MaxConns: 1})
	require.NoError(t, err)
	first, second := sim.Connect(ln.Addr()), sim.Connect(ln.Addr())
	second.Send("a\n")
	require.Empty(t, second.Received())

	first.Conn().Abort(nil)
	require.NotSame(t, first.Conn(), second.Conn())
	require.ErrorIs(t, first.Err(), reactor.ErrAborted)
	second.Expect("A\n")
	second.CloseWrite()
	require.NoError(t, second.Err())
}

func TestSimulatedListenerLeavesARealSocketFileAlone(t *testing.T) {
	sim, path := newSim(t), conntest.SocketPath(t)
	conntest.Listen(t, "unix", path)
	ln, err := sim.Loop().Group().Listen("unix", path, shout, reactor.ListenConfig{})
	require.NoError(t, err)
	require.NoError(t, ln.Close())
	sim.Settle()
	require.True(t, ln.Closed().IsDone())
	require.FileExists(t, path)
}

func TestLoopCanDialItsOwnListener(t *testing.T) {
	sim := newSim(t)
	ln, err := sim.Loop().Group().Listen("tcp", ":80", shout, reactor.ListenConfig{})
	require.NoError(t, err)
	sim.Loop().Dial(t.Context(), "tcp", "127.0.0.1:80", shout, defaults)
	sim.Settle()
	require.Equal(t, 1, ln.Stats().Open)
}
