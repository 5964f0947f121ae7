package reactor_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
)

// C7
func TestSendFileLeavesTheCallersLockAndFlags(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		path := fileOf(t, []byte("Linux")).Name()
		for _, f := range []*os.File{openFile(t, path, 0), openFile(t, path, unix.O_NONBLOCK), openFile(t, polledPath, 0)} {
			fd, rival := f.Fd(), openFile(t, f.Name(), 0)
			require.NoError(t, unix.FcntlFlock(fd, unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}))
			flags, _ := unix.FcntlInt(fd, unix.F_GETFL, 0)

			end, peer := r.Pair(conntest.Script{Open: func(c *reactor.Conn) { c.SendFile(f, 0, 5) }}, reactor.ConnConfig{})
			peer.Expect("Linux")
			end.Do(func(c *reactor.Conn) { c.SendFile(f, 0, largeRegion) })
			require.ErrorIs(t, end.Err(), io.ErrUnexpectedEOF)
			awaitFilesReleased(t)

			wanted := unix.Flock_t{Type: unix.F_WRLCK}
			require.NoError(t, unix.FcntlFlock(rival.Fd(), unix.F_OFD_GETLK, &wanted))
			assert.EqualValues(t, unix.F_RDLCK, wanted.Type, "the lock on %s", f.Name())
			after, _ := unix.FcntlInt(fd, unix.F_GETFL, 0)
			assert.Equal(t, flags, after)
		}
	})
}

// C7
func TestPolledFileMayBeClosedOnTheLoopRightAfterSendFile(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		for _, flag := range []int{0, unix.O_NONBLOCK} {
			f := openFile(t, polledPath, flag)
			require.NoError(t, f.SetReadDeadline(time.Time{}), "it is not in the poller")
			end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
			end.Do(func(c *reactor.Conn) {
				c.SendFile(f, 0, largeRegion)
				assert.NoError(t, f.Close())
			})
			require.ErrorContains(t, end.Err(), fmt.Sprint(largeRegion-len("Linux\n"), " bytes shorter"))
		}
	})
}

// C7. A lingering socket stands for a large deleted file, since its last close takes
// as long as the test likes.
func TestLastCloseOfAQueuedFileDoesNotHoldUpTheLoop(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, _ := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		f, letGo := slowToClose(t)
		defer letGo()
		end.Do(func(c *reactor.Conn) {
			c.SendFile(f, 0, largeRegion)
			assert.NoError(t, f.Close())
			c.Abort(errTestCause)
		})
		require.ErrorIs(t, end.Err(), errTestCause)
	})
}

// slowToClose returns a file whose last close waits until letGo is called.
func slowToClose(t *testing.T) (f *os.File, letGo func()) {
	ln := conntest.Listen(t, "tcp", "127.0.0.1:0")
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	require.NoError(t, unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: ln.Addr().(*net.TCPAddr).Port}))
	far := conntest.Accept(t, ln)
	require.NoError(t, unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1, Linger: 3600}))
	for err == nil {
		err = unix.Sendto(fd, conntest.Noise(0, 1<<20), unix.MSG_DONTWAIT, nil)
	}
	return os.NewFile(uintptr(fd), "lingering"), func() { _ = far.Drain() }
}

// C7
func TestFileThatTheKernelCannotSpliceIsSentAllTheSame(t *testing.T) {
	content := conntest.Noise(0, largeRegion)
	conntest.EachNetwork(t, func(t *testing.T, r *conntest.Rig) {
		f, address := openFile(t, "/proc/self/mem", 0), int64(reflect.ValueOf(content).Pointer())
		end, peer := r.Pair(conntest.Script{Open: func(c *reactor.Conn) { c.SendFile(f, address, largeRegion) }}, smallSockets)
		peer.ExpectBytes(content)

		f, size := openFile(t, "/proc/self/cmdline", 0), len(strings.Join(os.Args, " "))+1
		end.Do(func(c *reactor.Conn) { c.SendFile(f, 0, largeRegion) })
		require.ErrorContains(t, end.Err(), fmt.Sprint(largeRegion-size, " bytes shorter"))
	})
}
