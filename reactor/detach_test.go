package reactor_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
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

func detach(end *conntest.End) (f *tasks.Future[net.Conn]) {
	end.Do(func(c *reactor.Conn) { f = c.Detach() })
	return f
}

func TestDetachSendsTheQueueAndKeepsTheInput(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		answer, futures := conntest.Noise(1, 4<<20), make(chan *tasks.Future[net.Conn], 1)
		end, peer := r.Pair(conntest.Script{
			Data: func(c *reactor.Conn, in []byte) int {
				assert.NoError(t, c.WriteShared(answer))
				assert.NoError(t, c.Handle().Do(func(*reactor.Conn) {}))
				futures <- c.Detach()
				assert.True(t, c.InputWithdrawn())
				assert.ErrorIs(t, c.WriteShared(answer), net.ErrClosed)
				assert.ErrorIs(t, c.Close(), net.ErrClosed)
				assert.ErrorIs(t, looptest.Err(c.Detach()), net.ErrClosed)
				return len("used ")
			},
			Close: func(c *reactor.Conn, _ error) { assert.Empty(t, c.Unused(), "it has a new owner") },
		}, reactor.ConnConfig{})
		peer.Send("used unused ")
		detached := testkit.Receive(t, futures)
		assert.False(t, detached.Cancel())
		peer.Send("later")
		peer.ExpectBytes(answer)

		nc := conntest.NewPeer(t, looptest.Value(t, detached))
		assert.Equal(t, []string{"open", "data", "close"}, end.Events())
		assert.Equal(t, reactor.ErrDetached, end.Err())
		assert.Equal(t, end.Conn.LocalAddr(), nc.LocalAddr())
		assert.Equal(t, end.Conn.RemoteAddr(), nc.RemoteAddr())
		nc.Expect("unused later")
		_, err := io.Copy(nc.Conn, io.LimitReader(bytes.NewReader(answer), 5))
		require.NoError(t, err)
		nc.CloseWrite()
		peer.ExpectBytes(answer[:5])
		peer.ExpectEOF()
	})
}

func TestDetachInOnEOFKeepsTheRestAndTheEnd(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		futures := make(chan *tasks.Future[net.Conn], 1)
		_, peer := r.Pair(conntest.Script{Data: useNothing, EOF: func(c *reactor.Conn, _ []byte) { futures <- c.Detach() }}, reactor.ConnConfig{})
		peer.Send("rest")
		peer.CloseWrite()
		nc := conntest.NewPeer(t, looptest.Value(t, testkit.Receive(t, futures)))
		nc.Expect("rest")
		nc.ExpectEOF()
		nc.Send("still open")
		peer.Expect("still open")
	})
}

func TestDetachedConnRefusesReadAfterClose(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Data: useNothing}, reactor.ConnConfig{})
		peer.Send("unused")
		end.Await("data")
		nc := looptest.Value(t, detach(end))
		require.NoError(t, nc.Close())
		_, err := nc.Read(make([]byte, 1))
		assert.ErrorIs(t, err, net.ErrClosed)
	})
}

func TestDetachFromAPrefaceKeepsItsAddressesThroughAdopt(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		local, remote := netip.MustParseAddrPort("192.0.2.1:80"), netip.MustParseAddrPort("[2001:db8::7]:4000")
		futures, h := make(chan *tasks.Future[net.Conn], 1), conntest.Record(t, conntest.Script{Data: conntest.Echo})
		route := func(c *reactor.Conn, in []byte) (int, bool) {
			if len(in) > 0 {
				c.SetAddrs(local, remote)
				futures <- c.Detach()
			}
			return 0, false
		}
		peer := conntest.Dial(t, r.Serve(h, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{Prefaces: []reactor.Preface{route}}}).Addr())
		peer.Send("peeked")
		nc := looptest.Value(t, testkit.Receive(t, futures))
		assert.Zero(t, h.Waiting())
		assert.Equal(t, remote.String(), nc.RemoteAddr().String())

		adopt(t, r, nc, h, reactor.AdoptConfig{Buffered: []byte("<")})
		peer.Expect("<peeked")
		c := h.Next().Conn
		assert.Equal(t, []string{local.String(), remote.String()}, []string{c.LocalAddr().String(), c.RemoteAddr().String()})
	})
}

