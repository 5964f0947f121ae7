package netconn_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
	"github.com/ringloop/ringloop/tasks"
)

func TestConnPassesNettest(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 2})
		for _, network := range []string{"tcp", "unix"} {
			t.Run(network, func(t *testing.T) {
				t.Parallel()
				addr := loopback
				if network == "unix" {
					addr = conntest.SocketPath(t)
				}
				ln, err := netconn.Listen(g, network, addr, reactor.ListenConfig{})
				require.NoError(t, err)
				closeLater(t, ln)
				nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
					if c1, err = (&netconn.Dialer{Group: g}).DialContext(t.Context(), network, ln.Addr().String()); err == nil {
						c2, err = ln.Accept()
					}
					return c1, c2, func() { _, _ = c1.Close(), c2.Close() }, err
				})
			})
		}
	})
}

func TestErrorsAreShapedLikeThoseOfNet(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		assert.Equal(t, peer.LocalAddr().String(), c.RemoteAddr().String())
		assert.Equal(t, peer.RemoteAddr().String(), c.LocalAddr().String())

		require.NoError(t, c.SetDeadline(time.Unix(1, 0)))
		err := readByte(c)
		assert.EqualError(t, err, "read tcp "+c.LocalAddr().String()+"->"+c.RemoteAddr().String()+": i/o timeout")
		assert.True(t, os.IsTimeout(err))
		assertOpError(t, errorOf(c.Write([]byte("x"))), "write", os.ErrDeadlineExceeded)
		require.NoError(t, c.SetDeadline(time.Time{}))
		assert.NoError(t, errorOf(c.Read(nil)))

		require.NoError(t, c.Close())
		assertOpError(t, readByte(c), "read", net.ErrClosed)
		assertOpError(t, errorOf(c.Write(nil)), "write", net.ErrClosed)
		assertOpError(t, c.SetDeadline(time.Time{}), "set", net.ErrClosed)
		assertOpError(t, c.CloseWrite(), "close", net.ErrClosed)
		assertOpError(t, c.Close(), "close", net.ErrClosed)
	})
}

// C13, C15
func TestEachDirectionEndsByItself(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		for _, peerFirst := range []bool{false, true} {
			c, peer := pair(t, g, reactor.ConnConfig{})
			var first, second interface {
				net.Conn
				CloseWrite() error
			} = c, peer
			if peerFirst {
				first, second = second, first
			}
			sent := start(func() error { return errors.Join(errorOf(first.Write(plenty[:1<<20])), first.CloseWrite()) })
			requireStream(t, second, plenty[:1<<20])
			require.NoError(t, testkit.Receive(t, sent))
			assertOpError(t, errorOf(first.Write([]byte("x"))), "write", syscall.EPIPE)

			sent = start(func() error { return errors.Join(errorOf(second.Write(plenty[:2<<20])), second.CloseWrite()) })
			requireStream(t, first, plenty[:2<<20])
			require.NoError(t, testkit.Receive(t, sent))
			assert.Same(t, io.EOF, readByte(c))
			assert.NoError(t, c.Close())
		}
	})
}

func requireStream(t *testing.T, from io.Reader, want []byte) {
	t.Helper()
	got := bytes.NewBuffer(make([]byte, 0, len(want)+bytes.MinRead))
	require.NoError(t, errorOf(got.ReadFrom(from)))
	require.Equal(t, len(want), got.Len())
	require.True(t, bytes.Equal(want, got.Bytes()), "the stream was changed")
}

// C11
func TestUnreadInputIsBoundedAndLosesNothing(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		sent := fill(t, peer)
		assert.Less(t, g.Stats().BytesRead, uint64(8<<20))
		require.NoError(t, peer.Close())
		requireStream(t, c, sent)
	})
}

// C12, C14
func TestCloseLosesNothingThatWriteAccepted(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		accepted := fill(t, c)
		assert.LessOrEqual(t, g.Stats().QueuedOutput, (64+128)<<10)
		require.NoError(t, errorOf(peer.Write(plenty[:200<<10]))) // Unread input must not cause a reset.
		require.NoError(t, c.Close())
		requireStream(t, peer, accepted)
	})
}

