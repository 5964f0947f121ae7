package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

// A limit on the size of files stands in for the full disk: a short write, and then an error.
func TestFullDiskRefusesWritesUntilARestart(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		const limit = 8 << 10
		path := logPath(t)
		kv := servetest.Start(t, b, "-aof", path)
		require.NoError(t, unix.Prlimit(kv.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
		peer, refused := servetest.Dial(t, kv.Addr), "-MISCONF Errors writing to the AOF file: file too large\r\n"
		peer.Send("SET k old\n")
		peer.Expect(okay)
		peer.Send(array("SET", "k", strings.Repeat("x", limit)) + "GET k\n")
		peer.Expect(refused + bulk("old"))
		peer.Send("SET k small\nGET k\n")
		peer.Expect(refused + bulk("old"))
		assert.Equal(t, array("SET", "k", "old"), contentsOf(t, path))
		assert.Contains(t, kv.Log(t), "the log has failed")
		require.NoError(t, peer.Close())
		kv.Signal(t, syscall.SIGTERM)
		kv.Wait(t)

		peer = servetest.Dial(t, servetest.Start(t, b, "-aof", path).Addr)
		peer.Send("GET k\nSET k new\n")
		peer.Expect(bulk("old") + okay)
	})
}

func TestPipeIsRefusedAsALog(t *testing.T) {
	pipe := logPath(t)
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	assert.Contains(t, refusedStart(t, pipe), "regular file")
}
