package reactor_test

import (
	"context"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/codec"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

func withLayers(layers ...reactor.Layer) reactor.ConnConfig {
	return reactor.ConnConfig{Layers: layers}
}

// tracer logs each callback before it passes that on.
type tracer struct {
	next reactor.Handler
	name string
	log  *looptest.Log[string]
}

func tracing(name string, log *looptest.Log[string]) reactor.Layer {
	return func(next reactor.Handler) reactor.Handler { return tracer{next, name, log} }
}

func (l tracer) note(event string) reactor.Handler {
	l.log.Add(l.name + event)
	return l.next
}

func (l tracer) OnOpen(c *reactor.Conn)             { l.note("open").OnOpen(c) }
func (l tracer) OnEOF(c *reactor.Conn, rest []byte) { l.note("eof "+string(rest)).OnEOF(c, rest) }
func (l tracer) OnDrain(c *reactor.Conn)            { l.note("drain").OnDrain(c) }
func (l tracer) OnShutdown(c *reactor.Conn)         { l.note("shutdown").OnShutdown(c) }
func (l tracer) OnClose(c *reactor.Conn, err error) { l.note("close").OnClose(c, err) }

func (l tracer) OnData(c *reactor.Conn, in []byte) int {
	return l.note("data "+string(in)).OnData(c, in)
}

// doorkeeper decides about OnOpen, and passes all else on.
type doorkeeper struct {
	reactor.Handler
	decide func(c *reactor.Conn, open func())
}

func keepingDoor(decide func(c *reactor.Conn, open func())) reactor.Layer {
	return func(next reactor.Handler) reactor.Handler { return doorkeeper{next, decide} }
}

func (l doorkeeper) OnOpen(c *reactor.Conn) { l.decide(c, func() { l.Handler.OnOpen(c) }) }

// byteCounter adds up the input that is used.
type byteCounter struct {
	reactor.Handler
	total *atomic.Int64
}

func countingBytes(total *atomic.Int64) reactor.Layer {
	return func(next reactor.Handler) reactor.Handler { return &byteCounter{next, total} }
}

func (l *byteCounter) OnData(c *reactor.Conn, in []byte) int {
	used := l.Handler.OnData(c, in)
	l.total.Add(int64(used))
	return used
}

// C30
func TestLayersSeeEveryCallbackOutermostFirst(t *testing.T) {
	var log looptest.Log[string]
	sim, end, peer := simPair(t, conntest.Script{Data: useNothing, EOF: conntest.StayOpen}, withLayers(tracing("a ", &log), tracing("b ", &log)))
	peer.Send("x")
	peer.CloseWrite()
	end.Conn.Write(conntest.Noise(0, 1<<20))
	sim.Settle()
	sim.Shutdown(time.Second)
	require.NoError(t, peer.Err())

	var want []string
	for _, event := range []string{"open", "data x", "eof x", "drain", "shutdown", "close"} {
		want = append(want, "a "+event, "b "+event)
	}
	require.Equal(t, want, log.Take())
	require.Equal(t, []string{"open", "data", "eof", "drain", "shutdown", "close"}, end.Events())
}

// C30
func TestLayerIsMadeOnceAndServesAllLoops(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		var total atomic.Int64
		made, h := 0, conntest.Record(t, conntest.Script{Data: conntest.Echo})
		cfg := withLayers(func(next reactor.Handler) reactor.Handler {
			made++
			return countingBytes(&total)(next)
		})
		ln := r.Serve(h, reactor.ListenConfig{ConnConfig: cfg})
		require.Equal(t, 1, made)
		for _, peer := range dialMany(t, ln.Addr(), 4) {
			peer.Echo("hello")
			peer.Hangup()
		}
		end, peer := r.DialledPair(conntest.Script{Data: conntest.Echo}, cfg)
		peer.Echo("hello")
		peer.Hangup()
		for _, end := range []*conntest.End{end, h.Next(), h.Next(), h.Next(), h.Next()} {
			require.NoError(t, end.Err())
		}
		require.Equal(t, 2, made)
		require.EqualValues(t, 25, total.Load())
	})
}

// C26, C30
func TestLayerStaysAcrossSetHandlerAndStartTLS(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var log looptest.Log[string]
		lines := codec.Lines(16)
		ln := r.Serve(lines.Handler(func(c *reactor.Conn, _ []byte) {
			c.Write([]byte("go ahead"))
			c.SetHandler(conntest.Echo)
			c.StartTLS(conntest.SelfSigned(), nil)
		}, nil), reactor.ListenConfig{ConnConfig: withLayers(tracing("", &log))})

		peer := conntest.Dial(t, ln.Addr())
		peer.Send("STARTTLS\n")
		peer.Expect("go ahead")
		peer = conntest.NewPeer(t, tls.Client(peer.Conn, conntest.SelfSigned()))
		peer.Echo("secret")
		peer.CloseWrite()
		require.Equal(t, []string{"open", "data STARTTLS\n", "data secret", "eof ", "close"}, log.Await(t, 5))
	})
}

