package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
)

func logPath(t testing.TB) string { return filepath.Join(t.TempDir(), "kv.aof") }

func logWith(t *testing.T, contents string) (path string) {
	path = logPath(t)
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func contentsOf(t *testing.T, path string) string {
	contents, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(contents)
}

// kill ends p with no warning, and waits until its files are closed.
func kill(t *testing.T, p *servetest.Process) {
	p.Signal(t, syscall.SIGKILL)
	p.Reap(t)
}

// refusedStart returns what kv prints when it cannot use the log at path.
func refusedStart(t *testing.T, path string) string {
	p := servetest.Run(t, servetest.Command(t.Context(), "-aof", path, "-addr", "127.0.0.1:0"))
	assert.Equal(t, 1, p.Reap(t))
	assert.NotContains(t, p.Log(t), "listening")
	return p.Log(t)
}

// askNumber gets a key's number, or zero if it is missing.
func askNumber(t *testing.T, peer servetest.Peer, replies *bufio.Reader, key string) (n int) {
	peer.Send(array("GET", key))
	var length int
	_, err := fmt.Fscanf(replies, "$%d\r\n", &length)
	if err == nil && length >= 0 {
		_, err = fmt.Fscanf(replies, "%d\r\n", &n)
	}
	require.NoError(t, err)
	return n
}

// countUntil has each client count up its own key in pipelines, and calls stop once they are
// well under way. It returns the last number that each was told.
func countUntil(t *testing.T, addr string, stop func()) (answered []int) {
	answered = make([]int, 16)
	var total atomic.Int64
	var clients sync.WaitGroup
	for i := range answered {
		peer := servetest.Dial(t, addr)
		clients.Go(func() {
			defer peer.Close()
			for replies, depth := bufio.NewReader(peer), 1+i; ; {
				_, _ = io.WriteString(peer, strings.Repeat(fmt.Sprintf("INCR n%d\n", i), depth)) // The read fails too.
				for range depth {
					line, err := replies.ReadString('\n')
					if err != nil {
						return
					}
					_, err = fmt.Sscanf(line, ":%d", &answered[i])
					assert.NoError(t, err, line)
					total.Add(1)
				}
			}
		})
	}
	testkit.Eventually(t, "the clients are under way", func() bool { return total.Load() > 2000 })
	stop()
	clients.Wait()
	return answered
}

func TestKillUnderLoadLosesNoAnsweredWrite(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		args := []string{"-aof", logPath(t), "-loops", "3"}
		kv := servetest.Start(t, b, args...)
		for range 3 {
			answered := countUntil(t, kv.Addr, func() { kill(t, kv) })
			kv = servetest.Start(t, b, args...)
			peer := servetest.Dial(t, kv.Addr)
			for i, n := range answered {
				assert.GreaterOrEqual(t, askNumber(t, peer, bufio.NewReader(peer), fmt.Sprint("n", i)), n)
			}
		}
	})
}

func TestGracefulStopAnswersEveryWriteThatItMade(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		args := []string{"-aof", logPath(t), "-loops", "3"}
		kv := servetest.Start(t, b, args...)
		answered := countUntil(t, kv.Addr, func() { kv.Signal(t, syscall.SIGTERM) })
		kv.Wait(t)
		kv = servetest.Start(t, b, args...)
		assert.NotContains(t, kv.Log(t), "torn")
		peer := servetest.Dial(t, kv.Addr)
		for i, n := range answered {
			assert.Equal(t, n, askNumber(t, peer, bufio.NewReader(peer), fmt.Sprint("n", i)))
		}
	})
}

func TestTornRecordIsCutOffBeforeAppending(t *testing.T) {
	path := logWith(t, units[0]+units[1][:len(units[1])-1])
	kv := servetest.Start(t, backends.Plain, "-aof", path)
	assert.Regexp(t, fmt.Sprintf("torn last record.* offset=%d ", len(units[0])), kv.Log(t))
	peer := servetest.Dial(t, kv.Addr)
	peer.Send("GET b\nDEL a\n")
	peer.Expect(none + ":1\r\n")
	assert.Equal(t, units[0]+array("DEL", "a"), contentsOf(t, path))
}

func TestDamagedLogIsRefusedAndLeftAlone(t *testing.T) {
	damaged := units[0] + strings.Replace(units[1], "$14", "$914", 1) + units[3]
	path := logWith(t, damaged)
	assert.Contains(t, refusedStart(t, path), fmt.Sprintf("%s: bad record at offset %d:", path, len(units[0])))
	assert.Equal(t, damaged, contentsOf(t, path))
}

func TestUnusableLogIsRefused(t *testing.T) {
	inUse := logPath(t)
	servetest.Start(t, backends.Plain, "-aof", inUse)
	assert.Contains(t, refusedStart(t, inUse), "another process")
	assert.Contains(t, refusedStart(t, t.TempDir()), "is a directory")
}

func TestLogLargerThanMaxMemoryIsReplayedWhole(t *testing.T) {
	path := logWith(t, array("SET", "a", "old")+array("SET", "b", "old"))
	peer := servetest.Dial(t, servetest.Start(t, backends.Plain, "-aof", path, "-maxmemory", "1").Addr)
	peer.Send("GET a\nGET b\nSET c 1\nSET a 1\nDEL b\n")
	peer.Expect(bulk("old") + bulk("old") + "-" + string(errNoMemory) + "\r\n" + okay + ":1\r\n")
}
