package reactor_test

import (
	"crypto/tls"
	"math"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

// stubborn echoes, and takes no notice of OnShutdown.
var stubborn = conntest.Script{Data: conntest.Echo, Shutdown: func(*reactor.Conn) {}}

// oneBytePreface is done once the peer has sent a byte.
var oneBytePreface = reactor.ConnConfig{Prefaces: []reactor.Preface{
	func(_ *reactor.Conn, in []byte) (int, bool) { return min(len(in), 1), len(in) > 0 },
}}

func listenOnSim(t testing.TB, h reactor.Handler, cfg reactor.ConnConfig) (*reactortest.Sim, *reactor.Listener) {
	t.Helper()
	sim := reactortest.New(t, reactor.Config{})
	ln, err := sim.Loop().Group().Listen("tcp", ":0", h, reactor.ListenConfig{ConnConfig: cfg})
	require.NoError(t, err)
	return sim, ln
}

func openMany(t *testing.T, ln *reactor.Listener, h *conntest.Recorder, n int) (ends []*conntest.End, peers []*conntest.Peer) {
	t.Helper()
	for range n {
		peers = append(peers, conntest.Dial(t, ln.Addr()))
		ends = append(ends, h.Next())
	}
	return ends, peers
}

func awaitAccepted(t *testing.T, ln *reactor.Listener, n uint64) {
	t.Helper()
	testkit.Eventually(t, "the listener has accepted them", func() bool { return ln.Stats().Accepted == n })
}

func requireResult(t *testing.T, want int, f *tasks.Future[int]) {
	t.Helper()
	got, err := f.Result()
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// eachWayToAccept runs test on two loops, with every way in which a connection can reach them.
func eachWayToAccept(t *testing.T, test func(*testing.T, *conntest.Rig, reactor.ListenConfig)) {
	for name, way := range map[string]struct{ reusePort, boss bool }{
		"dealt": {}, "ReusePort": {reusePort: true}, "Acceptors": {boss: true}, "both": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
				cfg := reactor.ListenConfig{ReusePort: way.reusePort}
				if b, _ := r.Backend(); way.boss {
					cfg.Acceptors = conntest.New(t, reactor.Config{Backend: b, Loops: 2}).Group
				}
				test(t, r, cfg)
			})
		})
	}
}

// C36
func TestDrainEndsItsOwnConnectionsAndNoOthers(t *testing.T) {
	eachWayToAccept(t, func(t *testing.T, r *conntest.Rig, cfg reactor.ListenConfig) {
		var ln *reactor.Listener
		h := conntest.Record(t, conntest.Script{Shutdown: func(c *reactor.Conn) {
			assert.True(t, ln.Closed().IsDone(), "the address is free")
			_, _ = c.Write([]byte("bye"))
			_ = c.Close()
		}})
		ln = r.Serve(h, cfg)
		ends, peers := openMany(t, ln, h, 6)
		accepted, acceptedPeer := r.Pair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
		dialled, dialledPeer := r.DialledPair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})

		drained := ln.Drain(time.Hour)
		for _, peer := range peers {
			peer.Expect("bye")
			peer.ExpectEOF()
			peer.Hangup()
		}
		require.Zero(t, looptest.Value(t, drained))
		require.True(t, ln.Drained().IsDone())
		require.Equal(t, reactor.ListenerStats{Accepted: 6, Closed: reactor.CloseCounts{Orderly: 6}}, ln.Stats())
		for _, end := range ends {
			require.Equal(t, []string{"open", "shutdown", "close"}, end.Events())
		}
		for _, l := range r.Loops() {
			looptest.Run(t, l, looptest.Nothing)
		}
		require.Zero(t, r.Baseline().Timers)

		acceptedPeer.Echo("still here")
		dialledPeer.Echo("still here")
		require.Equal(t, []string{"open", "data"}, accepted.Events())
		require.Equal(t, []string{"open", "data"}, dialled.Events())
		acceptedPeer.Hangup()
		dialledPeer.Hangup()
	})
}

// C36, C18
func TestDrainTimeoutResetsOnlyUnfinishedStreams(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, stubborn)
		ln := r.Serve(h, reactor.ListenConfig{})
		ends, peers := openMany(t, ln, h, 2)
		ends[1].Do(func(c *reactor.Conn) { assert.NoError(t, c.CloseWrite()) })

		require.Equal(t, 2, looptest.Value(t, ln.Drain(0)))
		peers[0].ExpectReset()
		peers[1].ExpectEOF()
		for _, end := range ends {
			require.Equal(t, []string{"open", "shutdown", "close"}, end.Events())
			require.ErrorIs(t, end.Err(), tasks.ErrShutdown)
			require.ErrorIs(t, end.Err(), os.ErrDeadlineExceeded)
		}
	})
}

