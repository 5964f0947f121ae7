package reactor_test

import (
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// BenchmarkLayer reports how much more of the loop's CPU time an echo takes through one counting
// layer, which should be under 2%. Short runs with and without it alternate on one loop, so that
// both meet the same noise. The case with no layer shows how much of that is left.
func BenchmarkLayer(b *testing.B) {
	for layers, name := range []string{"none", "counting"} {
		b.Run(name, func(b *testing.B) {
			looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
				cfg := withLayers(slices.Repeat([]reactor.Layer{countingBytes(new(atomic.Int64))}, layers)...)
				plain, layered := echoPeers(b, g, reactor.ConnConfig{}), echoPeers(b, g, cfg)
				var costs, ratios []float64
				for b.Loop() {
					without, with := loopTimePerEcho(b, g.Next(), plain), loopTimePerEcho(b, g.Next(), layered)
					costs, ratios = append(costs, with), append(ratios, with/without)
				}
				slices.Sort(costs)
				slices.Sort(ratios)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(costs[len(costs)/2], "loop-ns/echo")
				b.ReportMetric(100*(ratios[len(ratios)/2]-1), "%-more")
			})
		})
	}
}

// BenchmarkLayerCall times only what the counting layer adds to a message, which the noise
// of sockets can hide.
func BenchmarkLayerCall(b *testing.B) {
	var outermost reactor.Handler
	peer := reactortest.New(b, reactor.Config{}).Accept(reactor.BaseHandler{}, withLayers(func(next reactor.Handler) reactor.Handler {
		outermost = countingBytes(new(atomic.Int64))(next)
		return outermost
	}))
	c, message := peer.Conn(), make([]byte, 64)
	b.ReportAllocs()
	for b.Loop() {
		outermost.OnData(c, message)
	}
}

func echoPeers(b *testing.B, g *reactor.Group, cfg reactor.ConnConfig) []net.Conn {
	ln, err := g.Listen("tcp", "127.0.0.1:0", conntest.Echo, reactor.ListenConfig{ConnConfig: cfg})
	require.NoError(b, err)
	peers := make([]net.Conn, 64)
	for i := range peers {
		peers[i] = conntest.Dial(b, ln.Addr())
	}
	return peers
}

// loopTimePerEcho has all peers send while the loop is held. So it works as under full
// load, and no time for sleeping and waking hides that of the layer.
func loopTimePerEcho(b *testing.B, l *reactor.Loop, peers []net.Conn) float64 {
	var before, after unix.Timespec
	message := make([]byte, 64)
	looptest.Run(b, l, func() {
		for _, peer := range peers {
			_, err := peer.Write(message)
			assert.NoError(b, err)
		}
		assert.NoError(b, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before))
	})
	for _, peer := range peers {
		_, err := io.ReadFull(peer, message)
		require.NoError(b, err)
	}
	looptest.Run(b, l, func() { assert.NoError(b, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)) })
	return float64(after.Nano()-before.Nano()) / float64(len(peers))
}
