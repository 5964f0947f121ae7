package reactor_test

import (
	"math"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// L13
func TestFruitlessWaitsCauseARebuildOnlyInARow(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	spin := func(n int) {
		s.Kernel.Fruitless(n)
		s.Turns(n)
	}
	e := addPollEndpoint(t, s, looptest.Nothing)
	for _, reset := range []func(){func() { s.Queue(1, 0) }, e.fire} {
		spin(511)
		reset()
		s.Turn()
	}
	spin(511)
	require.Equal(t, 1, s.Kernel.Selectors())
	spin(1)
	require.Equal(t, 2, s.Kernel.Selectors())
	looptest.Reported(t, &s.Reports, reactor.ErrSelectorSpinning)
	spin(511)
	require.EqualValues(t, 1, s.Stats().Rebuilds)
	spin(1)
	looptest.Reported(t, &s.Reports, reactor.ErrSelectorSpinning)
}

// L3, L13
func TestWhatIsNotAFruitlessWait(t *testing.T) {
	busy := func(func() reactor.Selection, bool) reactor.Selection { return reactor.SelectBusyWait }
	for name, c := range map[string]struct {
		cfg     reactor.Config
		arrange func(*looptest.Sim)
	}{
		"signals":   {reactor.Config{FruitlessWaits: 1}, func(s *looptest.Sim) { s.Kernel.Interrupt(600) }},
		"busy-wait": {reactor.Config{FruitlessWaits: 1, SelectStrategy: busy}, func(*looptest.Sim) {}},
		"disabled":  {reactor.Config{FruitlessWaits: -1}, func(s *looptest.Sim) { s.Kernel.Fruitless(600) }},
		"an expired wait": {reactor.Config{FruitlessWaits: 1}, func(s *looptest.Sim) {
			tm := s.AfterFunc(time.Second, looptest.Nothing)
			s.Kernel.OnBlock(func(time.Duration) { tm.Stop() })
		}},
		"a wakeup": {reactor.Config{FruitlessWaits: 1}, func(s *looptest.Sim) {
			s.Kernel.OnBlock(func(time.Duration) { s.Shutdown(time.Hour, time.Hour); s.Kernel.OnBlock(nil) })
		}},
	} {
		s := looptest.NewSim(t, c.cfg)
		c.arrange(s)
		s.Turns(600)
		require.Equal(t, 1, s.Kernel.Selectors(), name)
	}
}

// L14
func TestFailedRebuildKeepsTheOldSelector(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{Backend: reactor.IOURing})
	events := 0
	e := addPollEndpoint(t, s, func() { events++ })
	s.Kernel.FailNewSelector(1, syscall.ENOMEM)
	f := s.Group().Rebuild(reactor.Epoll)
	s.Turn()
	require.ErrorIs(t, looptest.Err(f), syscall.ENOMEM)
	looptest.Reported(t, &s.Reports, reactor.ErrSelectorFailed)
	backend, _ := s.Group().Backend()
	require.Equal(t, reactor.IOURing, backend)

	e.fire()
	s.Turn()
	require.Equal(t, 1, events)
}

// L14
func TestOperationThatNeverSettlesCostsOnlyItsOwnConnection(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	stuck, idle := addPollEndpoint(t, s, looptest.Nothing), addPollEndpoint(t, s, looptest.Nothing)
	s.Kernel.Wedge()
	stuck.fire()
	f := s.Group().Rebuild(reactor.Epoll)
	s.Turn()
	require.NoError(t, looptest.Err(f))
	require.Equal(t, time.Second, s.Elapsed())
	require.ErrorIs(t, stuck.aborted, registry.ErrUnsettled)
	require.NoError(t, idle.aborted)
	looptest.Reported(t, &s.Reports, registry.ErrUnsettled)
}

// L14, G10
func TestRebuildAfterShutdownFails(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	overtaken := s.Group().Rebuild(reactor.Epoll)
	s.Terminate()
	require.ErrorIs(t, looptest.Err(overtaken), tasks.ErrShutdown)
	require.ErrorIs(t, looptest.Err(s.Group().Rebuild(reactor.Auto)), tasks.ErrShutdown)
	require.ErrorIs(t, looptest.Err(s.Group().Rebuild(7)), reactor.ErrConfig)
}

// L15
func TestFailingSelectorIsRebuiltAtMostOnceASecond(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	s.Kernel.FailSelect(math.MaxInt, syscall.EBADF)
	s.Turn()
	require.Equal(t, 2, s.Kernel.Selectors())
	looptest.Reported(t, &s.Reports, syscall.EBADF)

	var served looptest.Log[time.Duration]
	note := func() { served.Add(s.Elapsed()) }
	s.Schedule(300*time.Millisecond, func() { require.NoError(t, s.Execute(note)) })
	s.Schedule(2500*time.Millisecond, note)
	s.Until(func() bool { return served.Len() == 2 })
	require.Equal(t, []time.Duration{300 * time.Millisecond, 2500 * time.Millisecond}, served.Take())
	require.Equal(t, 4, s.Kernel.Selectors())
	require.Less(t, s.Stats().Turns, uint64(12), "it sleeps in between")
	looptest.Reported(t, &s.Reports, reactor.ErrSelectorFailed, reactor.ErrSelectorFailed)

	s.Kernel.FailSelect(0, nil)
	events := 0
	addPollEndpoint(t, s, func() { events++ }).fire()
	s.Until(func() bool { return events > 0 })
	require.Equal(t, 3*time.Second, s.Elapsed())
	looptest.Reported(t, &s.Reports, reactor.ErrSelectorFailed)
}

// L15
func TestLoopWithABrokenSelectorCanBeWoken(t *testing.T) {
	testkit.CheckLeaks(t)
	k := sim.New(sim.Config{HoldClock: true})
	k.FailSelect(math.MaxInt, syscall.EBADF)
	g, err := reactor.NewGroupOn(reactor.Config{Loops: 1, OnError: func(error) {}}, k, k.NewSelector)
	require.NoError(t, err)
	for range 20 {
		testkit.Eventually(t, "the loop sleeps without its selector", func() bool { return reactor.SleepingWithoutSelector(g.Next()) })
		looptest.Run(t, g, looptest.Nothing)
	}
	require.Positive(t, g.Stats().Wakeups)
	require.Zero(t, k.Wakes(), "a broken selector would not hear these")
	require.NoError(t, g.Close())
	require.NoError(t, k.Audit())
}

// L14
func TestNoWakeupOrTimerIsLostInRebuilds(t *testing.T) {
	backends.Require(t, reactor.IOURing)
	testkit.CheckLeaks(t)
	g := backends.Group(t, reactor.Config{Loops: 2})
	for i := range 20 {
		want := []reactor.Backend{reactor.Epoll, reactor.IOURing}[i%2]
		scheduled, rebuilt := g.Schedule(200*time.Microsecond, looptest.Nothing), g.Rebuild(want)
		for _, l := range g.Loops() {
			looptest.Run(t, l, looptest.Nothing)
		}
		looptest.Value(t, rebuilt)
		looptest.Value(t, scheduled)
		got, why := g.Backend()
		require.NoError(t, why)
		require.Equal(t, want, got)
	}
	require.EqualValues(t, 40, g.Stats().Rebuilds)
}