func TestDetachRefusesAndTheConnectionGoesOn(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{Data: conntest.Echo})
		ln := r.Serve(h, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: conntest.SelfSigned()}})
		secure := conntest.NewPeer(t, tls.Client(conntest.Dial(t, ln.Addr()), conntest.SelfSigned()))
		secure.Echo("before")
		require.ErrorIs(t, looptest.Err(detach(h.Next())), errors.ErrUnsupported)
		secure.Echo("after")

		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		end.Do(func(c *reactor.Conn) { assert.NoError(t, c.CloseWrite()) })
		require.ErrorIs(t, looptest.Err(detach(end)), net.ErrClosed)
		peer.Send("heard")
		end.Await("data")
	})
}

func TestDetachEndsWithTheConnection(t *testing.T) {
	errOurs := errors.New("ours")
	for name, c := range map[string]struct {
		happen func(*reactortest.Sim, *reactortest.Peer)
		want   error
	}{
		"reset":    {func(_ *reactortest.Sim, p *reactortest.Peer) { p.Reset() }, syscall.ECONNRESET},
		"abort":    {func(_ *reactortest.Sim, p *reactortest.Peer) { p.Conn().Abort(errOurs) }, errOurs},
		"stall":    {func(s *reactortest.Sim, _ *reactortest.Peer) { s.Advance(11 * time.Second) }, os.ErrDeadlineExceeded},
		"shutdown": {func(s *reactortest.Sim, _ *reactortest.Peer) { s.Shutdown(time.Second); s.Advance(time.Second) }, tasks.ErrShutdown},
	} {
		t.Run(name, func(t *testing.T) {
			s, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
			peer.Stall()
			require.NoError(t, end.Conn.WriteShared(conntest.Noise(0, 1<<20)))
			detached := end.Conn.Detach()
			s.Settle()
			require.False(t, detached.IsDone())

			c.happen(s, peer)
			require.ErrorIs(t, peer.Err(), c.want)
			require.ErrorIs(t, looptest.Err(detached), c.want)
			assert.NotContains(t, end.Events(), "shutdown")
			peer.Resume()
			assert.False(t, peer.EOF(), "a cut stream must not look whole")
		})
	}
}

func TestNoWayOfReadingOvertakesTheUnusedInput(t *testing.T) {
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Data: useNothing}, reactor.ConnConfig{})
		peer.Send("unused ")
		end.Await("data")
		nc := conntest.NewPeer(t, looptest.Value(t, detach(end))).Conn
		peer.Send("later")
		peer.CloseWrite()
		raw, err := nc.(syscall.Conn).SyscallConn()
		require.NoError(t, err)
		require.ErrorIs(t, raw.Read(func(uintptr) bool { return true }), errors.ErrUnsupported)

		f, err := os.Create(filepath.Join(t.TempDir(), "upload"))
		require.NoError(t, err)
		_, err = io.Copy(f, nc)
		require.NoError(t, errors.Join(err, f.Close()))
		saved, err := os.ReadFile(f.Name())
		require.NoError(t, err)
		assert.Equal(t, "unused later", string(saved))
		assert.NoError(t, raw.Read(func(uintptr) bool { return true }))
	})
}

func TestDetachReadsOnForAPeerThatWaitsToBeRead(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		ln, h := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: smallSockets}), conntest.Record(t, conntest.Script{})
		looptest.Value(t, r.Next().Dial(t.Context(), "tcp", ln.Addr().String(), h, smallSockets))
		data := conntest.Noise(1, 2<<20)
		var detached *tasks.Future[net.Conn]
		h.Next().Do(func(c *reactor.Conn) {
			_, _ = c.Write(data)
			detached = c.Detach()
		})
		conntest.NewPeer(t, looptest.Value(t, detached)).ExpectBytes(data)
	})
}

func TestDetachSendsWhatWasPublishedBeforeIt(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	topic, peer := simSubscriber(t, sim, reactor.TopicConfig{}, reactor.ConnConfig{})
	publishTo(t, topic, "news")
	peer.Conn().Detach()
	peer.Expect("news")
}
