package reactor_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// C36
func TestDrainAndEachUnderSeededSchedules(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newDrainSchedule(t, seed)
			for range 150 {
				s.step()
			}
			s.conclude()
		})
	}
}

// drainSchedule does random things to one listener. As its handler, it checks each callback.
type drainSchedule struct {
	reactor.BaseHandler
	t     *testing.T
	rand  *rand.Rand
	loop  *looptest.Sim
	ln    *reactor.Listener
	peers []*sim.Peer

	open    map[*reactor.Conn]*drainModel
	inside  bool // A callback is under way.
	visits  []*tasks.Future[struct{}]
	missed  []map[*reactor.Conn]*drainModel // For each of visits, who was open at the call and is still due.
	drained *tasks.Future[int]
	due     time.Duration
}

type drainModel struct{ notified, closing bool }

func newDrainSchedule(t *testing.T, seed uint64) *drainSchedule {
	s := &drainSchedule{t: t, rand: rand.New(rand.NewPCG(seed, 0)), open: make(map[*reactor.Conn]*drainModel), due: math.MaxInt64}
	s.loop = looptest.NewSim(t, reactor.Config{OnError: func(err error) { assert.ErrorIs(t, err, reactor.ErrPreface) }})
	s.loop.Kernel.SetFaults(sim.Faults{ShortSend: 0.2, Reset: 0.02, ShortReceive: 0.2, Late: 0.2, Reorder: 0.5, CancelLoses: 0.3, Eager: 0.3})
	cfg := reactor.ListenConfig{MaxConns: s.rand.IntN(10)}
	if seed%2 == 0 {
		cfg.ConnConfig = oneBytePreface
	}
	var err error
	s.ln, err = s.loop.Group().Listen("tcp", "127.0.0.1:0", s, cfg)
	require.NoError(t, err)
	return s
}

func (s *drainSchedule) step() {
	switch n := s.rand.IntN(100); {
	case n < 15:
		if peer, err := s.loop.Kernel.Dial(selector.Address{IP: s.ln.Addr().(*net.TCPAddr).AddrPort()}); err == nil {
			s.peers = append(s.peers, peer)
		}
	case n < 40 && len(s.peers) > 0:
		_, _ = s.peers[s.rand.IntN(len(s.peers))].Write([]byte("ab"))
	case n < 43 && len(s.peers) > 0:
		s.peers[s.rand.IntN(len(s.peers))].Close()
	case n < 48:
		s.loop.Kernel.Advance(s.someTime() / 8)
	case n < 50:
		s.loop.Group().Rebuild(reactor.Epoll)
	case n < 60:
		s.call()
	default:
		s.loop.Step()
	}
	require.Zero(s.t, unaccounted(s.ln.Stats()))
}

func (s *drainSchedule) someTime() time.Duration { return time.Duration(s.rand.IntN(4)) * time.Second }

// call is what both the schedule and its callbacks may do.
func (s *drainSchedule) call() {
	switch n := s.rand.IntN(100); {
	case n < 6:
		s.drain(s.someTime())
	case n < 7:
		s.loop.Shutdown(0, time.Hour)
	case n < 50 && len(s.visits) < 20:
		missed, seen := maps.Clone(s.open), make(map[*reactor.Conn]bool)
		s.missed = append(s.missed, missed)
		s.visits = append(s.visits, s.ln.Each(func(c *reactor.Conn) {
			assert.False(s.t, seen[c], "visited twice")
			seen[c] = true
			delete(missed, c)
			s.callback(c)
		}))
	}
}

func (s *drainSchedule) drain(timeout time.Duration) {
	s.drained, s.due = s.ln.Drain(timeout), min(s.due, s.loop.Elapsed()+timeout)
}

func (s *drainSchedule) callback(c *reactor.Conn) {
	if !assert.False(s.t, s.inside, "callbacks nest") || !assert.Contains(s.t, s.open, c) {
		return
	}
	s.inside = true
	defer func() { s.inside = false }()
	switch s.rand.IntN(20) {
	case 0:
		s.open[c].closing = true
		_ = c.Close()
	case 1, 2:
		s.call()
	default:
		_, _ = c.Write([]byte("hello"))
	}
}

func (s *drainSchedule) OnOpen(c *reactor.Conn) {
	s.open[c] = new(drainModel)
	s.callback(c)
}

func (s *drainSchedule) OnData(c *reactor.Conn, in []byte) int {
	s.callback(c)
	return len(in)
}

func (s *drainSchedule) OnEOF(c *reactor.Conn, _ []byte) { s.callback(c) }

func (s *drainSchedule) OnShutdown(c *reactor.Conn) {
	assert.False(s.t, s.open[c].notified, "a second OnShutdown")
	s.open[c].notified = true
	s.callback(c)
}

func (s *drainSchedule) OnClose(c *reactor.Conn, err error) {
	s.callback(c)
	if m := s.open[c]; errors.Is(err, tasks.ErrShutdown) {
		assert.ErrorIs(s.t, err, os.ErrDeadlineExceeded)
		assert.GreaterOrEqual(s.t, s.loop.Elapsed(), s.due, "the timeout came early")
		assert.True(s.t, m.notified || m.closing, "no OnShutdown")
	}
	delete(s.open, c)
}

func (s *drainSchedule) settle() {
	for range 60 {
		s.loop.Step()
	}
}

func (s *drainSchedule) conclude() {
	s.drain(time.Second)
	s.settle()
	for c, m := range s.open {
		require.True(s.t, m.notified || m.closing, "no OnShutdown")
		for _, missed := range s.missed {
			require.NotContains(s.t, missed, c)
		}
	}
	s.loop.Kernel.Advance(time.Second)
	s.settle()
	require.True(s.t, s.ln.Drained().IsDone())
	cutShort, stats := looptest.Value(s.t, s.drained), s.ln.Stats()
	require.Zero(s.t, stats.Open)
	require.LessOrEqual(s.t, cutShort, int(stats.Accepted-stats.Closed.Orderly))
	require.Empty(s.t, s.open)
	require.Zero(s.t, s.loop.Stats().Timers)
	for _, f := range s.visits {
		require.NoError(s.t, looptest.Err(f))
	}
}
