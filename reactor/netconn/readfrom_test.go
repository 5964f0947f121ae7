package netconn_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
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

// large is more than the buffers of a narrow connection hold.
var large = plenty[:4<<20]

var narrow = reactor.ConnConfig{Control: conntest.SocketBuffers(64 << 10)}

// likeNet runs test on a narrow *net.TCPConn, to prove what it expects, and then on each back end.
func likeNet(t *testing.T, test func(t *testing.T, c net.Conn, peer *conntest.Peer)) {
	t.Helper()
	t.Run("net", func(t *testing.T) {
		testkit.NeedsLinux(t, "the behaviour that netconn copies")
		ln := conntest.Listen(t, "tcp", loopback)
		peer, c := conntest.Dial(t, ln.Addr()), conntest.Accept(t, ln).Conn
		require.NoError(t, c.(*net.TCPConn).SetWriteBuffer(64<<10))
		test(t, c, peer)
	})
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, narrow)
		test(t, c, conntest.NewPeer(t, peer))
	})
}

func fileWith(t *testing.T, content []byte, flag int) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	f, err := os.OpenFile(path, flag, 0)
	require.NoError(t, err)
	closeLater(t, f)
	return f
}

func offsetOf(t *testing.T, f *os.File) int {
	t.Helper()
	offset, err := f.Seek(0, io.SeekCurrent)
	require.NoError(t, err)
	return int(offset)
}

// startCopy returns a function that waits for the result of io.Copy.
func startCopy(t *testing.T, c net.Conn, r io.Reader) (wait func() (int, error)) {
	var n int64
	done := start(func() (err error) {
		n, err = io.Copy(c, r)
		return err
	})
	return func() (int, error) {
		err := testkit.Receive(t, done)
		return int(n), err
	}
}

// expectCopy checks that want is the rest of a copy of total bytes, and that c is fit for more.
func expectCopy(t *testing.T, c net.Conn, peer *conntest.Peer, wait func() (int, error), want []byte, total int) {
	t.Helper()
	peer.ExpectBytes(want)
	n, err := wait()
	require.NoError(t, err)
	require.Equal(t, total, n)
	require.NoError(t, errorOf(io.WriteString(c, "next")))
	peer.Expect("next")
}

func TestReadFromAdvancesTheOffsetAndTheLimit(t *testing.T) {
	likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
		f := fileWith(t, large, os.O_RDONLY)
		at := 0
		for _, limit := range []int{-1, 0, 10, 64 << 10, 64<<10 + 1, 1 << 20, 8 << 20, 8 << 20} {
			r := &io.LimitedReader{R: f, N: int64(limit)}
			n := max(0, min(limit, len(large)-at))
			expectCopy(t, c, peer, startCopy(t, c, r), large[at:at+n], n)
			at += n
			assert.Equal(t, at, offsetOf(t, f))
			assert.EqualValues(t, limit-n, r.N)
		}
	})
}

func TestReadFromFollowsAFileThatChangesSize(t *testing.T) {
	for name, size := range map[string]int{"shrinks": 3 << 20, "grows": 5 << 20} {
		t.Run(name, func(t *testing.T) {
			likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
				f := fileWith(t, large, os.O_RDONLY)
				wait := startCopy(t, c, f)
				peer.ExpectBytes(large[:1])
				require.NoError(t, os.Truncate(f.Name(), int64(size)))

				want := make([]byte, size)
				copy(want, large)
				expectCopy(t, c, peer, wait, want[1:], size)
				assert.Equal(t, size, offsetOf(t, f))
			})
		})
	}
}

func TestReadFromGoesOnFromWhereADeadlineCutIt(t *testing.T) {
	likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
		f := fileWith(t, large, os.O_RDONLY)
		wait := startCopy(t, c, f)
		peer.ExpectBytes(large[:1])
		require.NoError(t, c.SetWriteDeadline(time.Unix(1, 0)))
		n, err := wait()
		assertOpError(t, errorOf(c.(io.ReaderFrom).ReadFrom(f)), "readfrom", os.ErrDeadlineExceeded)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.Less(t, n, len(large))
		require.NoError(t, errorOf(f.Seek(int64(n), io.SeekStart))) // Package net has read on.

		testkit.Renew(c.SetWriteDeadline)
		expectCopy(t, c, peer, startCopy(t, c, f), large[1:], len(large)-n)
	})
}

