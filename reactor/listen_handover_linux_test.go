package reactor_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func export(t *testing.T, ln *reactor.Listener) *os.File {
	t.Helper()
	f, err := ln.File()
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// sibling returns another Rig on the back end of r.
func sibling(t *testing.T, r *conntest.Rig) *conntest.Rig {
	b, _ := r.Backend()
	return conntest.New(t, reactor.Config{Backend: b})
}

// succeed echoes on the socket of f, once its loop has fallen asleep.
func succeed(t *testing.T, next *conntest.Rig, f *os.File) {
	t.Helper()
	inherited, err := net.FileListener(f)
	require.NoError(t, err)
	_, err = next.Group.Serve(inherited, conntest.Echo, reactor.ListenConfig{})
	require.NoError(t, err)
	requireAsleep(t, next.Group)
}

// C21
func TestListenerThatOthersMakeBlockingNeverHoldsUpTheLoop(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		for _, limit := range []int{0, 16} {
			ln := r.Serve(conntest.Echo, reactor.ListenConfig{MaxConns: limit})
			shared := int(export(t, ln).Fd())
			t.Cleanup(func() { _ = unix.Shutdown(shared, unix.SHUT_RD) }) // Frees a loop that is stuck.
			for range 3 {
				require.NoError(t, unix.SetNonblock(shared, false))
				conntest.Dial(t, ln.Addr()).Echo("not stuck in accept")
			}
			require.NoError(t, unix.SetNonblock(shared, false))
			require.NoError(t, ln.Close())
		}
	})
}

// C21
func TestListenerThatOthersShutDownClosesWithAnError(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		ln := r.Serve(conntest.Echo, reactor.ListenConfig{})
		require.NoError(t, unix.Shutdown(int(export(t, ln).Fd()), unix.SHUT_RD))
		require.ErrorIs(t, looptest.Outcome(t, ln.Closed()), syscall.EINVAL)
		looptest.Reported(t, &r.Reports, syscall.EINVAL)
	})
}

// C20, C21
func TestListenerThatHasStoppedLeavesEveryPeerToItsSuccessor(t *testing.T) {
	for name, c := range map[string]struct {
		limit int
		stop  func(*conntest.Rig, *reactor.Listener)
	}{
		"Close":    {stop: func(_ *conntest.Rig, ln *reactor.Listener) { _ = ln.Close() }},
		"Pause":    {stop: func(_ *conntest.Rig, ln *reactor.Listener) { ln.Pause() }},
		"Shutdown": {stop: func(r *conntest.Rig, _ *reactor.Listener) { r.Shutdown(0, testkit.WaitLimit) }},
		"MaxConns": {limit: 1, stop: func(*conntest.Rig, *reactor.Listener) {}},
	} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, old *conntest.Rig) {
				h, next := conntest.Record(t, conntest.Script{}), sibling(t, old)
				ln := old.Serve(h, reactor.ListenConfig{MaxConns: c.limit})
				f, first := export(t, ln), conntest.Dial(t, ln.Addr())
				h.Next()

				// The old loop is in a task, and so has not told the kernel that it has stopped.
				stopped, resume := make(chan struct{}), make(chan struct{})
				require.NoError(t, old.Execute(func() {
					c.stop(old, ln)
					close(stopped)
					select {
					case <-resume:
					case <-t.Context().Done():
					}
				}))
				testkit.Receive(t, stopped)
				succeed(t, next, f)
				conntest.Dial(t, ln.Addr()).Echo("the successor is woken")

				release := looptest.Block(t, next)
				peers := dialMany(t, ln.Addr(), 3)
				close(resume)
				requireAsleep(t, old.Group)
				release()
				for _, peer := range peers {
					peer.Echo("left in the backlog")
				}
				require.Zero(t, h.Waiting())
				first.Hangup()
			})
		})
	}
}

// C21
func TestBossTakesNobodyForWorkersThatAreShuttingDown(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, workers *conntest.Rig) {
		ln := workers.Serve(uncalled(t), reactor.ListenConfig{Acceptors: sibling(t, workers).Group})
		f := export(t, ln)
		looptest.Block(t, workers)
		workers.Shutdown(0, testkit.WaitLimit)
		peer := conntest.Dial(t, ln.Addr())
		looptest.Value(t, ln.Closed())
		succeed(t, sibling(t, workers), f)
		peer.Echo("left in the backlog")
	})
}

const exitVariable = "RINGLOOP_TEST_EXIT_WHILE_SERVING"

// C21, C24
func TestPortsAreFreeOnceTheirProcessHasExited(t *testing.T) {
	const host = "127.0.0.16:0" // No other test takes a port here in between.
	if os.Getenv(exitVariable) != "" {
		r := conntest.New(t, reactor.Config{})
		stream, err := r.Listen("tcp", host, conntest.Echo, reactor.ListenConfig{})
		require.NoError(t, err)
		packets, err := r.ListenPacket("udp", host, reactor.BasePacketHandler{}, reactor.PacketConfig{})
		require.NoError(t, err)
		conntest.Dial(t, stream.Addr()).Echo("both are on the loop")
		fmt.Println(stream.Addr(), packets.Addr())
		syscall.Exit(0)
	}
	test := t.Name()
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		for range 5 {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$")
			child.Env = append(os.Environ(), exitVariable+"=1", "RINGLOOP_BACKEND="+b.String())
			said, err := child.Output()
			require.NoError(t, err, "%s", said)
			var stream, packets string
			_, err = fmt.Sscan(string(said), &stream, &packets)
			require.NoError(t, err)

			if pc, err := net.ListenPacket("udp", packets); assert.NoError(t, err) {
				require.NoError(t, pc.Close())
			}
			conntest.Listen(t, "tcp", stream)
		}
	})
}
