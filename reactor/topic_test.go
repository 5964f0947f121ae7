package reactor_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func newTopic(t *testing.T, g *reactor.Group, cfg reactor.TopicConfig) *reactor.Topic {
	t.Helper()
	topic, err := g.NewTopic(cfg)
	require.NoError(t, err)
	return topic
}

func subscribing(t *testing.T, topics ...*reactor.Topic) conntest.Script {
	return conntest.Script{Open: func(c *reactor.Conn) {
		for _, topic := range topics {
			assert.NoError(t, topic.Subscribe(c))
		}
	}}
}

// subscribersOf returns n peers, on the loops in turn, that have had their OnOpen.
func subscribersOf(t *testing.T, r *conntest.Rig, s conntest.Script, n int) []*conntest.Peer {
	h := conntest.Record(t, s)
	peers := dialMany(t, r.Serve(h, reactor.ListenConfig{}).Addr(), n)
	for range n {
		h.Next()
	}
	return peers
}

func publishTo(t *testing.T, topic *reactor.Topic, message string) (subscribers int) {
	t.Helper()
	subscribers, err := topic.Publish([]byte(message))
	assert.NoError(t, err)
	return subscribers
}

func awaitNoTopicMemory(t *testing.T, g *reactor.Group) {
	t.Helper()
	testkit.Eventually(t, "no message is held", func() bool { return reactor.TopicMemory(g) == 0 })
}

// C35
func TestSubscribersOnAllLoopsSeeOneOrderAcrossTopicsAndRebuilds(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 3}, func(t *testing.T, r *conntest.Rig) {
		const publishers, each = 3, 600
		a, b := newTopic(t, r.Group, reactor.TopicConfig{}), newTopic(t, r.Group, reactor.TopicConfig{})
		script := subscribing(t, b, a)
		script.Data = func(c *reactor.Conn, in []byte) int {
			_, _ = c.Write([]byte("re"))
			_, _ = c.Write([]byte("ply\n"))
			return len(in)
		}
		peers := subscribersOf(t, r, script, 6)
		line := func(publisher, i int) string {
			return fmt.Sprintf("%d %d %s", publisher, i, strings.Repeat("x", i*i%1500))
		}
		together(t, publishers, func(publisher int) (err error) {
			for i := range each {
				assert.Equal(t, len(peers), publishTo(t, []*reactor.Topic{a, a, b}[i%3], line(publisher, i)+"\n"))
				if i%20 == 0 {
					_, err = peers[i/20%len(peers)].Write([]byte("?"))
				}
				if i == each/2 {
					backend, _ := r.Backend()
					<-r.Rebuild(backend).Done()
				}
			}
			return err
		})

		var first []int
		for _, peer := range peers {
			var order []int
			for lines, next := bufio.NewScanner(peer), [publishers]int{}; len(order) < publishers*each; {
				require.True(t, lines.Scan(), lines.Err())
				if text := lines.Text(); text != "reply" {
					publisher := int(text[0] - '0')
					require.Equal(t, line(publisher, next[publisher]), text)
					next[publisher]++
					order = append(order, publisher)
				}
			}
			if first == nil {
				first = order
			}
			assert.Equal(t, first, order)
		}
		awaitNoTopicMemory(t, r.Group)
	})
}

// C35
func TestPublishCountsExactlyThoseWhoGetTheMessage(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		topic := newTopic(t, r.Group, reactor.TopicConfig{})
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		toggled := looptest.Submit(end.Conn.Loop(), func() {
			for range 3000 {
				assert.NoError(t, topic.Subscribe(end.Conn))
				topic.Unsubscribe(end.Conn)
			}
		})
		var want []byte
		for i := 0; i < 500_000 && !toggled.IsDone(); i++ {
			if message := fmt.Sprintln(i); publishTo(t, topic, message) == 1 {
				want = append(want, message...)
			}
		}
		end.Close()
		peer.ExpectBytes(want)
		peer.ExpectEOF()
		awaitNoTopicMemory(t, r.Group)
	})
}

// C35
func TestStalledSubscriberIsAbortedAlone(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		topic := newTopic(t, r.Group, reactor.TopicConfig{MaxQueued: 256 << 10})
		stalled, _ := r.Pair(subscribing(t, topic), smallSockets)
		_, reader := r.Pair(subscribing(t, topic), smallSockets)
		for i := 0; topic.Subscribers() == 2; i++ {
			require.Less(t, i, 100)
			message := conntest.Noise(i, 50_000)
			publishTo(t, topic, string(message))
			reader.ExpectBytes(message)
		}
		assert.ErrorIs(t, stalled.Err(), reactor.ErrOutputFull)
		awaitNoTopicMemory(t, r.Group)
	})
}

