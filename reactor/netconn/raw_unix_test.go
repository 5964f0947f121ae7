//go:build unix

package netconn_test

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
	"github.com/ringloop/ringloop/tasks"
)

// probe looks at an idle connection as a pool does.
func probe(r syscall.RawConn) (found string) {
	err := r.Read(func(fd uintptr) bool {
		p := make([]byte, 16)
		switch n, _, err := syscall.Recvfrom(int(fd), p, syscall.MSG_PEEK); {
		case err == syscall.EAGAIN:
			found = "idle"
		case err != nil:
			found = "broken"
		default:
			found = cmp.Or(string(p[:n]), "ended")
		}
		return true
	})
	if err != nil {
		return "broken"
	}
	return found
}

func awaitProbe(t *testing.T, r syscall.RawConn, want string) {
	t.Helper()
	testkit.Eventually(t, "a probe finds "+want, func() bool { return probe(r) == want })
}

// throughRaw does its I/O with system calls, as a library with a fast path does.
type throughRaw struct{ raw syscall.RawConn }

func (r throughRaw) Read(p []byte) (n int, err error) {
	rawErr := r.raw.Read(func(fd uintptr) bool {
		n, err = syscall.Read(int(fd), p)
		return err != syscall.EAGAIN
	})
	if n == 0 {
		err = io.EOF
	}
	return max(n, 0), cmp.Or(rawErr, err)
}

func (r throughRaw) Write(p []byte) (n int, err error) {
	rawErr := r.raw.Write(func(fd uintptr) bool {
		for n < len(p) && err == nil {
			var wrote int
			wrote, err = syscall.Write(int(fd), p[n:])
			n += max(wrote, 0)
		}
		full := err == syscall.EAGAIN
		if full {
			err = nil
		}
		return !full
	})
	return n, cmp.Or(rawErr, err)
}

// C34
func TestRawConnFailsAfterCloseAndPastADeadline(t *testing.T) {
	besideNet(t, func(t *testing.T, c net.Conn, _ *net.TCPConn) {
		require.NoError(t, c.SetDeadline(time.Unix(1, 0)))
		assertOpError(t, raw(t, c).Read(notCalled(t)), "raw-read", os.ErrDeadlineExceeded)
		assertOpError(t, raw(t, c).Write(notCalled(t)), "raw-write", os.ErrDeadlineExceeded)
		require.NoError(t, raw(t, c).Control(func(uintptr) {}))

		require.NoError(t, c.SetDeadline(time.Time{}))
		r, called := raw(t, c), make(chan struct{}, 16)
		waiting := start(func() error { return r.Read(func(uintptr) bool { called <- struct{}{}; return false }) })
		testkit.Receive(t, called)
		require.NoError(t, c.Close())
		assertOpError(t, testkit.Receive(t, waiting), "raw-read", net.ErrClosed)
		assertOpError(t, raw(t, c).Write(notCalled(t)), "raw-write", net.ErrClosed)
		assertOpError(t, raw(t, c).Control(func(uintptr) { t.Error("it was called") }), "raw-control", net.ErrClosed)
	})
}

// C34
func TestControlWorksOnItsLoopAndWaitsOnNoOther(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, _ := pair(t, g, reactor.ConnConfig{})
		r, calls := raw(t, c), 0
		looptest.Run(t, g, func() {
			assert.NoError(t, r.Control(func(uintptr) { calls++ }))
			assert.Equal(t, "idle", probe(r))
			assert.ErrorIs(t, errorOf(throughRaw{r}.Read(make([]byte, 1))), tasks.ErrDeadlock)
			assert.ErrorIs(t, r.Write(notCalled(t)), tasks.ErrDeadlock)
		})
		looptest.Run(t, looptest.Workers(t, reactor.ExecutorConfig{Workers: 1}), func() {
			assert.NoError(t, r.Control(func(uintptr) { calls++ }))
		})
		b, _ := g.Backend()
		other := backends.Group(t, reactor.Config{Backend: b, Loops: 1})
		defer looptest.Block(t, g)()
		looptest.Run(t, other, func() { assert.ErrorIs(t, r.Control(func(uintptr) { calls++ }), tasks.ErrDeadlock) })
		assert.Equal(t, "idle", probe(r), "a probe needs no loop")
		assert.Equal(t, 2, calls)
	})
}

// C34
func TestDescriptorOutlastsACloseDuringControl(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		require.NoError(t, raw(t, c).Control(func(fd uintptr) {
			looptest.Elsewhere(func() { assert.NoError(t, errors.Join(c.Close(), peer.Close())) })
			name, err := syscall.Getsockname(int(fd))
			if assert.NoError(t, err) {
				assert.Equal(t, c.LocalAddr().(*net.TCPAddr).Port, name.(*syscall.SockaddrInet4).Port)
			}
		}))
	})
}

func TestProbeFindsWhatReadWould(t *testing.T) {
	besideNet(t, func(t *testing.T, c net.Conn, peer *net.TCPConn) {
		r := raw(t, c)
		require.Equal(t, "idle", probe(r))
		require.NoError(t, errorOf(peer.Write([]byte("news"))))
		awaitProbe(t, r, "news")
		require.NoError(t, readByte(c))
		require.NoError(t, peer.Close())
		require.Equal(t, "ews", probe(r))
		rest, err := io.ReadAll(c)
		require.NoError(t, err)
		require.Equal(t, "ews", string(rest))
		require.Equal(t, "ended", probe(r))
	})
	besideNet(t, func(t *testing.T, c net.Conn, peer *net.TCPConn) {
		require.NoError(t, errors.Join(peer.SetLinger(0), peer.Close()))
		awaitProbe(t, raw(t, c), "broken")
	})
}

