package reactortest_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

var defaults reactor.ConnConfig

func newSim(t *testing.T) *reactortest.Sim {
	testkit.CheckLeaks(t)
	return reactortest.New(t, reactor.Config{})
}

func TestInputIsCutWhereTheTestSays(t *testing.T) {
	var offered []string
	peer := newSim(t).Accept(reactor.HandlerFunc(func(_ *reactor.Conn, in []byte) int {
		offered = append(offered, string(in))
		return len(in)
	}), defaults)
	peer.Send("ab", "c")
	peer.Trickle("é")
	assert.Equal(t, []string{"ab", "c", "\xc3", "\xa9"}, offered)
}

func TestStalledPeerPausesOnlyAnAcceptedConnection(t *testing.T) {
	sim := newSim(t)
	lines := strings.Repeat("0123456789\n", 100_000)
	accepted, dialled := sim.Accept(shout, defaults), sim.Dial(shout, defaults)
	for _, peer := range []*reactortest.Peer{accepted, dialled} {
		peer.Stall()
		peer.Send(lines)
		assert.Empty(t, peer.Received())
		assert.False(t, peer.Conn().Writable())
	}
	assert.Less(t, accepted.Conn().Queued(), 65<<10)
	assert.Equal(t, len(lines)-64<<10, dialled.Conn().Queued())
	for _, peer := range []*reactortest.Peer{accepted, dialled} {
		peer.Resume()
		peer.Expect(lines)
	}
}

func TestEachEndingReachesTheTest(t *testing.T) {
	for name, c := range map[string]struct {
		end func(*reactortest.Sim, *reactortest.Peer)
		eof bool
		err error
	}{
		"half-close": {func(_ *reactortest.Sim, p *reactortest.Peer) { p.CloseWrite() }, true, nil},
		"cut line":   {func(_ *reactortest.Sim, p *reactortest.Peer) { p.Send("cu"); p.CloseWrite() }, true, io.ErrUnexpectedEOF},
		"reset":      {func(_ *reactortest.Sim, p *reactortest.Peer) { p.Reset() }, false, syscall.ECONNRESET},
		"abort":      {func(_ *reactortest.Sim, p *reactortest.Peer) { p.Conn().Abort(nil) }, false, reactor.ErrAborted},
		"shutdown":   {func(s *reactortest.Sim, _ *reactortest.Peer) { s.Shutdown(time.Hour); s.Advance(time.Second) }, true, nil},
		"late shutdown": {func(s *reactortest.Sim, p *reactortest.Peer) {
			p.Stall()
			s.Shutdown(time.Second)
			s.Advance(time.Hour)
		}, false, os.ErrDeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			sim := newSim(t)
			peer := sim.Accept(reactor.BaseHandler{}, defaults)
			peer.Conn().SetHandler(shout)
			require.False(t, peer.Closed())
			c.end(sim, peer)
			assert.ErrorIs(t, peer.Err(), c.err)
			assert.Equal(t, c.eof, peer.EOF())
		})
	}
}

func TestAdvanceFiresEachTimerAtItsDeadline(t *testing.T) {
	sim := newSim(t)
	peer := sim.Accept(shout, defaults)
	sim.Loop().ScheduleWithFixedDelay(time.Minute, time.Minute, func() error {
		_, err := peer.Conn().Write([]byte("."))
		return err
	})
	sim.Advance(5*time.Minute - 1)
	assert.Equal(t, "....", peer.Received())
	sim.Advance(1)
	assert.Equal(t, ".", peer.Received())
}

func TestConnectionsShareTheLoop(t *testing.T) {
	sim := newSim(t)
	var peers []*reactortest.Peer
	broadcast := reactor.HandlerFunc(func(_ *reactor.Conn, in []byte) int {
		for _, p := range peers {
			_, _ = p.Conn().Write(in)
		}
		return len(in)
	})
	for range 3 {
		peers = append(peers, sim.Accept(broadcast, defaults))
	}
	peers[1].Send("to all")
	for _, p := range peers {
		assert.Equal(t, "to all", p.Received())
	}
	assert.NotEqual(t, peers[0].Conn().RemoteAddr(), peers[1].Conn().RemoteAddr())
}

func TestOffloadedWorkIsWaitedFor(t *testing.T) {
	sim, gate := newSim(t), make(chan struct{})
	peer := sim.Accept(reactor.HandlerFunc(func(c *reactor.Conn, in []byte) int {
		request := string(in)
		reactor.Offload(c, nil,
			func(context.Context) (string, error) { <-gate; return request + "!", nil },
			func(reply string, _ error) { _, _ = c.Write([]byte(reply)) })
		return len(in)
	}), defaults)
	peer.Send("a", "b")
	peer.CloseWrite()
	assert.Empty(t, peer.Received())
	close(gate)
	peer.Expect("a!b!")
	assert.NoError(t, peer.Err())
}

