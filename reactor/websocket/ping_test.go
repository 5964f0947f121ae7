package websocket_test

import (
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestSlowReaderOutlivesManyPingIntervals(t *testing.T) {
	for name, size := range map[string]int{"a backlog in the kernel": 16 << 10, "a backlog in the queue too": 160 << 10} {
		t.Run(name, func(t *testing.T) {
			inBothRoles(t, websocket.Config{}, func(t *testing.T, s *session) {
				for range 6 { // Whenever the clock runs, the peer is behind, and has answered no ping.
					s.Resume()
					s.Stall()
					require.NoError(t, s.conn.Write(websocket.Binary, conntest.Noise(1, size)))
					s.sim.Advance(pingInterval)
					require.Zero(t, s.closes)
				}
				s.sim.Advance(pingInterval)
				require.ErrorIs(t, s.outcome(), os.ErrDeadlineExceeded, "it has stopped taking any")
			})
		})
	}
}

func TestUnwritableServerReadsAsFarAsOneMessage(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	for range 2 {
		backlog := s.backUp()
		s.messages = nil
		s.send(frame{fin | ping, "p"}, frame{fin | text, "a"}, frame{fin | text, "b"})
		assert.Equal(t, []string{"a"}, s.messages)
		s.Resume()
		s.expect(backlog, frame{fin | pong, "p"}, frame{fin | text, "a"}, frame{fin | text, "b"})
	}
}

// feed is a handler that always has more to write.
type feed struct{ websocket.HandlerFunc }

func (f feed) OnOpen(c *websocket.Conn) { f.OnDrain(c) }

func (feed) OnDrain(c *websocket.Conn) {
	for c.Writable() {
		_ = c.Write(websocket.Binary, conntest.Noise(1, 32<<10))
	}
}

func TestEndlessOutputDoesNotKeepThePeerFromBeingHeard(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		small := net.ListenConfig{Control: conntest.SocketBuffers(64 << 10)}
		ln, err := small.Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		conn, err := (&net.Dialer{Control: small.Control}).Dial("tcp", serveHTTP(t, ln, upgrading(t, g, websocket.Config{}, feed{echo})).String())
		require.NoError(t, err)
		c := requestOn(t, conn, handshake())

		c.send(frame{fin | text, "a"}, frame{fin | text, "b"}, frame{fin | ping, "p"}, closeFrame(1000, ""))
		var answers []frame
		for fed := 0; len(answers) < 4; fed++ {
			require.Less(t, fed, 1000, "the answers so far: %v", answers)
			if f := c.next(); f.first != fin|bin {
				answers = append(answers, f)
			}
		}
		requireFrames(t, []frame{{fin | text, "a"}, {fin | text, "b"}, {fin | pong, "p"}, closeFrame(1000, "")}, answers)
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
	const pings = 1100
	inBothRoles(t, websocket.Config{}, func(t *testing.T, s *session) {
		for range 2 {
			backlog, before := s.backUp(), s.conn.Transport().Queued()
			s.send(slices.Repeat([]frame{{fin | ping, prose(125)}}, pings)...)
			assert.LessOrEqual(t, s.conn.Transport().Queued()-before, 512*(125+6))
			s.Resume()
			s.expect(append([]frame{backlog}, slices.Repeat([]frame{{fin | pong, prose(125)}}, pings)...)...)
		}
	})
}