func TestCloseEndsReadFromWithWhatItCounts(t *testing.T) {
	likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
		f := fileWith(t, large, os.O_RDONLY)
		wait := startCopy(t, c, f)
		peer.ExpectBytes(large[:1])
		require.NoError(t, c.Close())
		n, err := wait()
		require.ErrorIs(t, err, net.ErrClosed)
		assert.Equal(t, n, offsetOf(t, f))
		require.NoError(t, f.Close())
		peer.ExpectBytes(large[1:n])
		peer.ExpectEOF()
	})
}

func TestResetEndsReadFrom(t *testing.T) {
	likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
		f := fileWith(t, large, os.O_RDONLY)
		wait := startCopy(t, c, f)
		peer.ExpectBytes(large[:1])
		peer.Reset()
		n, err := wait()
		var errno syscall.Errno
		require.ErrorAs(t, err, &errno)
		assert.Contains(t, []syscall.Errno{syscall.ECONNRESET, syscall.EPIPE}, errno)
		assert.Equal(t, n, offsetOf(t, f))
	})
}

func TestReadFromAnUnreadableFileHarmsNothing(t *testing.T) {
	likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
		f := fileWith(t, large, os.O_WRONLY)
		assertOpError(t, errorOf(c.(io.ReaderFrom).ReadFrom(f)), "readfrom", syscall.EBADF)
		require.NoError(t, f.Close())
		require.Error(t, errorOf(c.(io.ReaderFrom).ReadFrom(f)))
		expectCopy(t, c, peer, startCopy(t, c, fileWith(t, large, os.O_RDONLY)), large, len(large))
	})
}

func TestReadFromCopiesWhatHasNoSize(t *testing.T) {
	testkit.NeedsLinux(t, "/proc")
	version, err := os.ReadFile("/proc/version")
	require.NoError(t, err)
	likeNet(t, func(t *testing.T, c net.Conn, peer *conntest.Peer) {
		proc, err := os.Open("/proc/version")
		require.NoError(t, err)
		closeLater(t, proc)
		expectCopy(t, c, peer, startCopy(t, c, proc), version, len(version))

		r, w, err := os.Pipe()
		require.NoError(t, err)
		closeLater(t, r)
		wait := startCopy(t, c, r)
		require.NoError(t, errorOf(w.WriteString("piped")))
		require.NoError(t, w.Close())
		expectCopy(t, c, peer, wait, []byte("piped"), len("piped"))

		expectCopy(t, c, peer, startCopy(t, c, struct{ io.Reader }{bytes.NewReader(large)}), large, len(large))
	})
}

// masked is a file whose Read gives other bytes.
type masked struct {
	*os.File
	text io.Reader
}

func (m masked) Read(p []byte) (int, error) { return m.text.Read(p) }

func TestReadFromUsesTheReadOfATypeThatEmbedsAFile(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, narrow)
		r := io.LimitReader(masked{fileWith(t, large, os.O_RDONLY), strings.NewReader("masked")}, 1<<20)
		expectCopy(t, c, conntest.NewPeer(t, peer), startCopy(t, c, r), []byte("masked"), len("masked"))
	})
}

// awaitQueuedFile waits until far more output is queued than Write would allow.
func awaitQueuedFile(t *testing.T, g *reactor.Group) {
	t.Helper()
	testkit.Eventually(t, "the loop has the file", func() bool { return g.Stats().QueuedOutput > 1<<20 })
}

func TestCopyAndServeFileHandTheFileToTheLoop(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		f := fileWith(t, plenty, os.O_RDONLY)
		s := serveHTTP(t, g, 1, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, f.Name()) })
		resp, err := s.Client().Get(s.URL)
		require.NoError(t, err)
		awaitQueuedFile(t, g)
		require.NoError(t, conntest.Verify(resp.Body, plenty))
		require.NoError(t, resp.Body.Close())
		testkit.Eventually(t, "the response is sent", func() bool { return g.Stats().QueuedOutput == 0 })

		c, peer := pair(t, g, reactor.ConnConfig{})
		wait := startCopy(t, c, f)
		awaitQueuedFile(t, g)
		expectCopy(t, c, conntest.NewPeer(t, peer), wait, plenty, len(plenty))
	})
}

func TestReadFromAFileWorksWithTLSAndOnALoop(t *testing.T) {
	eachSecurity(t, func(t *testing.T, g *reactor.Group, c *netconn.Conn, peer *conntest.Peer) {
		f := fileWith(t, large, os.O_RDONLY)
		const head = 100 << 10
		looptest.Run(t, g.Next(), func() { assert.NoError(t, errorOf(io.CopyN(c, f, head))) })
		expectCopy(t, c, peer, startCopy(t, c, f), large, len(large)-head)
	})
}
