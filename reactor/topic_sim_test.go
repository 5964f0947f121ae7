package reactor_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/tasks"
)

// simSubscriber returns a topic with one subscriber.
func simSubscriber(t *testing.T, sim *reactortest.Sim, cfg reactor.TopicConfig, connCfg reactor.ConnConfig) (*reactor.Topic, *reactortest.Peer) {
	topic := newTopic(t, sim.Loop().Group(), cfg)
	return topic, sim.Accept(conntest.Record(t, subscribing(t, topic)), connCfg)
}

// C35
func TestSubscriberGetsWhatIsPublishedWhileItSubscribes(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	topic, always := simSubscriber(t, sim, reactor.TopicConfig{}, reactor.ConnConfig{})
	peer := sim.Accept(reactor.BaseHandler{}, reactor.ConnConfig{})
	c := peer.Conn()

	assert.Equal(t, 1, publishTo(t, topic, "1"))
	require.NoError(t, topic.Subscribe(c))
	assert.Equal(t, 2, publishTo(t, topic, "2"))
	require.NoError(t, topic.Subscribe(c))
	assert.Equal(t, 2, publishTo(t, topic, ""))
	reused := []byte("3")
	_, err := topic.Publish(reused)
	require.NoError(t, err)
	reused[0] = '?'
	topic.Unsubscribe(c)
	topic.Unsubscribe(c)
	_, _ = c.Write([]byte("."))
	assert.Equal(t, 1, publishTo(t, topic, "4"))

	assert.Equal(t, "23.", peer.Received())
	assert.Equal(t, "1234", always.Received())
}

// C35
func TestCloseDropsMessagesUnlessCatchUpCameFirst(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	topic, peer := simSubscriber(t, sim, reactor.TopicConfig{}, reactor.ConnConfig{})
	publishTo(t, topic, "kept")
	peer.Conn().CatchUp()
	publishTo(t, topic, "dropped")
	require.NoError(t, peer.Conn().Close())
	assert.Equal(t, "kept", peer.Received())
	peer.CloseWrite()
	assert.NoError(t, peer.Err())
	assert.Zero(t, topic.Subscribers())
}

// C35
func TestSubscriptionsMayChangeBetweenAnyTurnsOfADelivery(t *testing.T) {
	sim, random := reactortest.New(t, reactor.Config{}), rand.New(rand.NewPCG(1, 2))
	type model struct {
		peer       *reactortest.Peer
		subscribed [3]bool
		closed     bool
		want       string
	}
	var topics [3]*reactor.Topic
	for i := range topics {
		topics[i] = newTopic(t, sim.Loop().Group(), reactor.TopicConfig{})
	}
	h, models := conntest.Record(t, subscribing(t, topics[0], topics[1])), make([]model, 500)
	for i := range models {
		models[i] = model{peer: sim.Accept(h, reactor.ConnConfig{}), subscribed: [3]bool{true, true}}
	}

	act := func(step int) {
		m, i := &models[random.IntN(len(models))], random.IntN(len(topics))
		switch c, choice := m.peer.Conn(), random.IntN(100); {
		case m.closed:
		case choice < 5:
			message := fmt.Sprintln(step)
			publishTo(t, topics[i], message)
			for j := range models {
				if models[j].subscribed[i] {
					models[j].want += message
				}
			}
		case choice < 60:
			assert.NoError(t, topics[i].Subscribe(c))
			m.subscribed[i] = true
		case choice < 90:
			topics[i].Unsubscribe(c)
			m.subscribed[i] = false
		case choice < 95:
			c.UnsubscribeAll()
			_, _ = c.Write([]byte("left\n"))
			m.subscribed, m.want = [3]bool{}, m.want+"left\n"
		case choice < 98:
			c.CatchUp()
			_, _ = c.Write([]byte("reply\n"))
			m.want += "reply\n"
		default:
			c.CatchUp()
			assert.NoError(t, c.Close())
			m.subscribed, m.closed = [3]bool{}, true
		}
	}
	var fromStep func(step int)
	fromStep = func(step int) { // A tail task runs once a turn.
		for i := range 10 {
			act(step + i)
		}
		if step < 4000 {
			_, err := sim.Loop().ExecuteTail(func() { fromStep(step + 10) })
			assert.NoError(t, err)
		}
	}
	fromStep(0)
	sim.Settle()
	for i, m := range models {
		require.Equal(t, m.want, m.peer.Received(), "subscriber %d", i)
	}
	assert.Zero(t, reactor.TopicMemory(sim.Loop().Group()))
}

