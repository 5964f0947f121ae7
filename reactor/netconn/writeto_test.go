package netconn_test

import (
	"bytes"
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
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

type writerFunc func(p []byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestWriteToCopiesUpToTheEndOfTheStream(t *testing.T) {
	likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
		poured := peer.Pour(large)
		require.NoError(t, readByte(c))
		var got bytes.Buffer
		var n int64
		done := start(func() (err error) { n, err = c.(io.WriterTo).WriteTo(&got); return err })
		require.NoError(t, testkit.Receive(t, poured))
		peer.CloseWrite()
		require.NoError(t, testkit.Receive(t, done))
		assert.EqualValues(t, len(large)-1, n)
		assert.True(t, bytes.Equal(large[1:], got.Bytes()))
	})
}

func TestWriteToEndsAsAReadWould(t *testing.T) {
	for cause, end := range map[error]func(net.Conn, *conntest.Peer){
		os.ErrDeadlineExceeded: func(c net.Conn, _ *conntest.Peer) { _ = c.SetReadDeadline(time.Now()) },
		net.ErrClosed:          func(c net.Conn, _ *conntest.Peer) { _ = c.Close() },
		syscall.ECONNRESET:     func(_ net.Conn, peer *conntest.Peer) { peer.Reset() },
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
				peer.Send("x")
				n, err := io.Copy(writerFunc(func(p []byte) (int, error) { end(c, peer); return len(p), nil }), c)
				assert.EqualValues(t, 1, n)
				assertOpError(t, err, "writeto", cause)
				assertOpError(t, errors.Unwrap(err), "read", cause)
			})
		})
	}
}

func TestWriteToStopsAtAWriterThatFailsAndTheConnectionGoesOn(t *testing.T) {
	likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
		for _, w := range []struct {
			n, counted int
			err        error
			says       string
		}{{1, 1, nil, "short write"}, {1, 1, syscall.ENOSPC, "no space"}, {-1, 0, nil, "invalid write"}, {3, 0, nil, "invalid write"}} {
			peer.Send("xy")
			n, err := io.Copy(writerFunc(func([]byte) (int, error) { return w.n, w.err }), c)
			assert.EqualValues(t, w.counted, n)
			assert.ErrorContains(t, err, w.says)
		}
		peer.Send("more")
		assert.NoError(t, conntest.Verify(c, []byte("more")))
	})
}

func TestCopyBetweenTwoConnections(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		for _, copyAll := range []func(to, from *netconn.Conn) (int64, error){
			func(to, from *netconn.Conn) (int64, error) { return from.WriteTo(to) },
			func(to, from *netconn.Conn) (int64, error) { return to.ReadFrom(from) },
		} {
			from, sender := pair(t, g, reactor.ConnConfig{})
			to, reader := pair(t, g, narrow)
			var n int64
			done := start(func() (err error) { n, err = copyAll(to, from); return err })
			sent := start(func() error { return errors.Join(errorOf(sender.Write(large)), sender.CloseWrite()) })
			require.NoError(t, conntest.Verify(reader, large))
			require.NoError(t, errors.Join(testkit.Receive(t, sent), testkit.Receive(t, done)))
			assert.EqualValues(t, len(large), n)
		}
	})
}

// BenchmarkCopyBetweenTwoConnections compares io.Copy with what it does given only Read and Write.
func BenchmarkCopyBetweenTwoConnections(b *testing.B) {
	for name, copyAll := range map[string]func(to, from net.Conn){
		"WriteTo":   func(to, from net.Conn) { _, _ = io.Copy(to, from) },
		"ReadWrite": func(to, from net.Conn) { _, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from}) },
	} {
		b.Run(name, func(b *testing.B) {
			looptest.Bench(b, reactor.Config{Loops: 1}, func(b *testing.B, g *reactor.Group) {
				ln, err := netconn.Listen(g, "tcp", loopback, reactor.ListenConfig{})
				require.NoError(b, err)
				sender, from := conntest.Dial(b, ln.Addr()), conntest.Accept(b, ln)
				reader, to := conntest.Dial(b, ln.Addr()), conntest.Accept(b, ln)
				require.NoError(b, ln.Close())
				go copyAll(to.Conn, from.Conn)
				b.SetBytes(int64(len(large)))
				for b.Loop() {
					sender.Pour(large)
					reader.ExpectBytes(large)
				}
			})
		})
	}
}
