package snippets_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func serveHeader(c *reactor.Conn, file *reactor.File) {
	c.PauseRead()
	p := make([]byte, 512)
	err := file.ReadAt(p, 0, func(n int, err error) {
		if err != nil && err != io.EOF {
			c.Abort(err)
			return
		}
		c.Write(p[:n])
		c.ResumeRead()
	})
	if err != nil { // Refused, so the function will not be called.
		c.Abort(err)
	}
}

func TestFileIsReadOnTheLoop(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(path, []byte("header"), 0o600))
	onEachBackend(t, func(t *testing.T, group *reactor.Group) {
		f, err := os.Open(path)
		require.NoError(t, err)
		defer f.Close()
		loop := group.Next()
		file, err := loop.File(f)
		require.NoError(t, err)
		ln := listen(t, group, opener{open: func(c *reactor.Conn) { serveHeader(c, file) }})
		exchange(t, connect(t, ln.Addr()), "", "header")
	})
}

func TestPeerThatHasFinishedStillGetsTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(path, []byte("header"), 0o600))
	f, err := os.Open(path)
	require.NoError(t, err)
	defer f.Close()
	sim := reactortest.New(t, reactor.Config{})
	file, err := sim.Loop().File(f)
	require.NoError(t, err)

	sim.SetDiskLatency(time.Millisecond)
	peer := sim.Accept(opener{open: func(c *reactor.Conn) { serveHeader(c, file) }}, reactor.ConnConfig{})
	peer.CloseWrite()
	sim.Advance(time.Second)
	require.Equal(t, "header", peer.Received())
	require.True(t, peer.EOF())
}

// commit calls done once record is on the disk at off, or has failed to get there.
func commit(file *reactor.File, record []byte, off int64, done func(error)) {
	err := file.WriteAt(record, off, func(_ int, err error) {
		if err == nil {
			err = file.SyncData(done)
		}
		if err != nil {
			done(err)
		}
	})
	if err != nil {
		done(err)
	}
}

func TestCommitOnASimulatedDisk(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer f.Close()
	sim := reactortest.New(t, reactor.Config{})
	file, err := sim.Loop().File(f)
	require.NoError(t, err)
	var results []error

	sim.SetDiskLatency(time.Millisecond)
	sim.FailDisk(func(op string) syscall.Errno {
		if op == "sync" {
			return syscall.EIO
		}
		return 0
	})
	commit(file, []byte("record"), 0, func(err error) { results = append(results, err) })
	sim.Advance(time.Millisecond) // The write.
	require.Empty(t, results)
	sim.Advance(time.Millisecond) // The sync.
	require.ErrorIs(t, results[0], syscall.EIO)
}