// C35
func TestDeliveryIsSpreadOverTurnsAndABurstIsQueuedAtOnce(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	g := s.Loop.Group()
	a, b, small := newTopic(t, g, reactor.TopicConfig{}), newTopic(t, g, reactor.TopicConfig{}), newTopic(t, g, reactor.TopicConfig{})
	h, conns := conntest.Record(t, subscribing(t, a, b)), make([]*reactor.Conn, 1000)
	for i := range conns {
		attachToSim(t, s, h, reactor.ConnConfig{})
		conns[i] = h.Next().Conn
	}
	other := conntest.Record(t, subscribing(t, small))
	attachToSim(t, s, other, reactor.ConnConfig{})
	bystander := other.Next().Conn

	for range 5 {
		publishTo(t, a, "a")
		publishTo(t, b, "b")
	}
	publishTo(t, small, "x")
	for turn, served := 1, 0; served < len(conns); turn++ {
		s.Step()
		before := served
		served = 0
		for _, c := range conns {
			require.Contains(t, []int64{0, 10}, c.Written())
			served += int(c.Written() / 10)
		}
		require.LessOrEqual(t, served-before, 128)
		require.Less(t, turn, 20)
		if turn == 3 {
			assert.EqualValues(t, 1, bystander.Written(), "a small topic does not wait for large ones")
		}
	}
}

// C35
func TestDeliveryAllocatesNothingForASubscriber(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	topic := newTopic(t, sim.Loop().Group(), reactor.TopicConfig{})
	h, conns := conntest.Record(t, subscribing(t, topic)), make([]*reactor.Conn, 300)
	for i := range conns {
		conns[i] = sim.Accept(h, reactor.ConnConfig{}).Conn()
	}
	message := []byte("x") // All of them fit the chunk that the first takes.
	allocs := testing.AllocsPerRun(20, func() {
		_, _ = topic.Publish(message)
		for _, c := range conns {
			c.CatchUp()
		}
	})
	assert.Less(t, allocs, 10.0)
	assert.EqualValues(t, 21, conns[0].Written())
}

// C35
func TestLargeMessageOrBurstDoesNotMakeASubscriberSlow(t *testing.T) {
	const limit = 10_000
	for name, messages := range map[string]int{"message": 1, "burst": 10_000} {
		t.Run(name, func(t *testing.T) {
			sim := reactortest.New(t, reactor.Config{})
			topic, peer := simSubscriber(t, sim, reactor.TopicConfig{MaxQueued: limit}, reactor.ConnConfig{})
			message := strings.Repeat("x", 1_000_000/messages)
			burst := func() {
				for range messages {
					publishTo(t, topic, message)
				}
				sim.Settle()
			}
			for range 2 { // The excuse comes back once it has been sent.
				peer.Stall()
				burst()
				publishTo(t, topic, "next")
				peer.Resume()
				peer.Expect(strings.Repeat(message, messages) + "next")
			}

			peer.Stall()
			burst()
			burst()
			require.False(t, peer.Closed())
			publishTo(t, topic, "too much")
			assert.ErrorIs(t, peer.Err(), reactor.ErrOutputFull)
			assert.Zero(t, reactor.TopicMemory(sim.Loop().Group()))
		})
	}
}

// C35
func TestMaxOutputBoundsASubscriberWithTheDefaults(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	topic, peer := simSubscriber(t, sim, reactor.TopicConfig{}, reactor.ConnConfig{MaxOutput: 1 << 20})
	peer.Stall()
	for sent := 0; !peer.Closed(); sent += 1000 {
		require.Less(t, sent, 2<<20)
		assert.LessOrEqual(t, reactor.TopicMemory(sim.Loop().Group()), peer.Conn().Queued()*3/2+2000)
		publishTo(t, topic, strings.Repeat("x", 1000))
	}
	assert.ErrorIs(t, peer.Err(), reactor.ErrOutputFull)
}

