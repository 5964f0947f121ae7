package reactor_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/conntest"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

// mixedCalls hands one loop every kind of work. Each callback checks that exactly
// the callbacks and sends that were handed over before it have taken effect.
type mixedCalls struct {
	loop    *reactor.Loop
	conns   [2]*conntest.End
	handles [2]reactor.Handle
	peers   [2]*conntest.Peer
	promise *tasks.Promise[int]

	wire   [2][]byte // What each peer must receive.
	handed int
	checks []func() // By the number that a progress update carries.
	ran    looptest.Log[int]
}

// callback writes to both connections, which shows its place among their sends.
func (m *mixedCalls) callback() func() {
	n := m.handed
	m.handed++
	m.wire[0], m.wire[1] = append(m.wire[0], '|'), append(m.wire[1], '|')
	return func() {
		m.ran.Add(n)
		for _, end := range m.conns {
			_, _ = end.Conn.Write([]byte("|"))
		}
	}
}

func (m *mixedCalls) send(to int) error {
	m.wire[to] = append(m.wire[to], 's')
	return m.handles[to].TrySend([]byte("s"))
}

func (m *mixedCalls) do(to int) error {
	fn := m.callback()
	return m.handles[to].Do(func(*reactor.Conn) { fn() })
}

func (m *mixedCalls) progress() error {
	m.checks = append(m.checks, m.callback())
	return m.promise.Progress(int64(len(m.checks)-1), -1)
}

func (m *mixedCalls) complete() error {
	fn := m.callback()
	m.promise.Future().OnComplete(func(int, error) { fn() })
	m.promise.Succeed(0)
	m.renewPromise()
	return nil
}

func (m *mixedCalls) renewPromise() {
	m.promise = tasks.NewPromise[int](m.loop)
	m.promise.Future().OnProgress(func(i, _ int64) { m.checks[i]() })
}

// T2, T9, C12, F9
func TestMixedCallsFromOneGoroutineKeepTheirOrder(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		m := &mixedCalls{loop: r.Next()}
		for i := range m.conns {
			m.conns[i], m.peers[i] = r.Pair(conntest.Script{}, reactor.ConnConfig{HighWater: 1 << 20})
			m.handles[i] = m.conns[i].Handle()
		}
		udp, err := r.ListenPacket("udp", "127.0.0.1:0", reactor.BasePacketHandler{}, reactor.PacketConfig{})
		require.NoError(t, err)
		done := tasks.Succeeded(m.loop, 0)
		calls := []func() error{
			func() error { return m.send(0) },
			func() error { return m.send(1) },
			func() error { return m.do(0) },
			func() error { return m.do(1) },
			func() error { return m.loop.Execute(m.callback()) },
			func() error { return m.loop.ExecuteLazy(m.callback()) },
			func() error { looptest.Submit(m.loop, m.callback()); return nil },
			func() error { fn := m.callback(); return udp.Handle().Do(func(*reactor.PacketConn) { fn() }) },
			func() error { fn := m.callback(); done.OnComplete(func(int, error) { fn() }); return nil },
			m.progress,
			m.complete,
		}
		m.renewPromise()
		rapid.Check(t, func(rt *rapid.T) {
			m.wire, m.handed, m.checks = [2][]byte{}, 0, nil
			release := looptest.Block(t, m.loop)
			defer release()
			for range rapid.IntRange(1, 12).Draw(rt, "runs") {
				call := calls[rapid.IntRange(0, len(calls)-1).Draw(rt, "call")]
				// The long runs outlast a turn's budget for tasks, and its share of posts.
				for range rapid.SampledFrom([]int{1, 1, 1, 1, 1, 2, 70, 1030}).Draw(rt, "times") {
					assert.NoError(rt, call())
				}
			}
			assert.NoError(rt, m.loop.Execute(m.callback()))
			release()
			assert.Equal(rt, looptest.Count(m.handed), m.ran.Await(t, m.handed))
			for i, peer := range m.peers {
				got := make([]byte, len(m.wire[i]))
				_, err := io.ReadFull(peer, got)
				assert.NoError(rt, err)
				assert.Equal(rt, string(m.wire[i]), string(got))
			}
		})
	})
}

// T2, C12
func TestClosesWaitBehindEarlierTasks(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		end, peer := r.Pair(conntest.Script{}, reactor.ConnConfig{})
		h, ln := end.Handle(), r.Serve(reactor.BaseHandler{}, reactor.ListenConfig{})
		r.Baseline()
		release := looptest.Block(t, r)
		conntest.Dial(t, ln.Addr()) // The listener gets an event ahead of the tasks.
		for range 50_000 {
			require.NoError(t, r.Execute(looptest.Nothing))
		}
		require.NoError(t, r.Execute(func() {
			assert.False(t, ln.Closed().IsDone())
			_, _ = end.Conn.Write([]byte("last words"))
		}))
		require.NoError(t, h.Close())
		looptest.Run(t, conntest.New(t, reactor.Config{}), func() { assert.NoError(t, ln.Close()) }) // There it does not wait.
		release()
		peer.Expect("last words")
		peer.ExpectEOF()
		testkit.Receive(t, ln.Closed().Done())
	})
}

