package reactor_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func TestWhatCountsAsAStall(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		arrange func(s *looptest.Sim)
		want    time.Duration
	}{
		"a slow task":            {func(s *looptest.Sim) { s.Queue(1, 350*ms) }, 250 * ms},
		"a whole turn together":  {func(s *looptest.Sim) { spendOnIO(t, s, 80*ms); s.Queue(2, 40*ms) }, 60 * ms},
		"each slow turn":         {func(s *looptest.Sim) { s.Queue(2*64, 2*ms) }, 2 * 28 * ms},
		"not short turns":        {func(s *looptest.Sim) { s.Queue(3*64, ms) }, 0},
		"not a wait":             {func(s *looptest.Sim) { s.AfterFunc(time.Hour, looptest.Nothing) }, 0},
		"not time between steps": {func(s *looptest.Sim) { s.Kernel.Advance(time.Hour) }, 0},
		"all of a wait that overslept": {func(s *looptest.Sim) {
			s.AfterFunc(time.Second, looptest.Nothing)
			s.Kernel.OnBlock(func(time.Duration) { s.Kernel.OnBlock(nil); s.Kernel.Advance(3 * time.Second) })
		}, 2900 * ms},
		"a poll that hangs": {func(s *looptest.Sim) {
			s.Kernel.SetCosts(sim.Costs{Select: time.Second})
			require.NoError(t, s.Execute(func() { s.Kernel.SetCosts(sim.Costs{}) }))
		}, 900 * ms},
	} {
		s := looptest.NewSim(t, reactor.Config{})
		c.arrange(s)
		s.Turns(4)
		require.Equal(t, c.want, stalled(s), name)
	}
}

func TestStallIncludesTheTurnInProgressOnce(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var seen looptest.Log[time.Duration]
	look := func() { seen.Add(stalled(s)) }
	for range 2 {
		s.Queue(1, time.Second)
		require.NoError(t, s.Execute(look))
	}
	s.Turns(2)
	look()
	const ms = time.Millisecond
	require.Equal(t, []time.Duration{900 * ms, 1900 * ms, 1900 * ms}, seen.Take())
}

func stalled(s *looptest.Sim) time.Duration {
	return s.Kernel.Now() - executor.Next(s.Loop).AttentiveNow()
}