// C35
func TestEverySkippedMessageIsReported(t *testing.T) {
	for name, limits := range map[string][2]int{"MaxQueued": {100_000, 0}, "MaxOutput": {0, 100_000}} {
		t.Run(name, func(t *testing.T) {
			sim, skipped, catchingUp := reactortest.New(t, reactor.Config{}), 0, false
			cfg := reactor.TopicConfig{MaxQueued: limits[0], OnSkip: func(_ *reactor.Conn, messages int) {
				assert.False(t, catchingUp, "callbacks never nest")
				skipped += messages
			}}
			topic, peer := simSubscriber(t, sim, cfg, reactor.ConnConfig{MaxOutput: limits[1]})
			const total, format = 1000, "%0499d\n"
			peer.Stall()
			for i := range total {
				publishTo(t, topic, fmt.Sprintf(format, i))
				if i%7 == 0 {
					catchingUp = true
					peer.Conn().CatchUp()
					catchingUp = false
				}
				if i%10 == 0 {
					sim.Settle()
				}
			}
			topic.Unsubscribe(peer.Conn())
			assert.Less(t, peer.Conn().Queued(), 110_000)
			peer.Resume()

			got, last := 0, ""
			for line := range strings.Lines(peer.Received()) {
				require.Len(t, line, 500)
				require.Greater(t, line, last)
				got, last = got+1, line
			}
			assert.Positive(t, skipped)
			assert.Equal(t, total, got+skipped)

			require.NoError(t, topic.Subscribe(peer.Conn()))
			publishTo(t, topic, "recovered")
			peer.Expect("recovered")
		})
	}
}

// C4, C35
func TestPanicInOnSkipEndsThatSubscriberAlone(t *testing.T) {
	var reports looptest.Log[error]
	sim := reactortest.New(t, reactor.Config{OnError: reports.Add})
	cfg := reactor.TopicConfig{OnSkip: func(*reactor.Conn, int) { panic("in OnSkip") }}
	topic, narrow := simSubscriber(t, sim, cfg, reactor.ConnConfig{MaxOutput: 100_000})
	wide := sim.Accept(conntest.Record(t, subscribing(t, topic)), reactor.ConnConfig{})
	message := strings.Repeat("x", 200_000)
	publishTo(t, topic, message)
	wide.Expect(message)
	assert.ErrorIs(t, narrow.Err(), tasks.ErrPanic)
	looptest.Reported(t, &reports, tasks.ErrPanic)
}

// C35
func TestClosingLeavesNothingOfASubscriptionBehind(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{})
	kept := newTopic(t, sim.Loop().Group(), reactor.TopicConfig{})
	conn, topic := func() (weak.Pointer[reactor.Conn], weak.Pointer[reactor.Topic]) {
		dropped := newTopic(t, sim.Loop().Group(), reactor.TopicConfig{})
		script := subscribing(t, kept, dropped)
		script.Close = func(*reactor.Conn, error) { assert.Zero(t, kept.Subscribers()) }
		peer := sim.Accept(conntest.Record(t, script), reactor.ConnConfig{})
		publishTo(t, kept, "x")
		publishTo(t, dropped, "y")
		peer.Reset()
		require.True(t, peer.Closed())
		return weak.Make(peer.Conn()), weak.Make(dropped)
	}()
	sim.Accept(reactor.BaseHandler{}, reactor.ConnConfig{}).Send("overwrites the loop's scratch")
	runtime.GC()
	assert.True(t, conn.Value() == nil, "the connection is collected")
	assert.True(t, topic.Value() == nil, "the topic is collected")
	runtime.KeepAlive(kept)
}

// C35, C37
func TestCopiesOfSmallMessagesKeepToTheBufferBudget(t *testing.T) {
	const budget = 1 << 20
	sim := reactortest.New(t, reactor.Config{BufferBudget: budget, OnError: func(error) {}})
	topic := newTopic(t, sim.Loop().Group(), reactor.TopicConfig{})
	peers := make([]*reactortest.Peer, 20)
	for i := range peers {
		peers[i] = sim.Accept(conntest.Record(t, subscribing(t, topic)), reactor.ConnConfig{})
	}
	for range 500 {
		publishTo(t, topic, strings.Repeat("x", 256))
		for _, p := range peers {
			p.Conn().CatchUp() // The message joins no other, so each queue copies it.
		}
	}
	queued := 0
	for _, p := range peers {
		queued += p.Conn().Queued()
	}
	assert.Less(t, queued, 3*budget/2, "before any survey")
	assert.NotEmpty(t, endedByBudget(peers...))
}
