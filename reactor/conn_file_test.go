package reactor_test

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
