package reactor_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

const (
	// polledPath is a short regular file that Go puts in its poller.
	polledPath = "/proc/sys/kernel/ostype"
	// largeRegion is too much to be copied, so its file is held.
	largeRegion = 1 << 20
)

func openFile(t *testing.T, path string, flag int) *os.File {
	t.Helper()
	f, err := os.OpenFile(path, flag, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func descriptorsOf(t *testing.T, f *os.File) (n int) {
	for _, target := range testkit.Descriptors(t) {
		if target == f.Name() {
			n++
		}
	}
	return n
}

// awaitFilesReleased waits for the goroutines that keep files open to end.
func awaitFilesReleased(t *testing.T) {
	t.Helper()
	stacks := make([]byte, 1<<20)
	testkit.Eventually(t, "no file is held", func() bool {
		return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("disk.hold"))
	})
}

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

// C7
func TestSmallRegionsAreCopiedUpToABound(t *testing.T) {
	const size, fit = 64 << 10, 64
	testkit.CheckLeaks(t)
	content := conntest.Noise(0, size)
	_, end, peer := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	for _, regions := range []int{fit, fit, fit + 1} {
		f := fileOf(t, content)
		for range regions {
			end.Conn.SendFile(f, 0, size)
		}
		require.NoError(t, f.Close())
		require.Equal(t, regions-fit, descriptorsOf(t, f))
		peer.Expect(strings.Repeat(string(content), regions))
	}
}

// C8
func TestAnyNumberOfSmallRegionsCanBeSentWhileWritable(t *testing.T) {
	const size = 3
	content := conntest.Noise(0, 1500*size)
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		f, at, most := fileOf(t, content), 0, 0
		fill := func(c *reactor.Conn) {
			for ; at < len(content) && c.Writable(); at += size {
				c.SendFile(f, int64(at), size)
				most = max(most, c.Queued()/size)
			}
		}
		end, peer := r.Pair(conntest.Script{Open: fill, Drain: fill}, reactor.ConnConfig{})
		peer.ExpectBytes(content)
		end.Do(func(*reactor.Conn) { assert.Equal(t, 513, most) })
	})
}

// C10
func TestRegionsAreBoundedForAHandlerThatIgnoresWritable(t *testing.T) {
	testkit.CheckLeaks(t)
	f := fileOf(t, []byte("x"))
	_, end, _ := simPair(t, conntest.Script{}, reactor.ConnConfig{})
	for range 1024 {
		require.False(t, end.Conn.SendFile(f, 0, 1).IsDone())
	}
	require.ErrorIs(t, looptest.Err(end.Conn.SendFile(f, 0, 1)), reactor.ErrOutputFull)
}

// C7
func TestConnectionsShareTheDescriptorOfAFileUntilTheLastIsDone(t *testing.T) {
	content := conntest.Noise(0, largeRegion)
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		f := fileOf(t, content)
		send := conntest.Script{Open: func(c *reactor.Conn) { c.SendFile(f, 0, int64(len(content))) }}
		var peers [4]*conntest.Peer
		for i := range peers {
			_, peers[i] = r.Pair(send, smallSockets)
		}
		require.Equal(t, 1, descriptorsOf(t, f))

		require.NoError(t, f.Close())
		late, _ := r.Pair(conntest.Script{}, smallSockets)
		late.Do(send.Open)
		require.ErrorContains(t, late.Err(), "closed file")
		peers[0].Reset()
		for _, peer := range peers[1:] {
			peer.ExpectBytes(content)
		}
		testkit.Eventually(t, "the file is closed", func() bool { return descriptorsOf(t, f) == 0 })
	})
}
