package reactor_test

import (
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func dialOwnServer(t *testing.T, g *reactor.Group, h reactor.HandlerFunc) net.Conn {
	ln, err := g.Listen("tcp", "127.0.0.1:0", h, reactor.ListenConfig{})
	require.NoError(t, err)
	peer, err := net.Dial("tcp", ln.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = peer.Close() })
	require.NoError(t, peer.SetDeadline(time.Now().Add(testkit.WaitLimit)))
	return peer
}

// L1, L2
func TestRestOfTheTurnFollowsAPanickingHandler(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		var reports looptest.Log[error]
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 1, OnError: reports.Add})
		turnsBetween := make(chan uint64, 1)
		peer := dialOwnServer(t, g, func(c *reactor.Conn, _ []byte) int {
			l := c.Loop()
			assert.True(t, l.InLoop())
			before := l.Stats().Turns
			_, err := l.ExecuteTail(func() { turnsBetween <- l.Stats().Turns - before })
			assert.NoError(t, err)
			panic("boom")
		})
		_, err := peer.Write([]byte("!"))
		require.NoError(t, err)
		require.Zero(t, testkit.Receive(t, turnsBetween))
		looptest.Reported(t, &reports, tasks.ErrPanic)
	})
}

// L14
func TestRebuildsLoseNoByteOfATransfer(t *testing.T) {
	backends.RequireAll(t)
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		const rounds, piece = 24, 256 << 10
		var failing atomic.Bool
		var reports looptest.Log[error]
		g, err := reactor.NewGroupWithTrouble(reactor.Config{Backend: b, Loops: 1, OnError: reports.Add}, func(int, reactor.Backend) error {
			if failing.Load() {
				return syscall.ENOMEM
			}
			return nil
		})
		require.NoError(t, err)
		t.Cleanup(func() { looptest.Value(t, g.Shutdown(0, 0)) })
		peer := dialOwnServer(t, g, func(c *reactor.Conn, in []byte) int {
			_, _ = c.Write(in)
			return len(in)
		})

		stream := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), rounds*piece) }
		written := make(chan error, 1)
		go func() {
			_, err := io.Copy(peer, stream())
			written <- err
		}()
		got, want := sha256.New(), sha256.New()
		for round := range rounds {
			failing.Store(round == 5)
			rebuilt := g.Rebuild(backends.Toward(g, []reactor.Backend{b, reactor.Epoll, reactor.IOURing}[round%3]))
			_, err := io.CopyN(got, peer, piece)
			require.NoError(t, err)
			require.Equal(t, failing.Load(), looptest.Outcome(t, rebuilt) != nil)
		}
		require.NoError(t, testkit.Receive(t, written))
		_, _ = io.Copy(want, stream())
		require.Equal(t, want.Sum(nil), got.Sum(nil))
		looptest.Reported(t, &reports, syscall.ENOMEM)

		testkit.Eventually(t, "Stats has counted it all", func() bool {
			s := g.Stats()
			return s.BytesRead == rounds*piece && s.BytesWritten == rounds*piece && s.Connections == 1 && s.QueuedOutput == 0
		})
		require.EqualValues(t, rounds-1, g.Stats().Rebuilds)
	})
}
