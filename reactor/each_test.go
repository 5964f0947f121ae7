package reactor_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// C36
func TestEachVisitsItsOwnConnectionsOnTheirLoops(t *testing.T) {
	eachWayToAccept(t, func(t *testing.T, r *conntest.Rig, cfg reactor.ListenConfig) {
		h := conntest.Record(t, conntest.Script{})
		ln := r.Serve(h, cfg)
		_, peers := openMany(t, ln, h, 6)
		_, acceptedPeer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		_, dialledPeer := r.DialledPair(conntest.Script{}, reactor.ConnConfig{})

		var visited looptest.Log[*reactor.Conn]
		ln.Each(func(c *reactor.Conn) { _, _ = c.Write([]byte("1")) })
		looptest.Value(t, ln.Each(func(c *reactor.Conn) {
			assert.True(t, c.Loop().InLoop())
			visited.Add(c)
			_, _ = c.Write([]byte("2"))
			_ = c.Close()
		}))
		require.Equal(t, 6, visited.Len())
		for _, peer := range peers {
			peer.Expect("12")
			peer.ExpectEOF()
			peer.Hangup()
		}
		acceptedPeer.Hangup()
		dialledPeer.Hangup()
	})
}

// C36, C4
func TestPanicInEachEndsThatConnectionAlone(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{})
		ln := r.Serve(h, reactor.ListenConfig{})
		ends, peers := openMany(t, ln, h, 2)
		looptest.Value(t, ln.Each(func(c *reactor.Conn) {
			if c == ends[0].Conn {
				panic("oops")
			}
			_, _ = c.Write([]byte("visited"))
		}))
		require.ErrorIs(t, ends[0].Err(), tasks.ErrPanic)
		looptest.Reported(t, &r.Reports, tasks.ErrPanic)
		peers[1].Expect("visited")
		peers[1].Hangup()
	})
}

// C36, G12
func TestEachCompletesIfItsLoopDies(t *testing.T) {
	g, err := reactor.NewGroup(reactor.Config{Loops: 1, OnError: func(error) {}})
	require.NoError(t, err)
	h := conntest.Record(t, conntest.Script{})
	ln, err := g.Listen("tcp", "127.0.0.1:0", h, reactor.ListenConfig{})
	require.NoError(t, err)
	openMany(t, ln, h, 2)
	looptest.Value(t, ln.Each(func(*reactor.Conn) { runtime.Goexit() }))
	require.Error(t, g.Close())
	require.Equal(t, reactor.CloseCounts{Shutdown: 2}, ln.Stats().Closed)
}

// C36
func TestEachIsSpreadOverTurns(t *testing.T) {
	sim, ln := listenOnSim(t, conntest.Echo, reactor.ConnConfig{})
	for range 300 {
		sim.Connect(ln.Addr())
	}
	visits, byTurn := make(map[*reactor.Conn]int), make(map[uint64]int)
	done := ln.Each(func(c *reactor.Conn) {
		visits[c]++
		assert.Equal(t, 1, visits[c])
		byTurn[c.Loop().Stats().Turns]++
	})
	sim.Settle()
	require.NoError(t, looptest.Err(done))
	require.Len(t, visits, 300)
	for _, n := range byTurn {
		require.LessOrEqual(t, n, 256)
	}
}

// holdBackOpen is a layer that never passes OnOpen on.
type holdBackOpen struct{ reactor.Handler }

func (holdBackOpen) OnOpen(*reactor.Conn) {}

// C36
func TestEachSkipsConnectionsThatTheHandlerHasNotMet(t *testing.T) {
	for name, cfg := range map[string]reactor.ConnConfig{
		"in a preface": oneBytePreface,
		"in a layer":   {Layers: []reactor.Layer{func(next reactor.Handler) reactor.Handler { return holdBackOpen{next} }}},
	} {
		t.Run(name, func(t *testing.T) {
			sim, ln := listenOnSim(t, conntest.Echo, cfg)
			sim.Connect(ln.Addr())
			done := ln.Each(func(*reactor.Conn) { t.Error("visited") })
			sim.Settle()
			require.NoError(t, looptest.Err(done))
			require.Equal(t, 1, ln.Stats().Open)
		})
	}
}

// C36
func TestEachRefusesNilAndTooManyCalls(t *testing.T) {
	sim, ln := listenOnSim(t, conntest.Echo, reactor.ConnConfig{})
	sim.Connect(ln.Addr())
	require.ErrorIs(t, looptest.Err(ln.Each(nil)), tasks.ErrNilTask)
	for range 2 { // The places come back.
		visits := 0
		count := func(*reactor.Conn) { visits++ }
		for range 1024 {
			require.ErrorIs(t, looptest.Err(ln.Each(count)), tasks.ErrPending)
		}
		require.ErrorIs(t, looptest.Err(ln.Each(count)), tasks.ErrQueueFull)
		sim.Settle()
		require.Equal(t, 1024, visits)
	}
}

// BenchmarkEach visits 1,000 connections.
func BenchmarkEach(b *testing.B) {
	looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
		h := conntest.Record(b, conntest.Script{})
		ln, err := g.Listen("tcp", "127.0.0.1:0", h, reactor.ListenConfig{})
		require.NoError(b, err)
		for range 1000 {
			conntest.Dial(b, ln.Addr())
			h.Next()
		}
		b.ReportAllocs()
		for b.Loop() {
			<-ln.Each(func(*reactor.Conn) {}).Done()
		}
	})
}
