package netconn_test

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/netconn"
)

func awaitSleep(t *testing.T, g *reactor.Group) {
	t.Helper()
	testkit.Eventually(t, "the loop sleeps", func() bool { return g.Stats().Busy == 0 })
}

// sendAway holds g's loop as if it were in a wait, whatever happens, until comeBack is called.
// Then the loop runs first, ahead of all that is queued.
func sendAway(t *testing.T, g *reactor.Group) (comeBack func(first func())) {
	t.Helper()
	awaitSleep(t, g)
	away, back := make(chan struct{}), make(chan func())
	t.Cleanup(func() { close(back) })
	require.NoError(t, g.Execute(func() {
		core := executor.Current()
		core.SetAway(true)
		close(away)
		first := <-back
		core.SetAway(false)
		if first != nil {
			first()
		}
	}))
	testkit.Receive(t, away)
	return func(first func()) { back <- first }
}

// wrapping gives each connection to Wrap.
type wrapping struct {
	reactor.BaseHandler
	opened func(*reactor.Conn, *netconn.Conn)
}

func (w wrapping) OnOpen(c *reactor.Conn) {
	nc, feed := netconn.Wrap(c)
	c.SetHandler(feed)
	w.opened(c, nc)
}

// sharedConn is a connection that both its loop and a goroutine write to.
type sharedConn struct {
	*netconn.Conn
	inner *reactor.Conn
}

func sharedPair(t *testing.T, g *reactor.Group) (sharedConn, *conntest.Peer) {
	t.Helper()
	opened := make(chan sharedConn, 1)
	h := wrapping{opened: func(c *reactor.Conn, nc *netconn.Conn) { opened <- sharedConn{nc, c} }}
	cfg := reactor.ConnConfig{Control: conntest.SocketBuffers(64 << 10)}
	ln, err := g.Listen("tcp", loopback, h, reactor.ListenConfig{ConnConfig: cfg})
	require.NoError(t, err)
	peer := conntest.Dial(t, ln.Addr())
	c := testkit.Receive(t, opened)
	closeLater(t, c)
	require.NoError(t, c.SetDeadline(time.Now().Add(testkit.WaitLimit)))
	return c, peer
}

func TestWriteNeedsNoTurnOfALoopThatIsAway(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := sharedPair(t, g)
		comeBack := sendAway(t, g)
		require.NoError(t, errorOf(c.Write([]byte("one"))))
		require.NoError(t, errorOf(c.Write([]byte("two"))))
		peer.Expect("onetwo")
		assert.EqualValues(t, 6, g.Stats().BytesWritten)

		comeBack(nil)
		peer.Send("x")
		awaitBytesRead(t, g, 1)
		assert.EqualValues(t, 6, g.Stats().BytesWritten, "once the loop has published its own count")
	})
}

// C6
func TestSteadyWriterWaitsForTheLoopNowAndThen(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		const writes = 100
		c, peer := sharedPair(t, g)
		comeBack := sendAway(t, g)
		done := start(func() (err error) {
			for i := 0; i < writes && err == nil; i++ {
				_, err = c.Write([]byte("x"))
			}
			return err
		})
		testkit.Eventually(t, "a Write is posted", func() bool { return g.Stats().Buffered > 0 })
		assert.EqualValues(t, 32, g.Stats().BytesWritten)
		comeBack(nil)
		require.NoError(t, testkit.Receive(t, done))
		peer.Expect(strings.Repeat("x", writes))
	})
}

// T2
func TestWriteFollowsAnEarlierTask(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := sharedPair(t, g)
		awaitSleep(t, g)
		require.NoError(t, g.ExecuteLazy(func() { _, _ = c.inner.Write([]byte("task,")) }))
		require.NoError(t, errorOf(c.Write([]byte("write"))))
		peer.Expect("task,write")
	})
}

// C7
func TestWriteFollowsQueuedOutput(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := sharedPair(t, g)
		sendAway(t, g)(func() {
			_, _ = c.inner.Write([]byte("queued,"))
			core := executor.Current()
			core.SetAway(true)
			defer core.SetAway(false)
			go func() { _, _ = c.Write([]byte("write")) }()              // The peer checks the outcome.
			for g.Stats().Buffered == 0 && g.Stats().BytesWritten == 0 { // Until Write has posted or sent.
				runtime.Gosched()
			}
		})
		peer.Expect("queued,write")
	})
}

func TestWriteThatFillsTheSocketStaysWholeAndWaitsForTheKernel(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := sharedPair(t, g)
		comeBack := sendAway(t, g)
		total := 0
		for total == int(g.Stats().BytesWritten) {
			require.NoError(t, c.SetWriteDeadline(time.Now().Add(50*time.Millisecond)))
			n, err := c.Write(plenty[total:][:100_000])
			total += n
			if total > int(g.Stats().BytesWritten) {
				require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			}
		}
		comeBack(func() { _, _ = c.inner.Write([]byte("the loop's")) })
		peer.Expect(string(plenty[:total]) + "the loop's")
	})
}

// C28: the Write takes the socket's error, and leaves the receive a plain end.
func TestResetThatAWriteMeetsIsNoEOF(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, peer := pair(t, g, reactor.ConnConfig{})
		comeBack := sendAway(t, g)
		require.NoError(t, peer.SetLinger(0))
		require.NoError(t, peer.Close())
		var err error
		for err == nil { // The failed one waits for the loop to tell why.
			require.NoError(t, c.SetWriteDeadline(time.Now().Add(20*time.Millisecond)))
			_, err = c.Write([]byte("x"))
		}
		comeBack(nil)
		assertOpError(t, readByte(c), "read", syscall.ECONNRESET)
	})
}

// C17: only the loop can note when the output moved.
func TestWriteWakesALoopThatTimesTheConnection(t *testing.T) {
	eachGroup(t, func(t *testing.T, g *reactor.Group) {
		c, _ := pair(t, g, reactor.ConnConfig{Timeouts: reactor.Timeouts{WriteStall: time.Hour}})
		awaitSleep(t, g)
		before := g.Stats().Turns
		require.NoError(t, errorOf(c.Write([]byte("x"))))
		testkit.Eventually(t, "a turn notes the time", func() bool { return g.Stats().Turns > before })
	})
}
