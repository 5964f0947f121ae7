package reactor_test

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/hook"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/reactor/reactortest"
)

// holding returns a connection that has n bytes of output queued.
func holding(sim *reactortest.Sim, n int) *reactortest.Peer {
	peer := stalledPeer(sim, conntest.Echo, reactor.ConnConfig{})
	_, _ = peer.Conn().Write(make([]byte, n))
	sim.Settle()
	return peer
}

// endedByBudget returns the indices of those peers that were.
func endedByBudget(peers ...*reactortest.Peer) (ended []int) {
	for i, p := range peers {
		if p.Closed() && errors.Is(p.Err(), reactor.ErrBufferBudget) {
			ended = append(ended, i)
		}
	}
	return ended
}

func TestNegativeBufferBudgetIsRefused(t *testing.T) {
	_, err := reactor.NewGroup(reactor.Config{BufferBudget: -1})
	require.ErrorIs(t, err, reactor.ErrConfig)
	require.ErrorContains(t, err, "BufferBudget")
}

// C37
func TestSetBufferedCountsUntilItIsReplacedOrTheConnectionEnds(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Close: func(c *reactor.Conn, _ error) { c.SetBuffered(7) }}, reactor.ConnConfig{})
		counted := func(n int) func() bool { return func() bool { return r.Stats().Buffered == n } }
		for _, n := range []int{1 << 20, 100, 0, 5000} {
			end.Do(func(c *reactor.Conn) { c.SetBuffered(n) })
			testkit.Eventually(t, "it is counted", counted(n))
		}
		peer.Hangup()
		require.NoError(t, end.Err())
		testkit.Eventually(t, "nothing is counted", counted(0))
	})
}

// C37
func TestBudgetEndsAHandlerThatHoldsTooMuch(t *testing.T) {
	for _, most := range []int{900 << 10, 4 << 20} { // The second is past the point of waiting for a search.
		sim := reactortest.New(t, reactor.Config{BufferBudget: 1 << 20})
		light, heavy := sim.Accept(conntest.Echo, reactor.ConnConfig{}), sim.Accept(conntest.Echo, reactor.ConnConfig{})
		light.Conn().SetBuffered(300 << 10)
		heavy.Conn().SetBuffered(most)
		sim.Advance(time.Second)
		require.Equal(t, []int{1}, endedByBudget(light, heavy))
	}
}

// C37
func TestBudgetEndsTheLargestHoldersAndNoMore(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{BufferBudget: 1 << 20})
	var peers []*reactortest.Peer
	for _, kiB := range []int{128, 320, 64, 256, 192, 64} {
		peers = append(peers, holding(sim, kiB<<10))
	}
	require.Empty(t, endedByBudget(peers...), "the budget is met exactly")

	_, _ = peers[2].Conn().Write(make([]byte, 64<<10))
	require.Equal(t, []int{1}, endedByBudget(peers...))

	for _, i := range []int{0, 2, 3, 4, 5} {
		_, _ = peers[i].Conn().Write(make([]byte, 128<<10))
	}
	require.Equal(t, []int{1, 3, 4}, endedByBudget(peers...))
	assert.Equal(t, 704<<10, sim.Loop().Stats().Buffered)
}

// C37
func TestBudgetFindsAHolderAmongManyConnections(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{BufferBudget: 64 << 10})
	for range 5000 {
		attachToSim(t, s, conntest.Echo, reactor.ConnConfig{})
	}
	h := conntest.Record(t, conntest.Script{Data: useNothing})
	_, _ = attachToSim(t, s, h, reactor.ConnConfig{}).Write(make([]byte, 100<<10))
	s.Until(func() bool { return s.Stats().BytesRead > 64<<10 && s.Stats().Connections == 5000 })
	require.ErrorIs(t, h.Next().Err(), reactor.ErrBufferBudget)
}

