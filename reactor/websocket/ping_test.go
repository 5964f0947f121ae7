package websocket_test

import (
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/websocket"
)

const pingInterval = 30 * time.Second

func TestSilentPeerIsPingedAndThenDropped(t *testing.T) {
	inBothRoles(t, websocket.Config{}, func(t *testing.T, s *session) {
		for range 3 {
			s.sim.Advance(pingInterval - time.Second)
			s.expect()
			s.sim.Advance(time.Second)
			s.expect(frame{fin | ping, ""})
			s.send(frame{fin | pong, ""})
		}
		s.sim.Advance(2*pingInterval - time.Second)
		assert.Zero(t, s.closes)
		s.sim.Advance(time.Second)
		require.ErrorIs(t, s.outcome(), os.ErrDeadlineExceeded)
	})
}

func TestPingsCanBeTurnedOff(t *testing.T) {
	s := serverSession(t, websocket.Config{PingInterval: -1})
	s.sim.Advance(24 * time.Hour)
	s.expect()
	assert.Zero(t, s.closes)
}

func TestSteadyOutputDoesNotKeepASilentPeer(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	for range 2 * pingInterval / time.Second {
		require.NoError(t, s.conn.Write(websocket.Text, []byte("tick")))
		s.sim.Advance(time.Second)
	}
	require.ErrorIs(t, s.outcome(), os.ErrDeadlineExceeded)
}

func TestDeadPeerIsFoundBehindABacklog(t *testing.T) {
	inBothRoles(t, websocket.Config{}, func(t *testing.T, s *session) {
		s.backUp()
		s.sim.Advance(2 * pingInterval)
		require.ErrorIs(t, s.outcome(), os.ErrDeadlineExceeded)
	})
}

func TestDeadPeerIsFoundBehindABacklogWhileReadingIsPaused(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	s.conn.Transport().PauseRead()
	s.backUp()
	s.sim.Advance(3 * pingInterval)
	require.ErrorIs(t, s.outcome(), os.ErrDeadlineExceeded)
}

// The backlog is in the kernel for the most part, so this needs real sockets and a real clock.
func TestSlowReaderOutlivesManyPingIntervals(t *testing.T) {
	const interval, piece, pieces = 250 * time.Millisecond, 16 << 10, 64
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		w, message := newWatcher(), conntest.Noise(1, piece*pieces)
		w.onOpen = func(c *websocket.Conn) { _ = c.Write(websocket.Binary, message) }
		addr := serve(t, g, websocket.Config{PingInterval: interval}, w)
		conn, err := (&net.Dialer{Control: conntest.SocketBuffers(piece)}).Dial("tcp", addr.String())
		require.NoError(t, err)
		c := requestOn(t, conn, handshake())

		pace := time.NewTicker(4 * interval / pieces)
		defer pace.Stop()
		for range pieces {
			<-pace.C
			_, err := io.CopyN(io.Discard, c.in, piece)
			require.NoError(t, err)
		}
		c.send(frame{fin | text, "alive"})
		assert.Equal(t, "alive", testkit.Receive(t, w.messages))
	})
}

func TestPingBehindABacklogIsAnswered(t *testing.T) {
	inBothRoles(t, websocket.Config{}, func(t *testing.T, s *session) {
		backlog := s.backUp()
		s.send(frame{fin | ping, "p"}, frame{fin | text, "behind"})
		s.Resume()
		s.expect(backlog, frame{fin | pong, "p"}, frame{fin | text, "behind"})
		assert.Equal(t, 1, s.drains)
	})
}

func TestPingFloodIsBoundedAndLosesNoPong(t *testing.T) {
	const pings = 3000
	inBothRoles(t, websocket.Config{Conn: reactor.ConnConfig{WhenUnwritable: reactor.KeepReading}}, func(t *testing.T, s *session) {
		for range 2 {
			backlog, before := s.backUp(), s.conn.Transport().Queued()
			s.send(slices.Repeat([]frame{{fin | ping, prose(125)}}, pings)...)
			assert.LessOrEqual(t, s.conn.Transport().Queued()-before, 512*(125+6))
			s.Resume()
			s.expect(append([]frame{backlog}, slices.Repeat([]frame{{fin | pong, prose(125)}}, pings)...)...)
		}
	})
}