// C36
func TestDrainWithNoTimeStillSendsAShortGoodbye(t *testing.T) {
	sim, ln := listenOnSim(t, conntest.Record(t, conntest.Script{Shutdown: func(c *reactor.Conn) {
		_, _ = c.Write([]byte("bye"))
		_ = c.Close()
	}}), reactor.ConnConfig{})
	peer := sim.Connect(ln.Addr())
	peer.Stall() // The goodbye stays in the kernel, where a reset would destroy it.
	drained := ln.Drain(0)
	sim.Settle()
	requireResult(t, 1, drained)
	peer.Resume()
	peer.Expect("bye")
	require.True(t, peer.EOF())
}

// C36
func TestLaterDrainCanOnlyBringTheTimeoutForward(t *testing.T) {
	h := conntest.Record(t, stubborn)
	sim, ln := listenOnSim(t, h, reactor.ConnConfig{})
	peer := sim.Connect(ln.Addr())

	require.ErrorIs(t, looptest.Err(ln.Drain(-1)), reactor.ErrConfig)
	sim.Settle()
	require.False(t, ln.Closed().IsDone())

	drained := ln.Drain(math.MaxInt64)
	require.False(t, drained.Cancel())
	sim.Advance(time.Hour)
	require.Same(t, drained, ln.Drain(time.Minute))
	require.Same(t, drained, ln.Drain(time.Hour))
	sim.Advance(time.Minute - 1)
	require.False(t, peer.Closed())
	sim.Advance(1)
	requireResult(t, 1, drained)
	require.Equal(t, []string{"open", "shutdown", "close"}, h.Next().Events())

	require.Same(t, drained, ln.Drain(0))
	sim.Settle()
	require.Zero(t, sim.Loop().Stats().Timers)
}

// C36
func TestRepeatedDrainsQueueNothingForABusyLoop(t *testing.T) {
	sim, ln := listenOnSim(t, conntest.Record(t, stubborn), reactor.ConnConfig{})
	sim.Connect(ln.Addr())
	timeout := time.Hour
	require.Zero(t, testing.AllocsPerRun(1000, func() {
		timeout--
		ln.Drain(timeout)
	}))
}

// C36
func TestDrainAfterCloseOrWithNobodyLeft(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{})
		ln := r.Serve(h, reactor.ListenConfig{})
		peer := conntest.Dial(t, ln.Addr())
		h.Next()
		require.NoError(t, ln.Close())
		drained := ln.Drain(time.Hour)
		peer.ExpectEOF()
		peer.Hangup()
		require.Zero(t, looptest.Value(t, drained))

		require.Zero(t, looptest.Value(t, r.Serve(h, reactor.ListenConfig{}).Drain(time.Hour)))

		ln = r.Serve(h, reactor.ListenConfig{})
		require.NoError(t, r.Close())
		require.Zero(t, looptest.Value(t, ln.Drain(time.Hour)))
		looptest.Value(t, ln.Each(func(*reactor.Conn) { t.Error("there is nobody to visit") }))
	})
}

// C36, C1
func TestDrainAndEachFromACallbackDoNotNest(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		listener, drained := make(chan *reactor.Listener, 1), make(chan *tasks.Future[int], 2)
		var order looptest.Log[string]
		h := conntest.Record(t, conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
			ln := <-listener
			_, err := ln.Each(func(visited *reactor.Conn) {
				if visited == c {
					order.Add("visit")
				}
			}).Wait(t.Context())
			assert.ErrorIs(t, err, tasks.ErrDeadlock)
			_, err = ln.Drain(0).Wait(t.Context())
			assert.ErrorIs(t, err, tasks.ErrDeadlock)
			drained <- ln.Drain(0)
			order.Add("data")
			return len(in)
		}})
		ln := r.Serve(h, reactor.ListenConfig{})
		listener <- ln
		ends, peers := openMany(t, ln, h, 2)
		peers[0].Send("quit")
		require.Equal(t, 2, looptest.Value(t, testkit.Receive(t, drained)))
		require.Equal(t, []string{"open", "data", "shutdown", "close"}, ends[0].Events())
		require.Equal(t, []string{"data", "visit"}, order.Take())
	})
}