// C37
func TestBudgetSparesLightConnectionsAndThenSleeps(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{BufferBudget: 32 << 10})
	var light []*reactortest.Peer
	for range 10 {
		light = append(light, holding(sim, 16<<10))
	}
	sim.Advance(time.Second)
	assert.Zero(t, turnsIn(sim, time.Hour))
	assert.Empty(t, endedByBudget(light...))

	_, _ = light[3].Conn().Write([]byte("x"))
	assert.Equal(t, []int{3}, endedByBudget(light...))
}

// C37
func TestBudgetEndsAHolderThatGrewWhileThereWasNoneToEnd(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{BufferBudget: 64 << 10})
	var peers []*reactortest.Peer
	for range 5 {
		peers = append(peers, holding(sim, 16<<10))
	}
	_, _ = peers[2].Conn().Write([]byte("x"))
	sim.Advance(100 * time.Millisecond)
	assert.Equal(t, []int{2}, endedByBudget(peers...))
}

// C37
func TestOneTurnCannotGoFarPastTheBudget(t *testing.T) {
	const budget, reply = 1 << 20, 256 << 10
	sim := reactortest.New(t, reactor.Config{BufferBudget: budget})
	var peers []*reactortest.Peer
	for range 20 {
		peers = append(peers, holding(sim, 0))
	}
	light, taken := holding(sim, 0), 0
	for _, p := range peers {
		n, err := p.Conn().Write(make([]byte, reply))
		taken += n
		assert.True(t, err == nil || errors.Is(err, reactor.ErrBufferBudget), err)
	}
	assert.Equal(t, budget+budget/2, taken)
	_, err := peers[0].Conn().Write([]byte("x"))
	assert.ErrorIs(t, err, reactor.ErrBufferBudget)
	_, err = light.Conn().Write(make([]byte, 16<<10))
	assert.NoError(t, err)
	assert.Len(t, endedByBudget(peers...), 17)
}

// C37
func TestBudgetLeavesSharedBytesToTheirOwner(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{BufferBudget: 128 << 10})
	download := holding(sim, 0)
	require.NoError(t, download.Conn().WriteShared(make([]byte, 1<<20)))
	assert.Equal(t, []int{1}, endedByBudget(download, holding(sim, 192<<10)))
}

// C35, C37
func TestBudgetCountsAMessageOnceAndEndsAllThatKeepIt(t *testing.T) {
	sim := reactortest.New(t, reactor.Config{BufferBudget: 1 << 20})
	topic, err := sim.Loop().Group().NewTopic(reactor.TopicConfig{})
	require.NoError(t, err)
	peers := []*reactortest.Peer{holding(sim, 64<<10)}
	for range 50 {
		peers = append(peers, holding(sim, 0))
		require.NoError(t, topic.Subscribe(peers[len(peers)-1].Conn()))
	}
	publish := func(n int) {
		for range n {
			_, err := topic.Publish(make([]byte, 128<<10))
			require.NoError(t, err)
			sim.Settle()
		}
	}
	publish(7)
	require.Empty(t, endedByBudget(peers...))
	publish(1)
	require.Equal(t, looptest.Count(51)[1:], endedByBudget(peers...))
}

// C20, C37
func TestAcceptingWaitsForTheBudgetButNotForEver(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{BufferBudget: 1})
	fd, addr := s.Kernel.Listen(sim.Loopback)
	h := conntest.Record(t, conntest.Script{})
	_, err := hook.Listen(s.Loop, hook.Socket{FD: fd, Handler: h, Config: reactor.ListenConfig{}}, addr)
	require.NoError(t, err)
	timeToAccept := func() time.Duration {
		start, want := s.Elapsed(), h.Waiting()+1
		_, err := s.Kernel.Dial(addr)
		require.NoError(t, err)
		s.Until(func() bool { return h.Waiting() == want })
		return s.Elapsed() - start
	}
	assert.Zero(t, timeToAccept())

	light := attachToSim(t, s, reactor.HandlerFunc(useNothing), reactor.ConnConfig{})
	_, _ = light.Write([]byte("x"))
	s.Until(func() bool { return s.Stats().Buffered > 0 })
	turns := s.Stats().Turns
	assert.Equal(t, 64*time.Millisecond, timeToAccept())
	assert.Less(t, s.Stats().Turns-turns, uint64(20))

	s.AfterFunc(3*time.Millisecond, light.Reset)
	assert.Equal(t, 4*time.Millisecond, timeToAccept())
	assert.Zero(t, timeToAccept())
}