// C35
func TestMessageIsChargedOnceForAllLoopsAndQueues(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 3}, func(t *testing.T, r *conntest.Rig) {
		const size = 8 << 20
		topic := newTopic(t, r.Group, reactor.TopicConfig{})
		peers := subscribersOf(t, r, subscribing(t, topic), 4)
		message := conntest.Noise(0, size)
		_, err := topic.Publish(message)
		require.NoError(t, err)
		for _, peer := range peers[1:] {
			peer.ExpectBytes(message)
			assert.InDelta(t, size, reactor.TopicMemory(r.Group), 1000)
		}
		peers[0].Reset()
		awaitNoTopicMemory(t, r.Group)
	})
}

// C35
func TestBusyLoopMakesPublishRefuseForEverybody(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2}, func(t *testing.T, r *conntest.Rig) {
		shared, private := newTopic(t, r.Group, reactor.TopicConfig{}), newTopic(t, r.Group, reactor.TopicConfig{})
		h := conntest.Record(t, subscribing(t, shared))
		addr := r.Serve(h, reactor.ListenConfig{}).Addr()
		behind, behindEnd := conntest.Dial(t, addr), h.Next()
		ahead, aheadEnd := conntest.Dial(t, addr), h.Next()
		require.NotSame(t, behindEnd.Conn.Loop(), aheadEnd.Conn.Loop())
		aheadEnd.Do(func(c *reactor.Conn) { assert.NoError(t, private.Subscribe(c)) })

		release := looptest.Block(t, behindEnd.Conn.Loop())
		message := conntest.Noise(0, 1<<20)
		for range 32 {
			_, err := shared.Publish(message)
			require.NoError(t, err)
			ahead.ExpectBytes(message)
		}
		subscribers, err := shared.Publish([]byte("refused"))
		assert.ErrorIs(t, err, reactor.ErrUnwritable)
		assert.Zero(t, subscribers)
		publishTo(t, private, "private")
		ahead.Expect("private")

		release()
		for range 32 {
			behind.ExpectBytes(message)
		}
		publishTo(t, shared, "again")
		behind.Expect("again")
		ahead.Expect("again")
	})
}

// C35
func TestMessagesPublishedBeforeShutdownAreDelivered(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		topic := newTopic(t, r.Group, reactor.TopicConfig{})
		peers := subscribersOf(t, r, subscribing(t, topic), 400) // More than a few turns serve.
		looptest.Run(t, r.Next(), func() {
			publishTo(t, topic, "goodbye")
			r.Shutdown(0, testkit.WaitLimit)
		})
		for _, peer := range peers {
			peer.Expect("goodbye")
			peer.ExpectEOF()
			peer.Hangup()
		}
		require.NoError(t, r.Close())
		assert.Zero(t, publishTo(t, topic, "late"))
		assert.Zero(t, reactor.TopicMemory(r.Group))
	})
}

// C35
func TestSubscriberWithTLSGetsNothingInClear(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		topic := newTopic(t, r.Group, reactor.TopicConfig{})
		h := conntest.Record(t, subscribing(t, topic))
		ln := r.Serve(h, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{
			TLS: conntest.SelfSigned(),
			Prefaces: []reactor.Preface{func(c *reactor.Conn, _ []byte) (int, bool) {
				assert.ErrorContains(t, topic.Subscribe(c), "OnOpen")
				assert.Zero(t, publishTo(t, topic, "secret"))
				return 0, true
			}},
		}})
		client := tls.Client(conntest.Dial(t, ln.Addr()), conntest.SelfSigned())
		require.NoError(t, client.Handshake())
		h.Next()
		_, inClear := r.Pair(subscribing(t, topic), reactor.ConnConfig{})
		large := string(conntest.Noise(0, 300_000))
		for _, message := range []string{"small", large, "last"} {
			publishTo(t, topic, message)
		}
		conntest.NewPeer(t, client).Expect("small" + large + "last")
		inClear.Expect("small" + large + "last")
		awaitNoTopicMemory(t, r.Group)
	})
}

// C35
func TestTopicRefusesMisuse(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		_, err := r.NewTopic(reactor.TopicConfig{MaxQueued: -1})
		assert.ErrorIs(t, err, reactor.ErrConfig)

		topic := newTopic(t, r.Group, reactor.TopicConfig{})
		foreign := newTopic(t, conntest.New(t, reactor.Config{}).Group, reactor.TopicConfig{})
		end, peer := r.Pair(subscribing(t, topic), reactor.ConnConfig{})
		end.Do(func(c *reactor.Conn) {
			assert.ErrorIs(t, foreign.Subscribe(c), reactor.ErrConfig)
			foreign.Unsubscribe(c)
			assert.Equal(t, 1, publishTo(t, topic, "kept"))
			topic.Unsubscribe(c)
			assert.NoError(t, c.CloseWrite())
			assert.ErrorIs(t, topic.Subscribe(c), net.ErrClosed)
		})
		peer.Expect("kept")
		assert.Zero(t, topic.Subscribers()+foreign.Subscribers())
	})
}
