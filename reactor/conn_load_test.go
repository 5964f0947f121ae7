package reactor_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	epoll "github.com/ringloop/ringloop/fallback_epoll"
	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/ring"
)

// C2, C7
func Test64ClientsGetEveryByteBackInOrder(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		peers := dialMany(t, r.Serve(conntest.Echo, reactor.ListenConfig{}).Addr(), 64)
		together(t, len(peers), func(i int) error { return echoInPieces(peers[i], conntest.Noise(i, 2<<20), i) })
	})
}

// C6
func TestHundredsOfClientsShareATinySelector(t *testing.T) {
	for name, cfg := range map[string]reactor.Config{
		"few buffers": {IOURing: ring.Options{Buffers: 8, BulkBuffers: 1}, Epoll: epoll.Options{BufferSize: 512}},
		"short queue": {IOURing: ring.Options{CompletionQueue: 64}, Epoll: epoll.Options{Events: 8}},
	} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, cfg, func(t *testing.T, r *conntest.Rig) {
				peers := dialMany(t, r.Serve(conntest.Echo, reactor.ListenConfig{}).Addr(), 300)
				together(t, len(peers), func(i int) error { return echoInPieces(peers[i], conntest.Noise(i, 1+30*i), i) })
				requireAsleep(t, r.Group)
			})
		})
	}
}

// C6, C11
func TestPausedConnectionsHoldNoReceiveBuffers(t *testing.T) {
	conntest.Each(t, reactor.Config{IOURing: ring.Options{Buffers: 2, BulkBuffers: 1}}, func(t *testing.T, r *conntest.Rig) {
		for range 8 {
			_, peer := r.Pair(conntest.Script{Open: (*reactor.Conn).PauseRead}, reactor.ConnConfig{})
			peer.Pour(conntest.Noise(0, 1<<20))
		}
		awaitBytesRead(t, r, 8*64<<10)
		_, peer := r.Pair(conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
		peer.Echo(string(conntest.Noise(0, 10_000)))
	})
}

// C6
func TestFloodsHaveAShareOfEachTurn(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		data, readInTurn := conntest.Noise(0, 16<<20), map[uint64]int{}
		end, peer := r.Pair(conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
			readInTurn[c.Loop().Stats().Turns] += len(in)
			return len(in)
		}}, reactor.ConnConfig{})
		require.NoError(t, testkit.Receive(t, peer.Pour(data)))
		peer.Hangup()
		require.NoError(t, end.Err())
		require.Less(t, slices.Max(slices.Collect(maps.Values(readInTurn))), mostHeld)
	})

	// A peer that takes all it is given, at once.
	kernel := sim.New(sim.Config{NeverBlock: true, SocketBuffer: 16 << 20})
	g, stepper, err := hook.NewSteppedGroup(reactor.Config{}, hook.Machine{System: kernel, NewSelector: kernel.NewSelector})
	require.NoError(t, err)
	defer stepper.Close()
	l := g.(*reactor.Group).Next()
	fd, _ := kernel.Pair()
	c, err := hook.Attach(l, hook.Socket{FD: fd, Handler: conntest.Echo, Config: reactor.ConnConfig{}}, false)
	require.NoError(t, err)
	_, _ = c.(*reactor.Conn).Write(conntest.Noise(0, 8<<20))
	for written := uint64(0); written < 8<<20; written = l.Stats().BytesWritten {
		stepper.Turn(0)
		require.LessOrEqual(t, l.Stats().BytesWritten-written, uint64(2<<20))
	}
}

func TestEchoedMessageAllocatesNothing(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		timeouts := withTimeouts(reactor.Timeouts{ReadIdle: time.Hour, WriteStall: time.Hour})
		for _, cfg := range []reactor.ConnConfig{{}, timeouts} {
			peer := conntest.Dial(t, r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: cfg}).Addr())
			for _, size := range []int{64, 32 << 10} {
				message := make([]byte, size)
				var err error
				require.Zero(t, testing.AllocsPerRun(200, func() {
					if _, err = peer.Write(message); err == nil {
						_, err = io.ReadFull(peer, message)
					}
				}))
				require.NoError(t, err)
			}
		}
	})
}