// C37
func TestBudgetEndsTheLargestHolderOnALoopThatIsAsleep(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2, BufferBudget: 640 << 10}, func(t *testing.T, r *conntest.Rig) {
		h := conntest.Record(t, conntest.Script{Data: useNothing})
		addr := r.Serve(h, reactor.ListenConfig{}).Addr()
		largePeer, large := conntest.Dial(t, addr), h.Next()
		smallPeer, small := conntest.Dial(t, addr), h.Next()
		require.NotSame(t, large.Conn.Loop(), small.Conn.Loop())

		largePeer.Send(strings.Repeat("x", 500<<10))
		awaitBytesRead(t, r, 500<<10)
		requireAsleep(t, r.Group)
		smallPeer.Send(strings.Repeat("x", 200<<10))
		require.ErrorIs(t, large.Err(), reactor.ErrBufferBudget)

		awaitBuffered(t, r, 200<<10, 400<<10)
		requireAsleep(t, r.Group)
		assert.NotContains(t, small.Events(), "close")
		smallPeer.Reset()
	})
}

// C37
func TestBudgetGoesOnWithoutALoopThatHasEnded(t *testing.T) {
	conntest.Each(t, reactor.Config{Loops: 2, BufferBudget: 128 << 10}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{Data: useNothing}, reactor.ConnConfig{})
		other := r.Loops()[0]
		if other == end.Conn.Loop() {
			other = r.Loops()[1]
		}
		release := looptest.Block(t, other)
		peer.Send(strings.Repeat("x", 150<<10))
		awaitBytesRead(t, r, 129<<10)
		other.Shutdown(0, 0)
		release()
		require.ErrorIs(t, end.Err(), reactor.ErrBufferBudget)
	})
}

// C9, C37
func TestClientsAreServedWhilePeersThatNeverReadAreEnded(t *testing.T) {
	const budget, floods = 512 << 10, 40
	for name, secure := range map[string]*tls.Config{"clear": nil, "TLS": conntest.SelfSigned()} {
		t.Run(name, func(t *testing.T) {
			conntest.Each(t, reactor.Config{Loops: 2, BufferBudget: budget}, func(t *testing.T, r *conntest.Rig) {
				var ended looptest.Log[error]
				h := conntest.Record(t, conntest.Script{Data: conntest.Echo, Close: func(_ *reactor.Conn, err error) { ended.Add(err) }})
				cfg := reactor.ListenConfig{ConnConfig: smallSockets, Acceptors: backends.Group(t, reactor.Config{Backend: backends.Of(r.Group), Loops: 1})}
				cfg.TLS = secure
				addr := r.Serve(h, cfg).Addr()
				var sockets []*conntest.Peer
				dial := func() *conntest.Peer {
					peer := conntest.Dial(t, addr)
					sockets = append(sockets, peer)
					if secure != nil {
						peer = conntest.NewPeer(t, tls.Client(peer.Conn, secure))
					}
					peer.Echo("hello")
					return peer
				}

				client := dial()
				for range floods {
					dial().Pour(conntest.Noise(0, 4<<20))
					client.Echo("still there")
				}
				for _, err := range ended.Await(t, floods/2) {
					assert.ErrorIs(t, err, reactor.ErrBufferBudget)
				}
				testkit.Eventually(t, "the budget is met", func() bool { return r.Stats().Buffered <= budget })
				client.Echo("and still")
				for _, socket := range sockets {
					socket.Reset()
				}
			})
		})
	}
}