// C2, C30
func TestCodecBeneathALayerKeepsItsPlaceAndItsNeed(t *testing.T) {
	var log looptest.Log[string]
	sim, frames := reactortest.New(t, reactor.Config{}), codec.VarintLength(16)
	peer := sim.Accept(frames.Handler(func(c *reactor.Conn, frame []byte) {
		c.Write(frame)
		if string(frame) == "raw" {
			c.SetHandler(conntest.Echo)
		}
	}, nil), withLayers(tracing("", &log)))
	peer.Trickle("\x03one")
	peer.Send("\x03raw\x03two")
	peer.Expect("oneraw\x03two")
	require.Equal(t, []string{"open", "data \x03", "data \x03one", "data \x03raw\x03two", "data \x03two"}, log.Take())
}

// C30
func TestNothingBeneathALayerHearsOfAConnectionItTurnsAway(t *testing.T) {
	for name, refuse := range map[string]func(*reactor.Conn){
		"Close":          func(c *reactor.Conn) { c.Close() },
		"CloseWithError": func(c *reactor.Conn) { _ = c.CloseWithError(errTestCause) },
		"Abort":          func(c *reactor.Conn) { c.Abort(errTestCause) },
	} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
				var log looptest.Log[string]
				h := conntest.Record(t, conntest.Script{})
				cfg := withLayers(tracing("outer ", &log), keepingDoor(func(c *reactor.Conn, _ func()) { refuse(c) }), tracing("inner ", &log))

				server := conntest.Listen(t, "tcp", "127.0.0.1:0")
				dialled := r.Next().Dial(t.Context(), "tcp", server.Addr().String(), h, cfg)
				conntest.Accept(t, server).Hangup()
				if err := looptest.Outcome(t, dialled); name == "Close" {
					require.ErrorContains(t, err, "Layer")
				} else {
					require.ErrorIs(t, err, errTestCause)
				}
				require.Equal(t, []string{"outer open", "outer close"}, log.Await(t, 2))

				r.Network = "unix" // Over TCP, a quick reset could fail the peer's own dial.
				conntest.Dial(t, r.Serve(h, reactor.ListenConfig{ConnConfig: cfg}).Addr()).Hangup()
				require.Equal(t, []string{"outer open", "outer close"}, log.Await(t, 2))
				require.Zero(t, h.Waiting())
			})
		})
	}
}

// C30
func TestConnectionEndsIfALayerPutsOffOnOpen(t *testing.T) {
	sim, h := reactortest.New(t, reactor.Config{}), conntest.Record(t, conntest.Script{})
	var openLate func()
	peer := sim.Accept(h, withLayers(keepingDoor(func(_ *reactor.Conn, open func()) { openLate = open })))
	require.True(t, peer.EOF())
	openLate()
	peer.CloseWrite()
	require.ErrorContains(t, peer.Err(), "did not pass OnOpen on")
	require.Zero(t, h.Waiting())
}

// C11, C30
func TestHoldsAndThePauseDoNotEndEachOther(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		_, end, peer := simPair(t, conntest.Script{Data: conntest.Echo}, reactor.ConnConfig{})
		var holds []func()
		paused, owed := false, ""
		for range 30 {
			switch n := random.IntN(5); {
			case n == 0:
				holds = append(holds, end.Conn.HoldRead())
			case n == 1:
				paused = true
				end.Conn.PauseRead()
			case n == 2 || len(holds) == 0:
				paused = false
				end.Conn.ResumeRead()
			default:
				holds[0]()
				holds[0]()
				holds = holds[1:]
			}
			peer.Send("x")
			want := ""
			owed += "x"
			if !paused && len(holds) == 0 {
				want, owed = owed, ""
			}
			require.Equal(t, want, peer.Received(), "seed %d", seed)
		}
	}
}

// C30
func TestDialFailsUnheardIfALayerPutsOffOnOpen(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		h, server := conntest.Record(t, conntest.Script{}), conntest.Listen(t, "tcp", "127.0.0.1:0")
		dialled := r.Next().Dial(t.Context(), "tcp", server.Addr().String(), h, withLayers(keepingDoor(func(c *reactor.Conn, open func()) {
			reactor.Offload(c, nil, func(context.Context) (int, error) { return 0, nil }, func(int, error) { open() })
		})))
		peer := conntest.Accept(t, server)
		peer.ExpectEOF()
		peer.Hangup()
		require.ErrorContains(t, looptest.Outcome(t, dialled), "Layer")
		require.Zero(t, h.Waiting())
	})
}