func TestAnotherGoroutineCanUseAHandle(t *testing.T) {
	sim := newSim(t)
	peer := sim.Accept(shout, defaults)
	handle, block := peer.Conn().Handle(), strings.Repeat("x", 100<<10)
	var sender sync.WaitGroup
	sender.Go(func() {
		for range 5 {
			assert.NoError(t, handle.Send(t.Context(), []byte(block)))
		}
	})
	var got string
	sim.Await(func() bool { got += peer.Received(); return len(got) >= 5*len(block) })
	sender.Wait()
	assert.Equal(t, strings.Repeat(block, 5), got)
}

func TestDialWithNoServerIsRefused(t *testing.T) {
	sim := newSim(t)
	sim.Listen("unix", "/run/elsewhere")
	dial := sim.Loop().Dial(t.Context(), "tcp", "192.0.2.1:1", shout, defaults)
	sim.Settle()
	_, err := dial.Result()
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestOnErrorTakesOverReports(t *testing.T) {
	var reported error
	sim := reactortest.New(t, reactor.Config{OnError: func(err error) { reported = err }})
	peer := sim.Accept(panicky, defaults)
	peer.Send("x")
	assert.ErrorIs(t, reported, tasks.ErrPanic)
	assert.ErrorIs(t, peer.Err(), tasks.ErrPanic)
}

var panicky = reactor.HandlerFunc(func(*reactor.Conn, []byte) int { panic("oops") })

func TestMistakesFailTheTest(t *testing.T) {
	defer func(old time.Duration) { *reactortest.AwaitLimit = old }(*reactortest.AwaitLimit)
	*reactortest.AwaitLimit = 100 * time.Millisecond
	for want, mistake := range map[string]func(*reactortest.Sim){
		"oops":               func(s *reactortest.Sim) { s.Accept(panicky, defaults).Send("x") },
		`"A\n" (2 bytes)`:    func(s *reactortest.Sim) { p := s.Accept(shout, defaults); p.Send("a\n"); p.Expect("abc") },
		"still false":        func(s *reactortest.Sim) { s.Await(func() bool { return false }) },
		"Handler is nil":     func(s *reactortest.Sim) { s.Accept(nil, defaults) },
		"MaxInput is -1":     func(s *reactortest.Sim) { s.Dial(shout, reactor.ConnConfig{MaxInput: -1}) },
		"TLS is not":         func(s *reactortest.Sim) { s.Dial(shout, reactor.ConnConfig{TLS: new(tls.Config)}) },
		"after Shutdown":     func(s *reactortest.Sim) { s.Shutdown(0); s.Accept(shout, defaults) },
		"timeout of -1ns":    func(s *reactortest.Sim) { s.Shutdown(-1) },
		"only moves forward": func(s *reactortest.Sim) { s.Advance(-1) },
		"not closed yet":     func(s *reactortest.Sim) { _ = s.Accept(shout, defaults).Err() },
		"want an IP address": func(s *reactortest.Sim) { s.Listen("tcp", "example.com:80") },
		"nobody has dialled": func(s *reactortest.Sim) { s.Listen("tcp", "192.0.2.1:80").Accept() },
		"connection refused": func(s *reactortest.Sim) { s.Connect(&net.UnixAddr{Net: "unix", Name: "nobody"}) },
		"Connect to <nil>":   func(s *reactortest.Sim) { s.Connect(nil) },
		"has not accepted": func(s *reactortest.Sim) {
			ln, _ := s.Loop().Group().Listen("tcp", ":0", shout, reactor.ListenConfig{})
			ln.Pause()
			s.Connect(ln.Addr()).Conn()
		},
		"has no UDP": func(s *reactortest.Sim) {
			_, _ = s.Loop().Group().ListenPacket("udp", "127.0.0.1:0", reactor.BasePacketHandler{}, reactor.PacketConfig{})
		},
		"from a callback": func(s *reactortest.Sim) { _ = s.Loop().Execute(s.Settle); s.Settle() },
		"that made it":    func(s *reactortest.Sim) { var other sync.WaitGroup; other.Go(s.Settle); other.Wait() },
	} {
		fake := new(fakeT)
		var test sync.WaitGroup
		test.Go(func() {
			defer fake.end()
			mistake(reactortest.New(fake, reactor.Config{}))
		})
		test.Wait()
		assert.Contains(t, fake.failures, want)
	}
}

// fakeT is a test whose failures are only noted.
type fakeT struct {
	failures string
	cleanups []func()
}

func (*fakeT) Helper()                             {}
func (t *fakeT) Cleanup(fn func())                 { t.cleanups = append(t.cleanups, fn) }
func (t *fakeT) Errorf(format string, args ...any) { t.failures += fmt.Sprintf(format, args...) }
func (t *fakeT) Fatalf(format string, args ...any) { t.Errorf(format, args...); runtime.Goexit() }

func (t *fakeT) end() {
	for _, fn := range slices.Backward(t.cleanups) {
		fn()
	}
}
