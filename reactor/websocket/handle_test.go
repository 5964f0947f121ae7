package websocket_test

import (
	"context"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/websocket"
)

func TestHandleCallsKeepTheirOrder(t *testing.T) {
	inBothRoles(t, compressing, func(t *testing.T, s *session) {
		h := s.conn.Handle()
		require.NoError(t, h.TrySend(websocket.Text, []byte(prose(1000))))
		require.NoError(t, h.Do(func(c *websocket.Conn) { _ = c.Write(websocket.Binary, []byte("b")) }))
		require.NoError(t, h.Close(4000, "done"))
		assert.ErrorIs(t, h.TrySend(websocket.Text, nil), net.ErrClosed)
		s.expect(frame{fin | text, prose(1000)}, frame{fin | bin, "b"}, closeFrame(4000, "done"))
	})
}

func TestCloseFrameFollowsWhatAHandleHasAccepted(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	s.onMessage = func(c *websocket.Conn, k websocket.Kind, p []byte) { assert.NoError(t, c.Handle().TrySend(k, p)) }
	s.send(frame{fin | text, "on its way"}, closeFrame(1000, ""))
	s.expect(frame{fin | text, "on its way"}, closeFrame(1000, ""))
	s.finish(1000, "")
}

func TestHandleIsRefusedUntilTheOutputDrains(t *testing.T) {
	s := serverSession(t, websocket.Config{})
	backlog, h := s.backUp(), s.conn.Handle()
	require.ErrorIs(t, h.TrySend(websocket.Text, nil), reactor.ErrUnwritable)
	s.Resume()
	assert.Equal(t, 1, s.drains)
	require.NoError(t, h.TrySend(websocket.Text, nil))
	s.expect(backlog, frame{fin | text, ""})
}

func TestZeroHandleIsClosed(t *testing.T) {
	var h websocket.Handle
	assert.ErrorIs(t, h.Send(t.Context(), websocket.Text, nil), net.ErrClosed)
	assert.ErrorIs(t, h.Do(func(*websocket.Conn) {}), net.ErrClosed)
	assert.ErrorIs(t, h.Close(1000, ""), net.ErrClosed)
	assert.ErrorIs(t, h.WaitSent(t.Context()), net.ErrClosed)
}

func TestSendersThatRaceWithACloseLoseNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		w := newWatcher()
		addr := serve(t, g, websocket.Config{}, w)
		for round := range 10 {
			c, h := connect(t, addr), testkit.Receive(t, w.opened)
			var accepted atomic.Int64
			var senders sync.WaitGroup
			for range 4 {
				senders.Go(func() {
					for h.Send(context.Background(), websocket.Text, []byte(prose(5000))) == nil {
						accepted.Add(1)
					}
				})
			}
			var received int64
			for ; c.next().first == fin|text; received++ {
				if received == int64(round) {
					c.send(closeFrame(1000, strconv.Itoa(round)))
				}
			}
			c.expectEOF()
			senders.Wait()
			assert.Equal(t, accepted.Load(), received)
			assert.Equal(t, ended{1000, strconv.Itoa(round), nil}, testkit.Receive(t, w.closed))
		}
	})
}
