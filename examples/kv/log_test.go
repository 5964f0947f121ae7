package main

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// slowDisk is a disk whose operations end when the test says so.
type slowDisk struct {
	contents []byte
	synced   int
	written  func(int, error)
	sync     func(error)
}

func (d *slowDisk) WriteAt(p []byte, off int64, done func(int, error)) error {
	d.contents, d.written = append(d.contents[:off], p...), done
	return nil
}

func (d *slowDisk) SyncData(done func(error)) error { d.sync = done; return nil }
func (d *slowDisk) cut(size position) error         { d.contents = d.contents[:size]; return nil }
func (*slowDisk) release()                          {}

// logged is a simulated server with a log on a slowDisk.
type logged struct {
	*reactortest.Sim
	*server
	t    *testing.T
	disk *slowDisk
	now  instant
}

func newLogged(t *testing.T) *logged {
	l := &logged{Sim: reactortest.New(t, reactor.Config{}), t: t, disk: new(slowDisk), now: 1000}
	l.server = newServer(l.Loop(), 1<<30)
	l.store.now = func() instant { return l.now }
	l.store.log = &appendLog{store: l.store, disk: l.disk, loop: l.Loop()}
	return l
}

// client connects and sends requests.
func (l *logged) client(requests string) *reactortest.Peer {
	peer := l.Accept(l.server, listenConfig.ConnConfig)
	peer.Send(requests)
	return peer
}

func (l *logged) onLoop(fn func()) {
	require.NoError(l.t, l.Loop().Execute(fn))
	l.Settle()
}

func (l *logged) endWrite(err error) {
	done := l.disk.written
	require.NotNil(l.t, done, "a write is under way")
	l.disk.written = nil
	l.onLoop(func() { done(0, err) })
}

// commit lets the batch that is under way succeed.
func (l *logged) commit() {
	l.endWrite(nil)
	l.disk.synced = len(l.disk.contents)
	l.onLoop(func() { l.disk.sync(nil) })
}

func (l *logged) commitAll() (commits int) {
	for ; l.disk.written != nil; commits++ {
		l.commit()
	}
	return commits
}

// failures are the ways in which a batch can go wrong.
var failures = map[syscall.Errno]func(*logged, error){
	syscall.ENOSPC: (*logged).endWrite,
	syscall.EIO: func(l *logged, err error) {
		l.endWrite(nil)
		l.onLoop(func() { l.disk.sync(err) })
	},
}

// fail fails the batch that is under way, and returns the reply that writes then get.
func (l *logged) fail(errno syscall.Errno) (refused string) {
	failures[errno](l, &fs.PathError{Op: "write", Path: "secret", Err: errno})
	l.Await(func() bool { _, failure := l.store.log.progress(); return failure != nil })
	l.Settle()
	return "-MISCONF Errors writing to the AOF file: " + errno.Error() + "\r\n"
}

func silent(t *testing.T, peers ...*reactortest.Peer) {
	t.Helper()
	for _, peer := range peers {
		assert.Empty(t, peer.Received())
	}
}

func TestNoReplyShowsAWriteBeforeItIsSynced(t *testing.T) {
	l := newLogged(t)
	l.client("SET other o\nSET doomed d\nSET brief b\n")
	l.commitAll()
	subscriber := l.client("SUBSCRIBE news\n")
	subscriber.Expect(subscribed("news", 1))

	writer := l.client("SET k text\nDEL doomed\nSET brief b PX 1\nPUBLISH news done\n")
	l.now += 5
	readers := map[*reactortest.Peer]string{
		l.client("GET k\n"): bulk("text"), l.client("GET doomed\n"): none, l.client("GET brief\n"): none,
	}
	changers := map[*reactortest.Peer]string{l.client("INCR k\n"): notInteger, l.client("DEL doomed\n"): ":0\r\n"}
	l.client("GET other\nPING\n").Expect(bulk("o") + "+PONG\r\n")
	l.endWrite(nil)
	maps.Copy(readers, changers)
	silent(t, append(slices.Collect(maps.Keys(readers)), writer, subscriber)...)

	l.onLoop(func() { l.disk.sync(nil) })
	writer.Expect(okay + ":1\r\n" + okay + ":1\r\n")
	subscriber.Expect(array("message", "news", "done"))
	for reader, want := range readers {
		reader.Expect(want)
	}
}

func TestKeyThatExpiresByAnUnsyncedWriteIsNotYetMissing(t *testing.T) {
	l := newLogged(t)
	l.client("SET k v\n")
	l.commit()
	l.client("EXPIRE k 1\n")
	l.now += second
	reader := l.client("GET k\n")
	silent(t, reader)
	l.fail(syscall.EIO)
	reader.Expect(bulk("v"))
}

func TestWritesThatComeDuringASyncShareTheNext(t *testing.T) {
	l := newLogged(t)
	first, second, third := l.client("INCR n\n"), l.client("INCR n\nGET n\nINCR n\nGET n\n"), l.client("INCR n\n")
	l.commit()
	first.Expect(":1\r\n")
	silent(t, second, third)
	assert.Equal(t, 1, l.commitAll())
	second.Expect(":2\r\n" + bulk("2") + ":3\r\n" + bulk("3"))
	third.Expect(":4\r\n")
}

func TestRepliesAreTheSameWithALog(t *testing.T) {
	for name, d := range dialogues {
		var sides [2]string
		for i, s := range d {
			sides[i%2] += s
		}
		l := newLogged(t)
		peer := l.client(`SET "a\tb" 1` + "\n" + `ECHO "\x5cn"` + "\nSET a 1\n" + sides[0]) // ECHO waits, and is parsed twice.
		l.commitAll()
		assert.Equal(t, okay+bulk(`\n`)+okay+sides[1], peer.Received(), name)
		assert.True(t, peer.EOF(), name)
	}
}