func TestRawReadWaitsForMoreThanItHasSeen(t *testing.T) {
	besideNet(t, func(t *testing.T, c net.Conn, peer *net.TCPConn) {
		r, seen := raw(t, c), make(chan int)
		peeked := start(func() error {
			return r.Read(func(fd uintptr) bool {
				n, _, _ := syscall.Recvfrom(int(fd), make([]byte, 2), syscall.MSG_PEEK)
				seen <- max(n, 0)
				return n == 2
			})
		})
		for want := range 3 {
			require.Equal(t, want, testkit.Receive(t, seen))
			if want < 2 {
				require.NoError(t, errorOf(peer.Write([]byte("x"))))
			}
		}
		require.NoError(t, testkit.Receive(t, peeked))
	})
}

func TestRawAndPlainCallsShareOneStream(t *testing.T) {
	for name, cfg := range map[string]reactor.ConnConfig{"plain": {}, "TLS": {TLS: conntest.SelfSigned()}, "short queue": {MaxOutput: 4096}} {
		t.Run(name, func(t *testing.T) {
			eachGroup(t, func(t *testing.T, g *reactor.Group) {
				ln := listen(t, g, cfg)
				from, err := (&netconn.Dialer{Group: g, ConnConfig: cfg}).DialContext(t.Context(), "tcp", ln.Addr().String())
				require.NoError(t, err)
				closeLater(t, from)
				to, want := accept(t, ln), plenty[:2<<20]
				writers, readers := []io.Writer{from, throughRaw{raw(t, from)}}, []io.Reader{to, throughRaw{raw(t, to)}}
				sizes := []int{1, 300_000, 100, 70_000, 4096}
				written := start(func() (err error) {
					for i, rest := 0, want; len(rest) > 0 && err == nil; i++ {
						var n int
						n, err = writers[i%2].Write(rest[:min(len(rest), sizes[i%len(sizes)])])
						rest = rest[n:]
					}
					return cmp.Or(err, from.Close())
				})
				var got []byte
				for i, p := 0, make([]byte, 300_000); err == nil; i++ {
					var n int
					n, err = readers[i%2].Read(p[:sizes[i%len(sizes)]])
					got = append(got, p[:n]...)
				}
				require.Equal(t, io.EOF, err)
				require.NoError(t, testkit.Receive(t, written))
				require.True(t, bytes.Equal(want, got))
			})
		})
	}
}

func TestReadTakesNothingThatARawReadHasBeenShown(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		require.NoError(t, errorOf(peer.Write([]byte("ab"))))
		awaitProbe(t, raw(t, c), "ab")
		require.NoError(t, raw(t, c).Read(func(fd uintptr) bool {
			looptest.Run(t, g, func() { assert.ErrorIs(t, readByte(c), tasks.ErrDeadlock) })
			assert.NoError(t, errorOf(syscall.Read(int(fd), make([]byte, 1))))
			assert.ErrorIs(t, errorOf(syscall.Write(int(fd), []byte("lost"))), syscall.EPIPE)
			return true
		}))
		require.Equal(t, "b", probe(raw(t, c)))
	})
}

func TestRawWriteThatIsCutShortLeavesNoHole(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{Control: conntest.SocketBuffers(64 << 10)})
		require.NoError(t, c.SetWriteDeadline(time.Now().Add(250*time.Millisecond)))
		n, err := throughRaw{raw(t, c)}.Write(plenty)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.NoError(t, c.CloseWrite())
		got, err := io.ReadAll(peer)
		require.NoError(t, err)
		require.True(t, bytes.Equal(plenty[:n], got), "the wait for a slow peer keeps nothing back")

		c, peer = pair(t, g, reactor.ConnConfig{})
		require.ErrorIs(t, raw(t, c).Write(func(fd uintptr) bool {
			return assert.NoError(t, errors.Join(errorOf(syscall.Write(int(fd), []byte("late"))), c.SetWriteDeadline(time.Unix(1, 0))))
		}), os.ErrDeadlineExceeded)
		require.ErrorIs(t, readByte(peer), syscall.ECONNRESET)
	})
}

func TestRawCallsThatCannotWorkSaySo(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		never := func(uintptr) bool { return false }
		require.NoError(t, peer.CloseWrite())
		assertOpError(t, raw(t, c).Read(never), "raw-read", io.EOF)
		assertOpError(t, raw(t, c).Write(never), "raw-write", io.ErrNoProgress)
		assertOpError(t, raw(t, c).Write(func(fd uintptr) bool {
			return assert.NoError(t, syscall.Sendmsg(int(fd), []byte("x"), syscall.UnixRights(int(fd)), nil, 0))
		}), "raw-write", errors.ErrUnsupported)
	})
}

func BenchmarkProbeOfAnIdleConnection(b *testing.B) {
	g := backends.Group(b, reactor.Config{Loops: 1})
	addr := conntest.Listen(b, "tcp", loopback).Addr().String()
	for name, d := range map[string]dialer{"net": new(net.Dialer), "netconn": &netconn.Dialer{Group: g}} {
		b.Run(name, func(b *testing.B) {
			c, err := d.DialContext(b.Context(), "tcp", addr)
			require.NoError(b, err)
			defer c.Close()
			for r := raw(b, c); b.Loop(); {
				probe(r)
			}
		})
	}
}
