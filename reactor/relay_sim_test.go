package reactor_test

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

// simRelay is a relay on the simulator. a and b are the peers of its connections.
type simRelay struct {
	*reactortest.Sim
	t       *testing.T
	a, b    *reactortest.Peer
	outcome *relayOutcome // Nil until it has ended.
}

var relayFlood = strings.Repeat("0123456789", 200_000)

func newSimRelay(t *testing.T, cfgA, cfgB reactor.ConnConfig) *simRelay {
	x := &simRelay{Sim: reactortest.New(t, reactor.Config{}), t: t}
	x.a, x.b = x.Accept(reactor.BaseHandler{}, cfgA), x.Accept(reactor.BaseHandler{}, cfgB)
	x.join(x.a.Conn(), x.b.Conn())
	return x
}

func (x *simRelay) join(a, b *reactor.Conn) {
	assert.NoError(x.t, reactor.Relay(a, b, func(aToB, bToA int64, err error) {
		assert.Nil(x.t, x.outcome, "done comes once")
		x.outcome = &relayOutcome{aToB, bToA, err}
	}))
}

// requireCut checks that the relay has ended with cause, and that neither peer saw an orderly end.
func (x *simRelay) requireCut(cause error) {
	x.t.Helper()
	require.NotNil(x.t, x.outcome, "the relay has ended")
	assert.ErrorIs(x.t, x.outcome.err, cause)
	assert.False(x.t, x.a.EOF() || x.b.EOF(), "a cut stream looks whole")
}

func idleAfter(d time.Duration) reactor.ConnConfig {
	return reactor.ConnConfig{Timeouts: reactor.Timeouts{Idle: d}}
}

// C38
func TestRelayFromOnDataPassesOnWhatThatLeavesBehindQueuedOutput(t *testing.T) {
	x := &simRelay{Sim: reactortest.New(t, reactor.Config{}), t: t}
	x.b = x.Accept(reactor.BaseHandler{}, reactor.ConnConfig{})
	x.b.Conn().PauseRead()
	x.b.Send("held")
	x.a = x.Accept(reactor.HandlerFunc(func(c *reactor.Conn, _ []byte) int {
		_, _ = c.Write([]byte("OK "))
		x.join(c, x.b.Conn())
		return len("CONNECT ")
	}), reactor.ConnConfig{})
	x.a.Send("CONNECT early")
	x.a.Expect("OK held")
	x.b.Expect("early")
	x.a.CloseWrite()
	x.b.CloseWrite()
	assert.Equal(t, &relayOutcome{5, 4, nil}, x.outcome)
}

// C38
func TestRelayPassesOnAnEndThatCameBeforeIt(t *testing.T) {
	for _, inOnEOF := range []bool{true, false} {
		t.Run(map[bool]string{true: "in OnEOF", false: "after OnEOF"}[inOnEOF], func(t *testing.T) {
			x, want := &simRelay{Sim: reactortest.New(t, reactor.Config{}), t: t}, ""
			x.b = x.Accept(reactor.BaseHandler{}, reactor.ConnConfig{})
			x.a = x.Accept(conntest.Record(t, conntest.Script{Data: useNothing, EOF: func(c *reactor.Conn, rest []byte) {
				if inOnEOF {
					want = string(rest)
					x.join(c, x.b.Conn())
				}
			}}), reactor.ConnConfig{})
			x.a.Send("rest")
			x.a.CloseWrite()
			if !inOnEOF {
				x.join(x.a.Conn(), x.b.Conn())
				x.Settle()
			}
			assert.Equal(t, want, x.b.Received())
			assert.True(t, x.b.EOF())
			x.b.Send("answer")
			x.b.CloseWrite()
			x.a.Expect("answer")
			assert.Equal(t, &relayOutcome{int64(len(want)), 6, nil}, x.outcome)
		})
	}
}

// C17, C38
func TestSplicedBytesCountAsTraffic(t *testing.T) {
	x := newSimRelay(t, idleAfter(time.Second), idleAfter(time.Second))
	for range 10 {
		x.a.Send(relayFlood)
		x.b.Expect(relayFlood)
		x.Advance(900 * time.Millisecond)
	}
	require.Nil(t, x.outcome)
	x.Advance(time.Second)
	x.requireCut(os.ErrDeadlineExceeded)
	assert.EqualValues(t, 10*len(relayFlood), x.outcome.aToB)
}