func TestOutputIsWithTheKernelWhenWriteReturns(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		release := looptest.Block(t, g)
		require.NoError(t, c.SetWriteDeadline(time.Now().Add(10*time.Millisecond)))
		n, err := c.Write([]byte("last "))
		assertOpError(t, err, "write", os.ErrDeadlineExceeded)
		require.Equal(t, len("last "), n, "they will be sent")
		release()

		require.NoError(t, c.SetWriteDeadline(time.Time{}))
		require.NoError(t, errorOf(c.Write([]byte("words"))))
		looptest.Block(t, g) // As if the process had exited.
		require.NoError(t, conntest.Verify(peer, []byte("last words")))
	})
}

func TestCloseWaitsNeitherForThePeerNorForTheLoop(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		accepted := fill(t, c)
		release := looptest.Block(t, g)
		synctest.Test(t, func(t *testing.T) { // Whose clock shows any wait for a timer.
			start := time.Now()
			require.NoError(t, c.Close())
			require.Zero(t, time.Since(start))
		})
		release()
		requireStream(t, peer, accepted)
	})
}

// C28
func TestAllThatArrivedIsReadAfterWriteHasFailed(t *testing.T) {
	for name, finished := range map[string]bool{"reset": false, "reset behind FIN": true} {
		t.Run(name, func(t *testing.T) {
			eachGroup(t, func(t *testing.T, g *reactor.Group) {
				for _, closeTimeout := range []time.Duration{time.Hour, 1} {
					c, raw := pair(t, g, reactor.ConnConfig{CloseTimeout: closeTimeout, Control: conntest.SocketBuffers(200 << 10)})
					peer, reply := conntest.NewPeer(t, raw), plenty[:300<<10] // More than is read ahead.
					require.NoError(t, errorOf(peer.Write(reply)))
					if finished {
						peer.CloseWrite()
					}
					peer.AwaitAcknowledged()
					peer.Reset()
					err := errorOf(c.Write(plenty))
					assertOpError(t, err, "write", map[bool]error{false: syscall.ECONNRESET, true: syscall.EPIPE}[finished])
					assert.NotErrorIs(t, err, net.ErrClosed)

					got, err := io.ReadAll(c)
					require.True(t, bytes.Equal(reply, got), "%d of %d bytes", len(got), len(reply))
					assert.ErrorIs(t, err, map[bool]error{false: syscall.ECONNRESET}[finished])
				}
			})
		})
	}
}

func TestWaitingWriteIsEndedWithTheCause(t *testing.T) {
	for name, tc := range map[string]struct {
		end  func(c *netconn.Conn, peer *net.TCPConn) error
		want []error // Any one of them.
	}{
		"Close":      {func(c *netconn.Conn, _ *net.TCPConn) error { return c.Close() }, []error{net.ErrClosed}},
		"CloseWrite": {func(c *netconn.Conn, _ *net.TCPConn) error { return c.CloseWrite() }, []error{syscall.EPIPE}},
		"reset":      {func(_ *netconn.Conn, peer *net.TCPConn) error { return peer.Close() }, []error{syscall.ECONNRESET, syscall.EPIPE}},
	} {
		t.Run(name, func(t *testing.T) {
			eachGroup(t, func(t *testing.T, g *reactor.Group) {
				c, peer := pair(t, g, reactor.ConnConfig{})
				wrote := start(func() error { return errorOf(c.Write(plenty)) })
				require.NoError(t, readByte(peer))
				require.NoError(t, tc.end(c, peer))
				err := testkit.Receive(t, wrote)
				assert.True(t, errors.Is(err, tc.want[0]) || errors.Is(err, tc.want[len(tc.want)-1]), "got %v", err)
			})
		})
	}
}

func TestInputComesAheadOfAReset(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		require.NoError(t, errorOf(peer.Write([]byte("sorry"))))
		require.NoError(t, readByte(c))
		require.NoError(t, errors.Join(peer.SetLinger(0), peer.Close()))
		testkit.Eventually(t, "a write fails", func() bool { return errorOf(c.Write(nil)) != nil })

		got, err := io.ReadAll(c)
		assert.Equal(t, "orry", string(got))
		assertOpError(t, err, "read", syscall.ECONNRESET)
		assert.NotErrorIs(t, errorOf(c.Write([]byte("x"))), net.ErrClosed, "that would say that Close was called")
		assert.NoError(t, c.Close())
	})
}

