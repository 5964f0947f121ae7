package reactor_test

import (
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

var errTestCause = errors.New("the test's own cause")

func useNothing(*reactor.Conn, []byte) int { return 0 }

// simPair is Rig.Pair on the simulator.
func simPair(t *testing.T, s conntest.Script, cfg reactor.ConnConfig) (*reactortest.Sim, *conntest.End, *reactortest.Peer) {
	sim, h := reactortest.New(t, reactor.Config{}), conntest.Record(t, s)
	peer := sim.Accept(h, cfg)
	return sim, h.Next(), peer
}

func awaitBytesRead(t *testing.T, r *conntest.Rig, n int) {
	t.Helper()
	testkit.Eventually(t, "the loop has read it", func() bool { return r.Stats().BytesRead >= uint64(n) })
}

func allocatedBy(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// liveHeap collects twice, which also empties every sync.Pool.
func liveHeap() uint64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}

// requireAsleep waits until the loops go 10 ms without a turn, which one that spins
// never does.
func requireAsleep(t *testing.T, g *reactor.Group) {
	t.Helper()
	testkit.Eventually(t, "the loops sleep", func() bool {
		before := g.Stats()
		time.Sleep(10 * time.Millisecond)
		after := g.Stats()
		return before.Busy == 0 && after.Busy == 0 && after.Turns == before.Turns
	})
}

// smallSockets keeps the kernel from soaking up what a test wants to see queued.
var smallSockets = reactor.ConnConfig{Control: conntest.SocketBuffers(64 << 10)}

func fileOf(t *testing.T, content []byte) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	f, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// together runs fn(0) to fn(n-1) at once, and fails the test if any does.
func together(t testing.TB, n int, fn func(i int) error) {
	t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = fn(i) })
	}
	wg.Wait()
	require.NoError(t, errors.Join(errs...))
}

// echoInPieces sends data, cut at random, and checks that it comes back.
func echoInPieces(peer net.Conn, data []byte, seed int) error {
	sent := make(chan error, 1)
	go func() {
		var err error
		for cuts, rest := rand.New(rand.NewPCG(uint64(seed), 0)), data; len(rest) > 0 && err == nil; {
			var n int
			n, err = peer.Write(rest[:min(len(rest), 1+cuts.IntN(1<<cuts.IntN(19)))])
			rest = rest[n:]
		}
		sent <- err
	}()
	return errors.Join(conntest.Verify(peer, data), <-sent)
}

func dialMany(t *testing.T, addr net.Addr, n int) []*conntest.Peer {
	t.Helper()
	peers := make([]*conntest.Peer, n)
	for i := range peers {
		peers[i] = conntest.Dial(t, addr)
	}
	return peers
}

// attachToSim opens a connection whose peer can acknowledge byte by byte.
func attachToSim(t *testing.T, s *looptest.Sim, h reactor.Handler, cfg reactor.ConnConfig) *sim.Peer {
	t.Helper()
	fd, peer := s.Kernel.Pair()
	_, err := hook.Attach(s.Loop, hook.Socket{FD: fd, Handler: h, Config: cfg}, false)
	require.NoError(t, err)
	return peer
}

// mostHeld allows for a pause that comes after a ring has filled all of its buffers.
const mostHeld = 3 << 20
