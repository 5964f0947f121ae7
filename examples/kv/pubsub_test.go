package main

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/examples/internal/servetest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

func subscribe(t *testing.T, addr string) servetest.Peer {
	peer := servetest.Dial(t, addr)
	peer.Send("SUBSCRIBE news\n")
	peer.Expect(subscribed("news", 1))
	return peer
}

// C35
func TestSubscribersOnAllLoopsGetOneOrderOfMessages(t *testing.T) {
	eachServer(t, func(t *testing.T, addr string, _ *server) {
		const each = 500
		subscribers := []servetest.Peer{subscribe(t, addr), subscribe(t, addr), subscribe(t, addr)}
		publishers := []servetest.Peer{servetest.Dial(t, addr), servetest.Dial(t, addr)}
		for i := range each {
			for p, publisher := range publishers {
				publisher.Send(fmt.Sprintf("PUBLISH news %d:%d\nPUBLISH other x\n", p, i))
			}
		}
		for _, publisher := range publishers {
			publisher.Expect(strings.Repeat(":3\r\n:0\r\n", each))
		}
		var streams []string
		for _, s := range subscribers {
			s.Send("QUIT\n")
			streams = append(streams, s.Rest())
		}
		assert.True(t, streams[0] == streams[1] && streams[1] == streams[2])

		rest, next := streams[0], [2]int{}
		for range 2 * each {
			p := 0
			if !strings.HasPrefix(rest, array("message", "news", fmt.Sprint("0:", next[0]))) {
				p = 1
			}
			var found bool
			rest, found = strings.CutPrefix(rest, array("message", "news", fmt.Sprint(p, ":", next[p])))
			require.True(t, found, "after %v comes %.80q", next, rest)
			next[p]++
		}
		assert.Equal(t, okay, rest)
		publishers[0].Send("PUBLISH news x\n")
		publishers[0].Expect(":0\r\n")
	})
}

// C35
func TestSubscriberThatStopsReadingIsDroppedAlone(t *testing.T) {
	payload := strings.Repeat("x", 1<<20)
	request, message := array("PUBLISH", "news", payload), array("message", "news", payload)
	eachServer(t, func(t *testing.T, addr string, _ *server) {
		subscribe(t, addr)
		reader, publisher := subscribe(t, addr), servetest.Dial(t, addr)
		replies := bufio.NewScanner(publisher)
		for sent := 0; replies.Text() != ":1"; sent += len(payload) {
			require.Less(t, sent, 4*maxBacklog)
			publisher.Send(request)
			require.True(t, replies.Scan())
			reader.Expect(message)
		}
	})
}

// C17
func TestSubscriberThatStallsWithASmallBacklogIsDroppedInTime(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	s := newServer(sim.Loop(), 1)
	peer := sim.Accept(s, listenConfig.ConnConfig)
	peer.Send("SUBSCRIBE news\n")
	sim.Advance(10 * stallTimeout)
	peer.Stall()
	receivers, err := s.broker.publish([]byte("news"), make([]byte, 1<<20))
	require.NoError(t, err)
	require.Equal(t, 1, receivers)
	sim.Advance(2 * stallTimeout)
	assert.True(t, peer.Closed())
	assert.Empty(t, s.broker.topics)
}

func TestPublishIsRefusedWhileALoopIsTooFarBehind(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	s := newServer(sim.Loop(), 1)
	sim.Accept(s, listenConfig.ConnConfig).Send("SUBSCRIBE news\n")
	publisher := sim.Accept(s, listenConfig.ConnConfig)
	_, err := s.broker.publish([]byte("news"), make([]byte, maxBacklog))
	require.NoError(t, err)
	publisher.Send("PUBLISH news x\n")
	publisher.Expect("-" + string(errBacklog) + "\r\n")
}

func TestRepliesDoNotOvertakeMessagesOfAnyChannel(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	s := newServer(sim.Loop(), 1)
	peer := sim.Accept(s, listenConfig.ConnConfig)
	peer.Send("SUBSCRIBE a b a\n")
	want := subscribed("a", 1) + subscribed("b", 2) + subscribed("a", 2)
	for _, channel := range []string{"b", "a", "b"} {
		_, err := s.broker.publish([]byte(channel), []byte("x"))
		require.NoError(t, err)
		want += array("message", channel, "x")
	}
	peer.Send("PING\n") // The loop reads this before it turns to the messages.
	peer.Expect(want + array("pong", ""))
}

func TestSubscriptionsAreBounded(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	peer := sim.Accept(newServer(sim.Loop(), 1), listenConfig.ConnConfig)
	peer.Send(array("SUBSCRIBE", "a", strings.Repeat("b", maxSubscribed-overhead)), "SUBSCRIBE c\n")
	peer.Expect(subscribed("a", 1) + "-" + string(errChannels) + "\r\n" + subscribed("c", 2))
}