// The writes are far larger than MaxOutput, so each goes in many pieces (C10).
func TestConcurrentWritesDoNotInterleave(t *testing.T) {
	const writers, size = 8, 64 << 10
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{MaxOutput: 4 << 10})
		var all sync.WaitGroup
		defer all.Wait()
		for i := range byte(writers) {
			all.Go(func() { assert.NoError(t, errorOf(c.Write(bytes.Repeat([]byte{i}, size)))) })
		}
		got := make([]byte, size)
		for range writers {
			require.NoError(t, errorOf(io.ReadFull(peer, got)))
			assert.Equal(t, size, bytes.Count(got, got[:1]))
		}
	})
}

// C9 would stop reading here, which two ends of a net.Conn do not expect.
func TestReadGoesOnWhileWriteIsStuck(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		fill(t, c)
		require.NoError(t, errorOf(peer.Write([]byte("x"))))
		assert.NoError(t, readByte(c))
	})
}

// F7
func TestCallsOnTheLoopRefuseToWait(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		ln := listen(t, g, reactor.ConnConfig{})
		peer := dialNet(t, ln.Addr())
		c := accept(t, ln)
		var read, write, accepted, dialled error
		n, err := tasks.Submit(g, func() (n int, _ error) {
			read = readByte(c)
			n, write = c.Write(plenty)
			_, accepted = ln.Accept()
			_, dialled = (&netconn.Dialer{Group: g}).DialContext(t.Context(), "tcp", ln.Addr().String())
			return n, errors.Join(c.Close(), ln.Close())
		}).Wait(t.Context())
		require.NoError(t, err)
		for op, err := range map[string]error{"read": read, "write": write, "accept": accepted, "dial": dialled} {
			assertOpError(t, err, op, tasks.ErrDeadlock)
		}
		assert.Positive(t, n)
		requireStream(t, peer, plenty[:n])
	})
}

func TestWriteOnTheLoopPassesOneThatWaitsForTheKernel(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		var first <-chan error
		looptest.Run(t, g, func() {
			first = start(func() error { return errorOf(c.Write([]byte("x"))) })
			stacks := make([]byte, 1<<20)
			testkit.Eventually(t, "it waits", func() bool { return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte(".WaitSent(")) })
			assert.NoError(t, errorOf(c.Write([]byte("y"))))
		})
		require.NoError(t, testkit.Receive(t, first))
		require.NoError(t, conntest.Verify(peer, []byte("xy")))
	})
}

func TestWriteOnAnyLoopRefusesToWaitBehindAnother(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 2})
		c, peer := pair(t, g, reactor.ConnConfig{})
		stuck := start(func() error { return errorOf(c.Write(plenty)) })
		require.NoError(t, readByte(peer))
		for _, l := range g.Loops() {
			err := looptest.Outcome(t, tasks.Submit(l, func() (int, error) { return c.Write([]byte("x")) }))
			assertOpError(t, err, "write", tasks.ErrDeadlock)
		}
		require.NoError(t, peer.Close())
		require.Error(t, testkit.Receive(t, stuck))
	})
}

// C18
func TestGroupShutdownEndsReadsAndLetsWritesFinish(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		ln := listen(t, g, reactor.ConnConfig{})
		peer := dialNet(t, ln.Addr())
		c := accept(t, ln)
		accepted := start(func() error { return errorOf(ln.Accept()) })
		read := start(func() error { return readByte(c) })

		ended := g.Shutdown(0, time.Hour)
		assertOpError(t, testkit.Receive(t, accepted), "accept", net.ErrClosed)
		assertOpError(t, testkit.Receive(t, read), "read", tasks.ErrShutdown)
		require.NoError(t, errorOf(c.Write([]byte("goodbye"))))
		require.NoError(t, c.Close())
		requireStream(t, peer, []byte("goodbye"))
		require.NoError(t, peer.Close())
		testkit.Receive(t, ended.Done())

		assertOpError(t, errorOf(netconn.Listen(g, "tcp", loopback, reactor.ListenConfig{})), "listen", tasks.ErrShutdown)
		assertOpError(t, errorOf((&netconn.Dialer{Group: g}).DialContext(t.Context(), "tcp", ln.Addr().String())), "dial", tasks.ErrShutdown)
	})
}

// G8
func TestShutdownTimeoutReleasesAWaitingWrite(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		wrote := start(func() error { return errorOf(c.Write(plenty)) })
		require.NoError(t, readByte(peer))
		g.Shutdown(0, 0)
		assertOpError(t, testkit.Receive(t, wrote), "write", tasks.ErrShutdown)
		assert.NoError(t, c.Close())
	})
}
