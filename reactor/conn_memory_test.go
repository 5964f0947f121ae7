package reactor_test

import (
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// C3
func TestUnusedInputTakesAtMostTwiceItsSize(t *testing.T) {
	const size = 6 << 20
	data := conntest.Noise(0, size)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		_, peer := r.Pair(conntest.Script{Data: useNothing}, reactor.ConnConfig{})
		before := liveHeap()
		peer.Pour(data)
		awaitBytesRead(t, r, size)
		require.Less(t, liveHeap(), before+2*size)
	})
}

// 224 bytes is a size class of Go's allocator. See BenchmarkIdleConnection.
func TestConnStaysSmall(t *testing.T) {
	require.LessOrEqual(t, unsafe.Sizeof(reactor.Conn{}), uintptr(224))
}

func TestMovingAmongAFewTimeoutsAllocatesNothing(t *testing.T) {
	c := reactortest.New(t, reactor.Config{}).Accept(conntest.Echo, reactor.ConnConfig{}).Conn()
	require.Zero(t, testing.AllocsPerRun(10, func() {
		for i := range 8 {
			c.SetTimeouts(reactor.Timeouts{Idle: time.Duration(i) * time.Second})
		}
	}))
}

func TestEqualDialsShareTheirSettingsUntilTheLastHasClosed(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	var peers []*reactortest.Peer
	for i := range 6 {
		peers = append(peers, sim.Dial(conntest.Echo, reactor.ConnConfig{MaxInput: 100 + i%2}))
	}
	require.Equal(t, 2, reactor.Origins(sim.Loop()))
	require.NotEqual(t, peers[0].Conn().LocalAddr().String(), peers[2].Conn().LocalAddr().String())
	for _, peer := range peers {
		peer.Reset()
	}
	require.Zero(t, reactor.Origins(sim.Loop()))
}