func TestHeldRepliesAreSentBeforeAnyOrderlyEnd(t *testing.T) {
	for _, end := range []func(*logged, *reactortest.Peer){
		func(_ *logged, peer *reactortest.Peer) { peer.CloseWrite() },
		func(l *logged, _ *reactortest.Peer) { l.Loop().Shutdown(0, time.Minute); l.Settle() },
	} {
		l := newLogged(t)
		peer := l.client("INCR n\n")
		peer.Send("INCR n\n")
		end(l, peer)
		assert.False(t, peer.EOF())
		l.commitAll()
		peer.Expect(":1\r\n:2\r\n")
		assert.True(t, peer.EOF())
	}
}

func TestFailureRefusesAndUndoesAllThatIsNotSynced(t *testing.T) {
	for errno := range failures {
		l := newLogged(t)
		writer := l.client("SET a old EX 10\nSET b old\nSET n 1\n")
		l.commit()
		writer.Expect(okay + okay + okay)
		durable, memory := string(l.disk.contents), l.store.memory

		writer.Send("SET a new\nGET a\nDEL b\nSET c new\nSET c\nPING\n")
		later, reader := l.client("INCR n\nEXPIRE n 1\nSET b newer\n"), l.client("GET a\nGET b\nGET c\nGET n\n")
		refused := l.fail(errno)
		old := bulk("old") + bulk("old") + none + bulk("1")
		writer.Expect(refused + bulk("old") + refused + refused + "-ERR wrong number of arguments for 'set' command\r\n+PONG\r\n")
		later.Expect(refused + refused + refused)
		reader.Expect(old)
		assert.Equal(t, durable, string(l.disk.contents))
		assert.Equal(t, memory, l.store.memory)

		l.client("SET a 1\nINCR n\nDEL a\nEXPIRE a 1\nGET a\nGET b\nGET c\nGET n\n").Expect(strings.Repeat(refused, 4) + old)
		l.now += 10 * second
		l.client("GET a\nGET n\n").Expect(none + bulk("1"))
		assert.Nil(t, l.disk.written)
	}
}

func TestStalledDiskMakesWritersWaitInTurn(t *testing.T) {
	l := newLogged(t)
	large := array("SET", "large", strings.Repeat("x", maxBatch))
	greedy := l.client(strings.Repeat(large, 4))
	modest, quitter := l.client("SET k v\n"), l.client("SET k v\n")
	assert.Len(t, l.store.log.gathering.records, len(large))
	l.client("PING\nGET k\n").Expect("+PONG\r\n" + none)
	quitter.Reset()
	assert.Len(t, l.store.log.forRoom, 1)

	for range 3 {
		l.commit()
	}
	modest.Expect(okay)
	l.commitAll()
	greedy.Expect(strings.Repeat(okay, 4))
}

func TestHeldRepliesAreBounded(t *testing.T) {
	const requests = 3 * maxHeld / overhead
	l := newLogged(t)
	counter := l.client(strings.Repeat("INCR n\n", requests))
	assert.Equal(t, strconv.Itoa(maxHeld/overhead), string(l.store.entries["n"].value))
	l.commitAll()
	assert.Equal(t, requests, strings.Count(counter.Received(), "\n"))

	// All at once, these would overflow the client's output.
	value := strings.Repeat("x", 1<<20)
	reader := l.client(array("SET", "k", value) + strings.Repeat("GET k\n", 40))
	l.commitAll()
	assert.Len(t, reader.Received(), len(okay)+40*len(bulk(value)))
}

// Whenever the power fails, what has been synced holds every number that a client has seen.
func TestSeededSchedulesShowOnlyWhatIsDurable(t *testing.T) {
	for seed := range uint64(25) {
		random, l := rand.New(rand.NewPCG(seed, 0)), newLogged(t)
		peers, seen := []*reactortest.Peer{l.client(""), l.client(""), l.client("")}, make([]int64, 3)
		asked, answered := 0, 0
		check := func() {
			data, _, err := replay(strings.NewReader(string(l.disk.contents)), int64(l.disk.synced))
			require.NoError(t, err)
			durable, _ := parseInt(data["n"].value)
			for i, peer := range peers {
				for line := range strings.Lines(peer.Received()) {
					if n, ok := parseInt([]byte(strings.Trim(line, ":\r\n"))); ok {
						require.True(t, seen[i] <= n && n <= durable, "seed %d: %d after %d, with %d durable", seed, n, seen[i], durable)
						seen[i] = n
					}
					if line[0] != '$' || line == none {
						answered++
					}
				}
			}
		}
		for range 100 {
			switch step := random.IntN(100); {
			case step < 70 || l.disk.written == nil:
				peers[random.IntN(len(peers))].Send([]string{"INCR n\n", "GET n\n", "PING\n", "SET n\n"}[random.IntN(4)])
				asked++
			case step < 99:
				l.commit()
			default:
				l.fail(syscall.EIO)
			}
			check()
		}
		l.commitAll()
		check()
		require.Equal(t, asked, answered, "seed %d", seed)
	}
}

// A GET that waits is counted at the size of the new value, and a failure brings back the old.
func TestLargeValueThatAFailureRestoresDoesNotOverflowItsReader(t *testing.T) {
	l, value := newLogged(t), strings.Repeat("x", 1<<20)
	l.client(array("SET", "k", value))
	l.commit()
	l.client("DEL k\n")
	reader := l.client(strings.Repeat("GET k\n", 40) + "PING\n")
	l.fail(syscall.ENOSPC)
	assert.Equal(t, 40*len(bulk(value))+len("+PONG\r\n"), len(reader.Received()))
	assert.False(t, reader.EOF())
}