// T2
func TestDatagramsKeepTheirPlaceAmongTasks(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		var got looptest.Log[string]
		sink, err := r.ListenPacket("udp", "127.0.0.1:0", reactor.PacketHandlerFunc(func(_ *reactor.PacketConn, p reactor.Packet) {
			got.Add(string(p.Data))
		}), reactor.PacketConfig{})
		require.NoError(t, err)
		h := looptest.Value(t, r.Next().DialPacket(t.Context(), "udp", sink.Addr().String(), reactor.BasePacketHandler{}, reactor.PacketConfig{}))
		conns := make(chan *reactor.PacketConn, 1)
		require.NoError(t, h.Do(func(c *reactor.PacketConn) { conns <- c }))
		c := testkit.Receive(t, conns)

		release := looptest.Block(t, r)
		require.NoError(t, h.TrySend([]byte("1")))
		require.NoError(t, r.Execute(func() { _, _ = c.Write([]byte("2")) }))
		require.NoError(t, h.TrySend([]byte("3")))
		require.NoError(t, h.Close())
		release()
		require.Equal(t, []string{"1", "2", "3"}, got.Await(t, 3))
	})
}

// T2, F4
func TestLoopsOwnListenerDoesNotPullQueuedOnesAheadOfATask(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var order looptest.Log[string]
	p := tasks.NewPromise[int](s.Loop)
	listen := func(name string) { p.Future().OnComplete(func(int, error) { order.Add(name) }) }
	listen("first listener")
	looptest.Elsewhere(func() {
		assert.NoError(t, s.Execute(order.Adder("task")))
		p.Succeed(0)
	})
	listen("second listener")
	s.Turn()
	require.Equal(t, []string{"task", "first listener", "second listener"}, order.Take())
}

// T9
func TestTurnServes1024PostsAndTasksWaitForTheRest(t *testing.T) {
	for _, ratio := range []int{50, 100} {
		t.Run(fmt.Sprint(ratio), func(t *testing.T) {
			s := looptest.NewSim(t, reactor.Config{IORatio: ratio})
			done, listeners := tasks.Succeeded(s.Loop, 0), 0
			looptest.Elsewhere(func() {
				for range 2*1024 + 1 {
					done.OnComplete(func(int, error) { listeners++ })
				}
			})
			ran := s.Queue(64, 0)
			for _, want := range [][2]int{{1024, 0}, {2048, 0}, {2049, 64}} {
				s.Turn()
				require.Equal(t, want, [2]int{listeners, *ran})
			}
		})
	}
}

// T9
func TestSlowPostsEndTheirTurnEarly(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	done, listeners := tasks.Succeeded(s.Loop, 0), 0
	looptest.Elsewhere(func() {
		for range 1000 {
			done.OnComplete(func(int, error) { s.Kernel.Advance(10 * time.Microsecond); listeners++ })
		}
	})
	s.Turn()
	require.Equal(t, 128, listeners, "the first look at the clock that is 1 ms past the budget")
}

// T9, C25
func TestHandshakeGoesOnBesideABacklogOfTasks(t *testing.T) {
	conntest.Each(t, reactor.Config{}, func(t *testing.T, r *conntest.Rig) {
		ln := r.Serve(conntest.Echo, reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: conntest.SelfSigned()}})
		slow, hurry := context.WithCancel(t.Context())
		defer hurry()
		looptest.Run(t, r.Next(), func() {
			for range 60_000 {
				assert.NoError(t, r.Execute(func() {
					for start := time.Now(); slow.Err() == nil && time.Since(start) < 500*time.Microsecond; {
					}
				}))
			}
		})
		client := tls.Client(conntest.Dial(t, ln.Addr()).Conn, conntest.SelfSigned())
		require.NoError(t, client.Handshake())
		require.Positive(t, r.Next().Pending())
		hurry()
		conntest.NewPeer(t, client).Echo("served")
	})
}

// T9, C12
func TestSendsToManyConnectionsShareOnePostEach(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	h := conntest.Record(t, conntest.Script{})
	var handles []reactor.Handle
	for range 3 {
		attachToSim(t, s, h, reactor.ConnConfig{})
		s.Turn()
		handles = append(handles, h.Next().Conn.Handle())
	}
	for range 2000 {
		for _, handle := range handles {
			require.NoError(t, handle.TrySend([]byte("s")))
		}
	}
	ran := s.Queue(1, 0)
	s.Turn()
	require.Equal(t, 1, *ran)
}

// T2, G7, G8
func TestShutdownReachesConnectionsAfterEarlierTasks(t *testing.T) {
	for timeout, want := range map[time.Duration]int{time.Hour: 200, 100 * time.Millisecond: 128} {
		s := looptest.NewSim(t, reactor.Config{})
		e := addPollEndpoint(t, s, looptest.Nothing)
		ran, seen := s.Queue(200, time.Millisecond), 0
		e.onShutdown = func() { seen = *ran; e.Close() }
		s.Until(s.Shutdown(0, timeout).IsDone)
		require.Equal(t, want, seen)
	}
}
