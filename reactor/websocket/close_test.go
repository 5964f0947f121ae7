package websocket_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
	"github.com/ringloop/ringloop/tasks"
)

const closeTimeout = 10 * time.Second

// finish ends the peer's stream after a whole close handshake.
func (s *session) finish(code websocket.Code, reason string) {
	s.t.Helper()
	assert.Equal(s.t, !s.client, s.EOF(), "the server sends the first FIN")
	s.CloseWrite()
	require.NoError(s.t, s.outcome())
	gotCode, gotReason := s.conn.PeerStatus()
	assert.Equal(s.t, ended{code, reason, nil}, ended{gotCode, gotReason, nil})
	assert.True(s.t, s.EOF())
}

func TestPeersCloseIsEchoed(t *testing.T) {
	for _, code := range []websocket.Code{1000, 1001, 1002, 1003, 1007, 1008, 1009, 1010, 1011, 1012, 1013, 1014, 3000, 4999} {
		reason := map[websocket.Code]string{1001: "adiós", 4999: prose(123)}[code]
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			inBothRoles(t, websocket.Config{}, func(t *testing.T, s *session) {
				s.Trickle(s.encode(frame{text, "unfinished"}, closeFrame(code, reason), frame{fin | more, ""}, frame{fin | ping, ""}))
				s.expect(closeFrame(code, ""))
				s.finish(code, reason)
				assert.Empty(t, s.messages)
			})
		})
	}
}

func TestCloseFrameWithoutACodeGetsOneBack(t *testing.T) {
	inBothRoles(t, websocket.Config{}, func(_ *testing.T, s *session) {
		s.send(frame{fin | closing, ""})
		s.expect(frame{fin | closing, ""})
		s.finish(websocket.NoStatus, "")
	})
}

func TestCloseWaitsForThePeersFrameAndDiscardsTheRest(t *testing.T) {
	inBothRoles(t, websocket.Config{}, func(t *testing.T, s *session) {
		wire := s.encode(frame{bin, noise(1000)}, frame{fin | ping, ""}, frame{fin | more, "a"}, frame{fin | text, "b"})
		s.Send(wire[:500])
		s.conn.Transport().PauseRead()
		require.NoError(t, s.conn.Close(4000, "bye"))
		assert.ErrorIs(t, s.conn.Close(1000, ""), net.ErrClosed)
		assert.ErrorIs(t, s.conn.Write(websocket.Text, nil), net.ErrClosed)
		assert.False(t, s.conn.Writable())

		s.Send(wire[500:])
		s.expect(closeFrame(4000, "bye"))
		assert.False(t, s.EOF())
		s.send(closeFrame(1000, "so long"))
		s.expect()
		s.finish(1000, "so long")
		assert.Empty(t, s.messages)
	})
}

func TestCloseInOnMessageLeavesTheMessageIntact(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	s.onMessage = func(c *websocket.Conn, _ websocket.Kind, p []byte) {
		assert.NoError(t, c.Close(websocket.NoStatus, ""))
		assert.Equal(t, "ab", string(p))
	}
	s.send(frame{text, "a"}, frame{fin | more, "b"}, frame{fin | text, "c"}, closeFrame(1000, ""))
	s.expect(frame{fin | closing, ""})
	s.finish(1000, "")
	assert.Equal(t, []string{"ab"}, s.messages)
}

func TestMisuseIsRefusedAndHarmsNothing(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	h := s.conn.Handle()
	for _, closeWith := range []func(websocket.Code, string) error{s.conn.Close, h.Close} {
		assert.ErrorIs(t, closeWith(0, ""), reactor.ErrConfig)
		assert.ErrorIs(t, closeWith(websocket.AbnormalClosure, ""), reactor.ErrConfig)
		assert.ErrorIs(t, closeWith(websocket.NoStatus, "why"), reactor.ErrConfig)
		assert.ErrorIs(t, closeWith(1000, prose(124)), reactor.ErrConfig)
		assert.ErrorIs(t, closeWith(1000, "\xff"), websocket.ErrInvalidText)
	}
	for _, write := range []func(websocket.Kind, []byte) error{s.conn.Write, h.TrySend} {
		assert.ErrorIs(t, write(websocket.Text, []byte("\xff")), websocket.ErrInvalidText)
		assert.ErrorIs(t, write(closing, nil), reactor.ErrConfig)
		assert.NoError(t, write(websocket.Text, nil))
		s.expect(frame{fin | text, ""})
	}
	assert.ErrorIs(t, h.Do(nil), tasks.ErrNilTask)
}