// L7
func TestIdleConnectionsTakeNoTurnsBuffersOrTimers(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for _, peer := range dialMany(t, r.Serve(conntest.Echo, reactor.ListenConfig{}).Addr(), 10) {
			peer.Echo("once")
		}
		requireAsleep(t, r.Group)
		require.Zero(t, r.Stats().Timers)
		looptest.Run(t, r, func() { assert.Zero(t, hook.Buffers(r.Next())) })
	})
}

func TestStatsCountConnectionsAndTheirBytes(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
		peers := dialMany(t, r.Serve(h, reactor.ListenConfig{ConnConfig: smallSockets}).Addr(), 4)
		for _, peer := range peers {
			peer.Echo("12345")
		}
		testkit.Eventually(t, "the echoes are counted", func() bool {
			s := r.Stats()
			return s.Connections == 4 && s.Loops[0].Connections == 2 && s.BytesRead == 20 && s.BytesWritten == 20 && s.QueuedOutput == 0
		})
		h.Next().Write(conntest.Noise(0, 4<<20))
		testkit.Eventually(t, "the backlog is counted", func() bool {
			s := r.Stats()
			return s.QueuedOutput > 2<<20 && s.BytesWritten+uint64(s.QueuedOutput) == 20+4<<20
		})
		for _, peer := range peers {
			peer.Reset()
		}
		testkit.Eventually(t, "nothing is left", func() bool { s := r.Stats(); return s.Connections == 0 && s.QueuedOutput == 0 })
	})
}

// L14
func TestSwitchingBackEndsDisturbsNoKindOfConnection(t *testing.T) {
	backends.RequireAll(t)
	const rounds, piece = 16, 128 << 10
	data := conntest.Noise(0, rounds*piece)
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		f, ln := fileOf(t, data), r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: smallSockets})
		echoing := conntest.Dial(t, ln.Addr())
		echoing.Pour(data)
		paused, toPaused := r.Pair(conntest.Script{Open: (*reactor.Conn).PauseRead}, smallSockets)
		poured := toPaused.Pour(data)
		closing, fromClosing := r.Pair(conntest.Script{Open: func(c *reactor.Conn) {
			assert.NoError(t, errors.Join(c.WriteShared(data), c.Close()))
		}}, smallSockets)
		_, fromFile := r.Pair(conntest.Script{Open: func(c *reactor.Conn) { c.SendFile(f, 0, rounds*piece) }}, smallSockets)
		hanging, answer := boundPort(t, true)
		dialled := r.Next().Dial(t.Context(), "tcp", hanging.String(), conntest.Echo, reactor.ConnConfig{})

		for round := range rounds {
			to := backends.Toward(r.Group, []reactor.Backend{reactor.Epoll, reactor.IOURing}[round%2])
			rebuilt := r.Rebuild(to)
			quick := r.Next().Dial(t.Context(), "tcp", ln.Addr().String(), reactor.BaseHandler{}, reactor.ConnConfig{})
			for _, peer := range []*conntest.Peer{echoing, fromClosing, fromFile} {
				peer.ExpectBytes(data[round*piece:][:piece])
			}
			conntest.Dial(t, ln.Addr()).Echo("new")
			require.NoError(t, looptest.Value(t, quick).Close())
			looptest.Value(t, rebuilt)
			now, _ := r.Backend()
			require.Equal(t, to, now)
		}

		require.False(t, dialled.IsDone())
		server := answer()
		fromClosing.ExpectEOF()
		fromClosing.Hangup()
		require.NoError(t, closing.Err())
		require.Equal(t, []string{"open"}, paused.Events())
		paused.Do((*reactor.Conn).ResumeRead)
		require.NoError(t, testkit.Receive(t, poured))
		toPaused.Hangup()
		require.NoError(t, paused.Err())
		require.True(t, bytes.Equal(data, paused.Input()))
		looptest.Value(t, dialled) // Once the kernel sends its SYN again.
		conntest.Accept(t, server) // The one that filled the backlog.
		conntest.Accept(t, server).Echo("dialled throughout")
	})
}