// C4, C30
func TestPanicInOrBeneathALayerIsReportedOnce(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var log looptest.Log[string]
		end, peer := r.Pair(conntest.Script{Data: func(*reactor.Conn, []byte) int { panic("handler") }}, withLayers(tracing("", &log)))
		peer.Send("x")
		require.ErrorIs(t, end.Err(), tasks.ErrPanic)
		require.Equal(t, []string{"open", "data x", "close"}, log.Take())
		looptest.Reported(t, &r.Reports, tasks.ErrPanic)

		h, server := conntest.Record(t, conntest.Script{}), conntest.Listen(t, "tcp", "127.0.0.1:0")
		cfg := withLayers(keepingDoor(func(*reactor.Conn, func()) { panic("layer") }))
		require.ErrorIs(t, looptest.Outcome(t, r.Next().Dial(t.Context(), "tcp", server.Addr().String(), h, cfg)), tasks.ErrPanic)
		looptest.Reported(t, &r.Reports, tasks.ErrPanic)
		require.Zero(t, h.Waiting())
	})
}

// C30
func TestSetHandlerWithALayersNextIsReportedOnce(t *testing.T) {
	var reports looptest.Log[error]
	var next reactor.Handler
	sim := reactortest.New(t, reactor.Config{OnError: reports.Add})
	peer := sim.Accept(conntest.Echo, withLayers(func(h reactor.Handler) reactor.Handler {
		next = h
		return h
	}))
	peer.Conn().SetHandler(next)
	peer.Send("x")
	require.ErrorContains(t, peer.Err(), "use a Key")
	looptest.Reported(t, &reports, tasks.ErrPanic)
}

// C30
func TestLayersAreCheckedByListenAndDial(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var total atomic.Int64
		most := slices.Repeat([]reactor.Layer{countingBytes(&total)}, 255)
		ln := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: withLayers(most...)})
		conntest.Dial(t, ln.Addr()).Echo("x")
		require.EqualValues(t, 255, total.Load())

		for want, cfg := range map[string]reactor.ConnConfig{
			"256 Layers":     withLayers(append(most, most[0])...),
			"index 1 is nil": withLayers(most[0], nil),
			"nil Handler":    withLayers(func(reactor.Handler) reactor.Handler { return reactor.HandlerFunc(nil) }),
		} {
			_, listenErr := r.Listen("tcp", "127.0.0.1:0", conntest.Echo, reactor.ListenConfig{ConnConfig: cfg})
			dialErr := looptest.Outcome(t, r.Next().Dial(t.Context(), "tcp", ln.Addr().String(), conntest.Echo, cfg))
			for _, err := range []error{listenErr, dialErr} {
				assert.ErrorIs(t, err, reactor.ErrConfig)
				assert.ErrorContains(t, err, want)
			}
		}
	})
}

// C30
func TestMessageThroughALayerAndAKeyAllocatesNothing(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var total atomic.Int64
		var received reactor.Key[int]
		ln := r.Serve(reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
			received.Set(c, received.Get(c)+len(in))
			return conntest.Echo(c, in)
		}), reactor.ListenConfig{ConnConfig: withLayers(countingBytes(&total))})
		peer, message := conntest.Dial(t, ln.Addr()), make([]byte, 64)
		var err error
		require.Zero(t, testing.AllocsPerRun(200, func() {
			if _, err = peer.Write(message); err == nil {
				_, err = io.ReadFull(peer, message)
			}
		}))
		require.NoError(t, err)
	})
}

// C30
func TestWrittenCountsAllOutputThatWasTaken(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		const piece = 200 << 10
		data, h := conntest.Noise(0, piece), conntest.Record(t, conntest.Script{})
		file := fileOf(t, data)
		for _, secure := range []*tls.Config{nil, conntest.SelfSigned()} {
			peer := conntest.Dial(t, r.Serve(h, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: secure}}).Addr())
			if secure != nil {
				peer = conntest.NewPeer(t, tls.Client(peer.Conn, secure))
			}
			peer.Send("x")
			end := h.Next()
			require.NoError(t, end.Handle().Send(t.Context(), []byte("y")))
			peer.Expect("y")
			end.Do(func(c *reactor.Conn) {
				c.Write(data)
				c.WriteShared(data)
				c.SendFile(file, 0, piece)
				assert.EqualValues(t, 1+3*piece, c.Written(), "before it is sent")
				c.Close()
				c.Write(data)
			})
			require.NoError(t, peer.Drain())
			peer.Hangup()
			require.NoError(t, end.Err())
			end.Do(func(c *reactor.Conn) { assert.EqualValues(t, 1+3*piece, c.Written(), "after OnClose") })
		}
	})
}

// C2, C11, C17
func TestHoldWithdrawsTheInputAndStopsIdleTimeouts(t *testing.T) {
	var release func()
	sim, _, peer := simPair(t, conntest.Script{Data: func(c *reactor.Conn, in []byte) int {
		release = c.HoldRead()
		assert.True(t, c.InputWithdrawn())
		return len(in)
	}}, withTimeouts(readIdleMinute))
	peer.Send("x")
	sim.Advance(time.Hour)
	release()
	sim.Advance(time.Minute - 1)
	require.False(t, peer.Closed())
	sim.Advance(1)
	require.True(t, peer.Closed())
}
