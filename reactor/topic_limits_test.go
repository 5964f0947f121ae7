package reactor_test

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// C35, C36
func TestSubscriberThatIsBehindGetsNothingMoreAfterOnShutdown(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	topic := newTopic(t, sim.Loop().Group(), reactor.TopicConfig{})
	ln, err := sim.Loop().Group().Listen("tcp", ":1", conntest.Record(t, subscribing(t, topic)), reactor.ListenConfig{})
	require.NoError(t, err)
	peer, story := sim.Connect(ln.Addr()), strings.Repeat("x", 1<<20)
	peer.Stall()
	publishTo(t, topic, story)
	ln.Drain(time.Minute)
	sim.Settle()
	publishTo(t, topic, "or its queue might never drain")
	require.ErrorIs(t, topic.Subscribe(peer.Conn()), net.ErrClosed)
	sim.Settle()
	peer.Resume()
	assert.Len(t, peer.Received(), len(story))
	assert.True(t, peer.EOF())
}

// C35, C36
func TestEachFollowsWhatWasPublishedBeforeIt(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	topic := newTopic(t, sim.Loop().Group(), reactor.TopicConfig{})
	ln, err := sim.Loop().Group().Listen("tcp", ":1", conntest.Record(t, subscribing(t, topic)), reactor.ListenConfig{})
	require.NoError(t, err)
	var peers []*reactortest.Peer
	for range 200 { // More than one turn delivers to.
		peers = append(peers, sim.Connect(ln.Addr()))
	}
	publishTo(t, topic, "bye")
	ln.Each(func(c *reactor.Conn) { _ = c.Close() })
	for _, p := range peers {
		p.Expect("bye")
	}
}

// C35
func TestSkippedSubscriberHasRoomForItsOwnWrites(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	notify := func(c *reactor.Conn, _ int) { _, _ = io.WriteString(c, "missed\n") }
	topic, peer := simSubscriber(t, sim, reactor.TopicConfig{OnSkip: notify}, reactor.ConnConfig{MaxOutput: 128 << 10})
	peer.Stall()
	for range 300 {
		publishTo(t, topic, strings.Repeat("x", 1024))
		sim.Settle()
	}
	require.False(t, peer.Closed())
	peer.Resume()
	assert.Contains(t, peer.Received(), "missed\n")
}

// C37
func TestBudgetForgetsAMessageThatAnotherLoopHasFreed(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2, BufferBudget: 8 << 20}, func(t *testing.T, r *conntest.Rig) {
		topic := newTopic(t, r.Group, reactor.TopicConfig{})
		h, message := conntest.Record(t, subscribing(t, topic)), conntest.Noise(0, 7<<20)
		addr := r.Serve(h, reactor.ListenConfig{ConnConfig: smallSockets}).Addr()
		first, _ := conntest.Dial(t, addr), h.Next()
		last, end := conntest.Dial(t, addr), h.Next()
		publishTo(t, topic, string(message))
		for _, p := range []*conntest.Peer{first, last} {
			p.ExpectBytes(message)
			requireAsleep(t, r.Group)
		}
		end.Write(message[:6<<20])
		last.ExpectBytes(message[:6<<20])
	})
}

// C35, C37
func TestPublishLeavesMostOfTheBudgetToConnections(t *testing.T) {
	const budget = 1 << 20
	sim := reactortest.New(t, reactor.Config{BufferBudget: budget})
	topic, peer := simSubscriber(t, sim, reactor.TopicConfig{}, reactor.ConnConfig{})
	var err error
	for taken := 0; err == nil; taken++ {
		require.Less(t, taken, 1000)
		_, err = topic.Publish(make([]byte, 16<<10))
	}
	require.ErrorIs(t, err, reactor.ErrUnwritable)
	assert.InDelta(t, budget/4, len(peer.Received()), 16<<10)
	publishTo(t, topic, "again")
	peer.Expect("again")
}

// C35
func TestGroupPublishesToAllOfItsTopicsOrToNone(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{BufferBudget: 1 << 20})
	group := sim.Loop().Group()
	first, firstPeer := simSubscriber(t, sim, reactor.TopicConfig{}, reactor.ConnConfig{})
	second, secondPeer := simSubscriber(t, sim, reactor.TopicConfig{}, reactor.ConnConfig{})
	backlog := make([]byte, 300<<10)
	messages := []reactor.Message{{Topic: first, Data: backlog}, {Topic: second, Data: []byte("too")}}

	subscribers, err := group.Publish(messages...)
	require.NoError(t, err)
	assert.Equal(t, 2, subscribers)
	assert.Same(t, &backlog[0], &messages[0].Data[0])
	_, err = group.Publish(messages...)
	require.ErrorIs(t, err, reactor.ErrUnwritable)
	assert.Len(t, firstPeer.Received(), len(backlog))
	assert.Equal(t, "too", secondPeer.Received())

	_, err = group.Publish(messages[1], reactor.Message{})
	require.ErrorIs(t, err, reactor.ErrConfig)
	assert.Empty(t, secondPeer.Received())
}

// C37
func TestSubscriberHoldsAllOfAMessageUntilItsLastByte(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{BufferBudget: 128 << 10})
	for range 5 {
		topic, peer := simSubscriber(t, sim, reactor.TopicConfig{}, reactor.ConnConfig{})
		peer.Stall()
		publishTo(t, topic, strings.Repeat("x", 72<<10)) // The socket takes 64 KiB.
		sim.Advance(time.Second)
	}
	assert.Empty(t, endedByBudget(holding(sim, 20<<10)))
	assert.LessOrEqual(t, sim.Loop().Stats().Buffered, 128<<10)
}