// C17, C38
func TestSenderIsNotIdleWhileItsReaderHoldsItUp(t *testing.T) {
	x := newSimRelay(t, reactor.ConnConfig{Timeouts: reactor.Timeouts{Idle: time.Second, ReadIdle: time.Second}}, reactor.ConnConfig{})
	x.b.Stall()
	x.a.Send(relayFlood)
	x.Advance(time.Hour)
	assert.Less(t, x.Loop().Stats().Buffered, 1<<20)
	x.b.Resume()
	x.b.Expect(relayFlood)
	assert.Nil(t, x.outcome)
}

// C17, C38
func TestPeersThatBothStopReadingAreIdle(t *testing.T) {
	x := newSimRelay(t, idleAfter(time.Second), reactor.ConnConfig{})
	for _, p := range []*reactortest.Peer{x.a, x.b} {
		p.Stall()
	}
	x.a.Send(relayFlood)
	x.b.Send(relayFlood)
	x.Advance(15 * time.Second) // The timeout, and then the other's CloseTimeout.
	x.requireCut(os.ErrDeadlineExceeded)
}

// C17, C38. Without a relay, this timeout would leave the kernel to finish the stream.
func TestTimeoutResetsAPeerWhoseTailIsInTheKernel(t *testing.T) {
	x := newSimRelay(t, reactor.ConnConfig{}, idleAfter(time.Second))
	x.b.Stall()
	x.a.Send("a part")
	x.Advance(2 * time.Second)
	x.b.Resume()
	x.requireCut(os.ErrDeadlineExceeded)
}

// C38
func TestEndingOneConnectionResetsTheOther(t *testing.T) {
	x := newSimRelay(t, reactor.ConnConfig{}, reactor.ConnConfig{})
	x.a.Conn().Abort(errTestCause)
	x.Settle()
	x.requireCut(errTestCause)
	assert.ErrorIs(t, x.b.Err(), errTestCause)

	x.a, x.b, x.outcome = x.Accept(reactor.BaseHandler{}, reactor.ConnConfig{}), x.Accept(reactor.BaseHandler{}, reactor.ConnConfig{}), nil
	x.join(x.a.Conn(), x.b.Conn())
	require.NoError(t, x.a.Conn().Close())
	x.Advance(time.Second)
	require.NotNil(t, x.outcome)
	assert.ErrorIs(t, x.outcome.err, net.ErrClosed)
	assert.False(t, x.b.EOF())
}

// C28, C38
func TestWholeStreamIsDeliveredAfterItsSenderIsGone(t *testing.T) {
	x, request := newSimRelay(t, reactor.ConnConfig{}, reactor.ConnConfig{}), relayFlood[:200_000]
	x.b.Stall()
	x.a.Send(request)
	x.a.CloseWrite()
	x.a.Reset()
	x.b.Resume()
	x.b.Expect(request)
	assert.True(t, x.b.EOF())
	x.Advance(time.Second)
	require.NotNil(t, x.outcome)
	assert.ErrorIs(t, x.outcome.err, syscall.EPIPE)
}

// C18, C36, C38
func TestDrainLetsARelayRunUntilItsTimeout(t *testing.T) {
	x := &simRelay{Sim: reactortest.New(t, reactor.Config{}), t: t}
	ln, err := x.Loop().Group().Listen("tcp", "127.0.0.1:0", reactor.BaseHandler{}, reactor.ListenConfig{})
	require.NoError(t, err)
	x.a, x.b = x.Connect(ln.Addr()), x.Accept(reactor.BaseHandler{}, reactor.ConnConfig{})
	x.join(x.a.Conn(), x.b.Conn())
	drained := ln.Drain(time.Minute)
	x.Advance(time.Second)
	x.a.Send(relayFlood)
	x.b.Expect(relayFlood)
	x.Advance(time.Minute)
	x.Await(drained.IsDone)
	x.requireCut(tasks.ErrShutdown)
}