func TestPeerThatNeverAnswersACloseIsReleased(t *testing.T) {
	inBothRoles(t, websocket.Config{PingInterval: time.Second}, func(t *testing.T, s *session) {
		require.NoError(t, s.conn.Close(1000, ""))
		for range 9 {
			s.sim.Advance(time.Second)
			s.send(frame{fin | text, "chatter does not put it off"})
		}
		assert.Zero(t, s.closes)
		s.sim.Advance(2 * time.Second)
		require.ErrorIs(t, s.outcome(), os.ErrDeadlineExceeded)
		s.expect(closeFrame(1000, ""))
		assert.True(t, s.EOF(), "no reset")
	})
}

func TestPeerThatStopsReadingBeforeOurEchoIsReleased(t *testing.T) {
	inBothRoles(t, websocket.Config{}, func(t *testing.T, s *session) {
		s.backUp()
		s.send(closeFrame(1000, ""))
		s.sim.Advance(closeTimeout)
		require.ErrorIs(t, s.outcome(), os.ErrDeadlineExceeded)
	})
}

func TestCloseWaitsForAPeerThatWorksThroughItsBacklog(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	backlog := s.backUp()
	require.NoError(t, s.conn.Close(1000, ""))
	s.sim.Advance(closeTimeout - time.Second)
	s.Resume()
	s.sim.Advance(closeTimeout)
	s.expect(backlog, closeFrame(1000, ""))
	assert.Zero(t, s.drains, "it takes no more messages")
	s.send(closeFrame(1000, ""))
	s.finish(1000, "")
}

func TestClientClosesIfTheServerLeavesTheSocketOpen(t *testing.T) {
	s := newSession(t, reactortest.New(t, reactor.Config{}), websocket.Config{}, true)
	s.send(closeFrame(1000, ""))
	s.sim.Advance(closeTimeout + time.Second)
	require.NoError(t, s.outcome())
}

func TestFaultyPeerMayGoOnSendingUntilTheTimeout(t *testing.T) {
	s := serverSession(t, websocket.Config{MaxMessage: 10})
	s.send(frame{fin | bin, noise(11)})
	for range 9 {
		s.sim.Advance(time.Second)
		s.Send(noise(1000))
	}
	assert.Zero(t, s.closes)
	s.sim.Advance(2 * time.Second)
	require.ErrorIs(t, s.outcome(), websocket.ErrTooLarge)
}

func TestFaultDuringTheCloseSendsNoSecondFrame(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	require.NoError(t, s.conn.Close(1000, ""))
	s.send(frame{fin | 3, ""})
	s.expect(closeFrame(1000, ""))
	s.CloseWrite()
	require.ErrorIs(t, s.outcome(), websocket.ErrProtocol)
}

func TestEndWithoutACloseFrameIsAbnormal(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*session)
		want error
	}{
		"FIN":             {func(s *session) { s.CloseWrite() }, io.ErrUnexpectedEOF},
		"FIN for a Close": {func(s *session) { _ = s.conn.Close(1000, ""); s.CloseWrite() }, io.ErrUnexpectedEOF},
		"reset":           {func(s *session) { s.Reset() }, syscall.ECONNRESET},
		"Abort":           {func(s *session) { s.conn.Transport().Abort(nil) }, reactor.ErrAborted},
		"a nil Handler":   {func(s *session) { s.conn.SetHandler(nil) }, reactor.ErrConfig},
	} {
		t.Run(name, func(t *testing.T) {
			s := serverSession(t, websocket.Config{})
			h := s.conn.Handle()
			c.end(s)
			require.ErrorIs(t, s.outcome(), c.want)
			code, _ := s.conn.PeerStatus()
			assert.Equal(t, websocket.AbnormalClosure, code)
			assert.ErrorIs(t, s.conn.Close(1000, ""), net.ErrClosed)
			assert.ErrorIs(t, h.TrySend(websocket.Text, nil), net.ErrClosed)
		})
	}
}

func TestPeerThatClosesAndLeavesAtOnceIsNoError(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	s.send(closeFrame(websocket.GoingAway, ""))
	s.Reset() // What its kernel makes of our answer.
	require.NoError(t, s.outcome())
	code, _ := s.conn.PeerStatus()
	assert.Equal(t, websocket.GoingAway, code)
}

func TestShutdownClosesWith1001(t *testing.T) {
	inBothRoles(t, websocket.Config{}, func(_ *testing.T, s *session) {
		s.sim.Shutdown(time.Minute)
		s.expect(closeFrame(websocket.GoingAway, ""))
		s.send(closeFrame(websocket.GoingAway, ""))
		s.finish(websocket.GoingAway, "")
	})
}

func TestCloseRightAfterOpeningReachesThePeer(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		w := newWatcher()
		w.onOpen = func(c *websocket.Conn) { _ = c.Close(4001, "not you") }
		c := connect(t, serve(t, g, websocket.Config{}, w))
		c.send(frame{fin | bin, noise(1 << 20)})
		c.expect(closeFrame(4001, "not you"))
		c.send(closeFrame(4002, ""))
		c.expectEOF()
		assert.Equal(t, ended{code: 4002}, testkit.Receive(t, w.closed))
	})
}
