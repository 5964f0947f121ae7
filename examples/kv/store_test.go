package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func TestKeysExpireOnTimeAndAreFreedUnasked(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	s, now := newServer(sim.Loop(), 1<<20), instant(0)
	s.store.now = func() instant { return now }
	advance := func(ms instant) {
		now += ms
		sim.Advance(time.Duration(ms) * time.Millisecond)
	}
	peer := sim.Accept(s, listenConfig.ConnConfig)

	peer.Send("SET late v EX 7200\nSET counter 1 EX 1\nINCR counter\nSET kept v PX 10\nSET kept v\nSET moved v PX 10\nEXPIRE moved 2\n")
	const many = 3 * sweepBatch
	for i := range many {
		peer.Send(fmt.Sprintf("SET k%d v PX 100\n", i))
	}
	for _, step := range []struct {
		after instant
		keys  int
	}{{10, many + 4}, {89, many + 4}, {1, 4}, {900, 3}, {1000, 2}, {longestWait, 2}, {longestWait, 1}} {
		advance(step.after)
		assert.Len(t, s.store.entries, step.keys, "at %d ms", now)
	}
	assert.Equal(t, overhead+len("kept")+len("v"), s.store.memory)
	assert.Nil(t, s.store.alarm.sweep, "with nothing to expire, no timer runs")

	peer.Send("SET k v PX 5\n")
	peer.Received()
	now += 5 // The sweep is late.
	peer.Send("GET k\n")
	peer.Expect(none)
}

func TestKeysSetOnAnyLoopAreFreed(t *testing.T) {
	eachServer(t, func(t *testing.T, addr string, s *server) {
		for i, ms := range []int{1_000_000, 20, 10, 1} {
			peer := servetest.Dial(t, addr)
			peer.Send(fmt.Sprintf("SET k%d v PX %d\n", i, ms))
			peer.Expect(okay)
		}
		testkit.Eventually(t, "one key is left", func() bool {
			s.store.mu.Lock()
			defer s.store.mu.Unlock()
			return len(s.store.entries) == 1
		})
	})
}

func TestFullStoreRefusesToGrowUntilThereIsRoom(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(newServer(sim.Loop(), overhead+len("a1234")), listenConfig.ConnConfig)
	full := "-" + string(errNoMemory) + "\r\n"
	peer.Send("SET a 9999\nSET a 12345\nINCR a\nINCR b\nGET a\nSET a 1\nDEL a\nSET b 1234\n")
	peer.Expect(okay + strings.Repeat(full, 3) + bulk("9999") + okay + ":1\r\n" + okay)
}
