package websocket_test

import (
	"errors"
	"net"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
	"github.com/ringloop/ringloop/reactor/websocket"
)

// room is a simulated Topic with one subscriber of each sort.
type room struct {
	*websocket.Topic
	t                 *testing.T
	plain, compressed *session
}

func newRoom(t *testing.T, group reactor.Config, cfg websocket.TopicConfig) room {
	sim := reactortest.New(t, group)
	topic, err := websocket.NewTopic(sim.Loop().Group(), cfg)
	require.NoError(t, err)
	r := room{topic, t, newSession(t, sim, websocket.Config{}, false), newSession(t, sim, compressing, false)}
	for range 2 {
		require.NoError(t, errors.Join(topic.Subscribe(r.plain.conn), topic.Subscribe(r.compressed.conn)))
	}
	return r
}

func (r room) members() []*session { return []*session{r.plain, r.compressed} }

func (r room) publish(message string) frame {
	r.t.Helper()
	n, err := r.Publish(websocket.Binary, []byte(message))
	require.NoError(r.t, err)
	assert.Equal(r.t, r.Subscribers(), n)
	return frame{fin | bin, message}
}

func TestTopicCompressesOnlyForThoseThatAgreed(t *testing.T) {
	r := newRoom(t, reactor.Config{}, websocket.TopicConfig{})
	assert.Equal(t, 2, r.Subscribers())
	want := []frame{r.publish(prose(5000)), r.publish(""), r.publish("short")}
	requireFrames(t, want, decode(t, false, r.plain.Received()))
	got := decode(t, false, r.compressed.Received())
	assert.Less(t, len(got[0].payload), 500)
	got[0] = got[0].plain(t)
	requireFrames(t, want, got)
}

func TestPublishedMessagesGoAheadOfTheCloseFrameAndNoneFollows(t *testing.T) {
	r := newRoom(t, reactor.Config{}, websocket.TopicConfig{})
	before := r.publish("before")
	for _, s := range r.members() {
		require.NoError(t, s.conn.Close(1000, ""))
		assert.ErrorIs(t, r.Subscribe(s.conn), net.ErrClosed)
	}
	r.publish("after")
	assert.Zero(t, r.Subscribers())
	for _, s := range r.members() {
		s.expect(before, closeFrame(1000, ""))
	}
}

func TestUnsubscribeEndsTheMessages(t *testing.T) {
	r := newRoom(t, reactor.Config{}, websocket.TopicConfig{})
	before := r.publish("before")
	for _, s := range r.members() {
		r.Unsubscribe(s.conn)
		r.Unsubscribe(s.conn)
	}
	r.publish("after")
	for _, s := range r.members() {
		s.expect(before)
	}
}

func TestSubscriberThatStopsReadingIsClosedAndDelaysNobody(t *testing.T) {
	r := newRoom(t, reactor.Config{}, websocket.TopicConfig{MaxQueued: 100_000})
	r.plain.Stall()
	for range 20 {
		r.compressed.expect(r.publish(noise(20_000)))
	}
	require.ErrorIs(t, r.plain.outcome(), reactor.ErrOutputFull)
}

func TestSubscriberThatStopsReadingIsToldOfEveryLoss(t *testing.T) {
	skips := map[*websocket.Conn]int{}
	r := newRoom(t, reactor.Config{}, websocket.TopicConfig{MaxQueued: 100_000, OnSkip: func(c *websocket.Conn, n int) { skips[c] += n }})
	r.compressed.Stall()
	for range 20 {
		r.plain.expect(r.publish(noise(20_000)))
	}
	assert.Less(t, r.compressed.conn.Transport().Queued(), 130_000)
	r.compressed.Resume()
	assert.Equal(t, map[*websocket.Conn]int{r.compressed.conn: 20 - len(r.compressed.received())}, skips)
}

func TestMessageThatFillsALoopsBacklogStillReachesEverybody(t *testing.T) {
	for name, then := range map[string]func(room) []frame{
		"by itself": func(room) []frame { return nil },
		"ahead of the next": func(r room) []frame {
			r.plain.sim.Settle()
			return []frame{r.publish("next")}
		},
		"ahead of a close frame": func(r room) []frame {
			require.NoError(r.t, errors.Join(r.plain.conn.Close(1000, ""), r.compressed.conn.Close(1000, "")))
			return []frame{closeFrame(1000, "")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoom(t, reactor.Config{BufferBudget: 1 << 20}, websocket.TopicConfig{})
			large := r.publish(prose(300_000))
			_, err := r.Publish(websocket.Text, []byte("refused"))
			require.ErrorIs(t, err, reactor.ErrUnwritable)
			want := append([]frame{large}, then(r)...)
			for _, s := range r.members() {
				s.expect(want...)
			}
		})
	}
}

func TestTopicRefusesMisuse(t *testing.T) {
	r := newRoom(t, reactor.Config{}, websocket.TopicConfig{})
	_, err := r.Publish(websocket.Text, []byte("\xff"))
	assert.ErrorIs(t, err, websocket.ErrInvalidText)
	assert.ErrorIs(t, r.Subscribe(newSession(t, r.plain.sim, websocket.Config{}, true).conn), reactor.ErrConfig)
	_, err = websocket.NewTopic(r.plain.sim.Loop().Group(), websocket.TopicConfig{MaxQueued: -1})
	assert.ErrorIs(t, err, reactor.ErrConfig)
	_, err = websocket.NewTopic(nil, websocket.TopicConfig{})
	assert.ErrorIs(t, err, reactor.ErrConfig)
}

func TestAllSubscribersSeeOneOrder(t *testing.T) {
	const publishers, each = 3, 100
	onEachBackend(t, func(t *testing.T, g *reactor.Group) {
		topic, err := websocket.NewTopic(g, websocket.TopicConfig{})
		require.NoError(t, err)
		w := newWatcher()
		w.onOpen = func(c *websocket.Conn) { assert.NoError(t, topic.Subscribe(c)) }
		addr := serve(t, g, compressing, w)
		first, others := connect(t, addr), []*rawClient{connect(t, addr), connect(t, addr, offerDeflate), connect(t, addr, offerDeflate)}
		testkit.Eventually(t, "all have subscribed", func() bool { return topic.Subscribers() == 4 })

		var all sync.WaitGroup
		defer all.Wait()
		for p := range publishers {
			all.Go(func() {
				for i := range each {
					_, err := topic.Publish(websocket.Text, []byte(strconv.Itoa(p*each+i)+prose(3*i)))
					assert.NoError(t, err)
					runtime.Gosched()
				}
			})
		}
		for range publishers * each {
			want := first.next()
			for _, c := range others {
				c.expect(want)
			}
		}
	})
}