// C38
func TestLoopHasOnePipeAndOnlyWhileBulkDataFlows(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	pipes := func() int { open, _ := s.Kernel.Pipes(); return open }
	var relays [3]func(string)
	for i := range relays {
		h := conntest.Record(t, conntest.Script{})
		a, b := attachToSim(t, s, h, reactor.ConnConfig{}), attachToSim(t, s, h, reactor.ConnConfig{})
		s.Step()
		require.NoError(t, reactor.Relay(h.Next().Conn, h.Next().Conn, nil))
		relays[i] = func(data string) {
			_, _ = a.Write([]byte(data))
			for left, buf := len(data), make([]byte, 64<<10); left > 0; s.Step() {
				n, _ := b.Read(buf)
				left -= n
			}
		}
	}
	for range 100 {
		relays[0]("small")
	}
	assert.Zero(t, pipes())
	for _, pass := range relays {
		pass(relayFlood)
	}
	assert.Equal(t, 1, pipes())
	s.Until(func() bool { return pipes() == 0 })
	assert.Less(t, s.Elapsed(), 3*time.Second)

	relays[0](relayFlood)
	require.Equal(t, 1, pipes())
	for range 20 {
		relays[0]("small")
	}
	assert.Zero(t, pipes())
}

// C38
func TestRelayRefusesWhatItCannotJoinAndChangesNothing(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	open := func() *reactor.Conn { return sim.Accept(conntest.Echo, reactor.ConnConfig{}).Conn() }
	peer := sim.Accept(conntest.Echo, reactor.ConnConfig{})
	closed, halfClosed, relayed := open(), open(), open()
	require.NoError(t, errors.Join(closed.Close(), halfClosed.CloseWrite(), reactor.Relay(relayed, open(), nil)))
	var starting *reactor.Conn
	sim.Accept(conntest.Echo, reactor.ConnConfig{Prefaces: []reactor.Preface{func(c *reactor.Conn, _ []byte) (int, bool) {
		starting = c
		return 0, false
	}}})
	for _, bad := range []struct {
		other *reactor.Conn
		is    error
		says  string
	}{
		{nil, reactor.ErrConfig, "nil"},
		{peer.Conn(), reactor.ErrConfig, "same connection twice"},
		{relayed, reactor.ErrConfig, "in a relay"},
		{starting, reactor.ErrConfig, "OnOpen"},
		{closed, net.ErrClosed, "closed"},
		{halfClosed, net.ErrClosed, "CloseWrite"},
	} {
		for _, pair := range [][2]*reactor.Conn{{peer.Conn(), bad.other}, {bad.other, peer.Conn()}} {
			err := reactor.Relay(pair[0], pair[1], func(int64, int64, error) { t.Error("done was called") })
			assert.ErrorIs(t, err, bad.is)
			assert.ErrorContains(t, err, bad.says)
		}
	}
	peer.Send("still an echo")
	peer.Expect("still an echo")
}

// C38
func TestRelayedConnectionCannotBeTakenOver(t *testing.T) {
	for name, misuse := range map[string]func(*reactor.Conn){
		"SetHandler": func(c *reactor.Conn) { c.SetHandler(conntest.Echo) },
		"StartTLS":   func(c *reactor.Conn) { c.StartTLS(conntest.SelfSigned(), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			var reported error
			x := &simRelay{Sim: reactortest.New(t, reactor.Config{OnError: func(err error) { reported = err }}), t: t}
			x.a, x.b = x.Accept(reactor.BaseHandler{}, reactor.ConnConfig{}), x.Accept(reactor.BaseHandler{}, reactor.ConnConfig{})
			x.join(x.a.Conn(), x.b.Conn())
			assert.ErrorIs(t, looptest.Err(x.a.Conn().Detach()), errors.ErrUnsupported)
			misuse(x.a.Conn())
			x.Settle()
			require.ErrorContains(t, reported, "in a relay")
			x.requireCut(reported)
		})
	}
}

// panicsAtClose is a layer whose OnClose never reaches the handler.
type panicsAtClose struct{ reactor.Handler }

func (panicsAtClose) OnClose(*reactor.Conn, error) { panic("in a layer") }

// C4, C38
func TestRelayEndsEvenIfALayerPanicsInOnClose(t *testing.T) {
	var reported error
	x := &simRelay{Sim: reactortest.New(t, reactor.Config{OnError: func(err error) { reported = err }}), t: t}
	layers := []reactor.Layer{func(next reactor.Handler) reactor.Handler { return panicsAtClose{next} }}
	x.a, x.b = x.Accept(reactor.BaseHandler{}, reactor.ConnConfig{Layers: layers}), x.Accept(reactor.BaseHandler{}, reactor.ConnConfig{})
	x.join(x.a.Conn(), x.b.Conn())
	x.a.Reset()
	x.requireCut(syscall.ECONNRESET)
	assert.ErrorIs(t, reported, tasks.ErrPanic)
}