// C36
func TestDrainIncludesConnectionsOnTheirWayToALoop(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, workers *conntest.Rig) {
		b, _ := workers.Backend()
		boss, h := conntest.New(t, reactor.Config{Backend: b}), conntest.Record(t, stubborn)
		ln := workers.Serve(h, reactor.ListenConfig{Acceptors: boss.Group})
		release := looptest.Block(t, workers)
		dialMany(t, ln.Addr(), 5)
		awaitAccepted(t, ln, 5)
		require.Equal(t, 5, ln.Stats().Open)

		drained := ln.Drain(0)
		looptest.Value(t, ln.Closed())
		release()
		require.Equal(t, 5, looptest.Value(t, drained))
		for range 5 {
			require.Equal(t, []string{"open", "shutdown", "close"}, h.Next().Events())
		}
	})
}

// C36, C25
func TestDrainLetsAHandshakeFinish(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		cfg, h := conntest.SelfSigned(), conntest.Record(t, stubborn)
		ln := r.Serve(h, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: cfg}})
		secure := func(c net.Conn) *conntest.Peer { return conntest.NewPeer(t, tls.Client(c, cfg)) }
		peers := dialMany(t, ln.Addr(), 3) // Early, late and silent.
		secure(peers[0]).Echo("early")
		awaitAccepted(t, ln, 3)

		drained := ln.Drain(time.Hour)
		h.Next().Await("shutdown")
		secure(peers[1]).Echo("late")
		h.Next().Await("shutdown")

		ln.Drain(0)
		require.Equal(t, 3, looptest.Value(t, drained))
		require.Zero(t, h.Waiting())
		require.Equal(t, reactor.CloseCounts{Shutdown: 3}, ln.Stats().Closed)
	})
}

// C36, C31
func TestRequestThatComesWithALatePrefaceIsAnswered(t *testing.T) {
	h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
	sim, ln := listenOnSim(t, h, oneBytePreface)
	peer := sim.Connect(ln.Addr())
	drained := ln.Drain(time.Minute)
	sim.Advance(time.Second)
	peer.Send(">request")
	peer.Expect("request")
	require.True(t, peer.EOF())
	peer.CloseWrite()
	requireResult(t, 0, drained)
	require.Equal(t, []string{"open", "data", "shutdown", "close"}, h.Next().Events())
}

// C36, C18
func TestDrainAndShutdownGiveOneOnShutdownInEitherOrder(t *testing.T) {
	for name, drainFirst := range map[string]bool{"Drain first": true, "Shutdown first": false} {
		t.Run(name, func(t *testing.T) {
			h := conntest.Record(t, stubborn)
			sim, ln := listenOnSim(t, h, reactor.ConnConfig{})
			sim.Connect(ln.Addr())
			if drainFirst {
				ln.Drain(time.Second)
				sim.Settle()
			}
			sim.Shutdown(time.Hour)
			drained := ln.Drain(time.Second)
			sim.Advance(time.Second)
			require.Equal(t, []string{"open", "shutdown", "close"}, h.Next().Events())
			require.Equal(t, 1, looptest.Value(t, drained))
		})
	}
}

// C36, L14
func TestDrainOutlivesARebuildAndTheLoopsThatEnd(t *testing.T) {
	eachWayToAccept(t, func(t *testing.T, r *conntest.Rig, cfg reactor.ListenConfig) {
		h := conntest.Record(t, stubborn)
		ln := r.Serve(h, cfg)
		ends, peers := openMany(t, ln, h, 8)
		drained := ln.Drain(time.Hour)
		looptest.Value(t, r.RebuildToward(reactor.Epoll))
		left, gone := 0, r.Loops()[1] // Without Acceptors, it has been accepting.
		for i, end := range ends {
			end.Await("shutdown")
			peers[i].Echo("served meanwhile")
			if end.Conn.Loop() != gone {
				left++
			}
		}
		looptest.Value(t, gone.Shutdown(0, 0))
		if cfg.Acceptors != nil {
			require.NoError(t, cfg.Acceptors.Close())
		}

		ln.Drain(0)
		require.Equal(t, left, looptest.Value(t, drained))
		for _, end := range ends {
			require.Equal(t, []string{"open", "shutdown", "data", "close"}, end.Events())
		}
	})
}

// C36, C33
func TestDrainLeavesADetachedConnectionAlone(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		detached := make(chan *tasks.Future[net.Conn], 1)
		h := conntest.Record(t, conntest.Script{Shutdown: func(c *reactor.Conn) { detached <- c.Detach() }})
		ln := r.Serve(h, reactor.ListenConfig{})
		_, peers := openMany(t, ln, h, 1)
		require.Zero(t, looptest.Value(t, ln.Drain(time.Hour)))
		require.Equal(t, reactor.CloseCounts{Detached: 1}, ln.Stats().Closed)

		conntest.NewPeer(t, looptest.Value(t, testkit.Receive(t, detached))).Send("still here")
		peers[0].Expect("still here")
	})
}
