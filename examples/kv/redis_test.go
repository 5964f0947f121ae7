package main

import (
	"bufio"
	"context"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
)

func needTools(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			testkit.Unavailable(t, err)
		}
	}
}

// runTool runs redis-cli or redis-benchmark against addr, and returns what it printed.
func runTool(t testing.TB, addr, input string, command ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.WaitLimit)
	defer cancel()
	host, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	cmd := exec.CommandContext(ctx, command[0], append(command[1:], "-h", host, "-p", port)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// startRedis runs a redis-server until the test ends. Without args it has no persistence.
func startRedis(t testing.TB, args ...string) *servetest.Process {
	t.Helper()
	needTools(t, "redis-server")
	free := servetest.Listen(t) // To Redis, port 0 means no TCP at all.
	require.NoError(t, free.Close())
	p := servetest.Run(t, exec.CommandContext(t.Context(), "redis-server", append([]string{
		"--bind", "127.0.0.1", "--port", strconv.Itoa(free.Addr().(*net.TCPAddr).Port), "--save", "", "--dir", t.TempDir(),
	}, args...)...))
	p.Await(t, "Ready to accept connections")
	p.Addr = free.Addr().String()
	return p
}

// startRedisWithLog runs a redis-server that syncs each write to a log in dir. It begins
// with dir's appendonly.aof, if there is one.
func startRedisWithLog(t testing.TB, dir string) *servetest.Process {
	t.Helper()
	return startRedis(t, "--dir", dir, "--appendonly", "yes", "--appendfsync", "always",
		"--aof-use-rdb-preamble", "no", "--auto-aof-rewrite-percentage", "0")
}

func TestRedisGivesTheSameReplies(t *testing.T) { holdDialogues(t, startRedis(t).Addr) }

func TestRedisCLIWorks(t *testing.T) {
	needTools(t, "redis-cli")
	eachServer(t, func(t *testing.T, addr string, _ *server) {
		assert.Contains(t, runTool(t, addr, strings.Repeat(array("INCR", "n"), 10_000), "redis-cli", "--pipe"), "errors: 0, replies: 10000")
		assert.Equal(t, "PONG\nOK\na b\n10000\n", runTool(t, addr, "ping\nset k 'a b' ex 1000\nget k\nget n\n", "redis-cli"))
	})
}

func TestRedisBenchmarkWorks(t *testing.T) {
	needTools(t, "redis-benchmark")
	eachServer(t, func(t *testing.T, addr string, s *server) {
		out := runTool(t, addr, "", "redis-benchmark", "-t", "ping,set,get,incr", "-n", "1024", "-c", "8", "-P", "4", "-q")
		assert.Equal(t, 5, strings.Count(out, "requests per second"), out)
		counter, _ := s.store.get([]byte("counter:__rand_int__"))
		assert.Equal(t, "1024", string(counter))
	})
}

// writeHistory makes changes that a replay could get wrong, and returns once "brief" has expired.
func writeHistory(t *testing.T, addr string) {
	peer := servetest.Dial(t, addr)
	peer.Send(array("SET", binary, binary) + "SET empty ''\nSET gone 1\nDEL gone missing\nINCR n\nINCR n\nSET ended 1\nEXPIRE ended -1\n")
	peer.Expect(okay + okay + okay + ":1\r\n:1\r\n:2\r\n" + okay + ":1\r\n")
	peer.Send("SET extended 1 PX 300\nEXPIRE extended 1000\nSET kept 1 PX 300\nSET kept 2\nSET reborn 7 PX 300\nSET brief 1 PX 300\nINCR brief\n")
	peer.Expect(okay + ":1\r\n" + okay + okay + okay + okay + ":2\r\n")
	replies := bufio.NewReader(peer)
	testkit.Eventually(t, "the keys have expired", func() bool { return askNumber(t, peer, replies, "brief") == 0 })
	peer.Send("INCR reborn\nQUIT\n")
	peer.Expect(":1\r\n" + okay)
	require.NoError(t, peer.Close())
}

func checkHistory(t *testing.T, addr string) {
	peer := servetest.Dial(t, addr)
	peer.Send(array("GET", binary) + "GET empty\nGET gone\nGET n\nGET ended\nGET extended\nGET kept\nGET reborn\nGET brief\n")
	peer.Expect(bulk(binary) + bulk("") + none + bulk("2") + none + bulk("1") + bulk("2") + bulk("1") + none)
}

func TestRedisAndKVBothReadWhatKVLogged(t *testing.T) {
	needTools(t, "redis-check-aof")
	dir := t.TempDir()
	path := filepath.Join(dir, "appendonly.aof")
	kv := servetest.Start(t, backends.Plain, "-aof", path)
	writeHistory(t, kv.Addr)
	kill(t, kv)

	kv = servetest.Start(t, backends.Plain, "-aof", path)
	checkHistory(t, kv.Addr)
	kill(t, kv)

	out, err := exec.CommandContext(t.Context(), "redis-check-aof", path).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "is valid")
	redis := startRedisWithLog(t, dir)
	checkHistory(t, redis.Addr)
	assert.Regexp(t, `^(9\d\d|1000)\n-1\n$`, runTool(t, redis.Addr, "ttl extended\nttl reborn\n", "redis-cli"))
}

func TestKVReadsWhatRedisLogged(t *testing.T) {
	dir := t.TempDir()
	redis := startRedisWithLog(t, dir)
	writeHistory(t, redis.Addr)
	files := filepath.Join(dir, "appendonlydir", "appendonly.aof.")
	checkHistory(t, servetest.Start(t, backends.Plain, "-aof", logWith(t, contentsOf(t, files+"1.incr.aof"))).Addr)

	runTool(t, redis.Addr, "bgrewriteaof\n", "redis-cli")
	redis.Await(t, "Background AOF rewrite finished successfully")
	runTool(t, redis.Addr, "set kept 1\nincr kept\n", "redis-cli")
	joined := contentsOf(t, files+"2.base.aof") + contentsOf(t, files+"2.incr.aof")
	checkHistory(t, servetest.Start(t, backends.Plain, "-aof", logWith(t, joined)).Addr)
}
