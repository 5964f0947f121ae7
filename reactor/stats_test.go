package reactor_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
)

func TestStatsAccountForEveryKindOfTime(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{Backend: reactor.Epoll, QueueLimit: 100})
	s.AfterFunc(time.Second, looptest.Nothing)
	s.AfterFunc(time.Hour, looptest.Nothing)
	s.Turn()
	spendOnIO(t, s, time.Millisecond)
	s.Queue(100, 20*time.Microsecond)
	require.Error(t, s.Execute(looptest.Nothing))
	s.Turn()

	want := reactor.LoopStats{
		TasksPending: 36, TasksRun: 64, TasksRejected: 1, Timers: 1, Turns: 2, SelectorCalls: 2,
		IOTime: time.Millisecond, TaskTime: 1280 * time.Microsecond, WaitTime: time.Second,
		Busy: 2280 * time.Microsecond,
	}
	require.Equal(t, reactor.Stats{LoopStats: want, Backend: reactor.Epoll, Loops: []reactor.LoopStats{want}}, s.Group().Stats())
}

func TestStatsShowABlockedLoopAndAnIdleOne(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 2})
		defer looptest.Block(t, g)()
		looptest.Run(t, g, looptest.Nothing)
		var s reactor.Stats
		testkit.Eventually(t, "only the first loop is busy", func() bool {
			s = g.Stats()
			return s.Loops[0].Busy > time.Millisecond && s.Loops[1].Busy == 0
		})
		require.Equal(t, s.Loops[0].Busy, s.Busy)
		require.EqualValues(t, 2, s.TasksRun)

		encoded, err := json.Marshal(s)
		require.NoError(t, err)
		require.Contains(t, string(encoded), fmt.Sprintf(`"Backend":%q`, b))
	})
}

// L7: the second loop's timer measures a while in which the first must not tick.
func TestIdleLoopTakesNoTurns(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		loops := backends.Group(t, reactor.Config{Backend: b, Loops: 2}).Loops()
		looptest.Value(t, loops[1].Schedule(30*time.Millisecond, looptest.Nothing))
		require.Less(t, loops[0].Stats().Turns, uint64(5), "only a stray signal ends a wait")
		require.Less(t, loops[1].Stats().Turns, uint64(10))
	})
}

func TestTerminatedLoopHoldsNoTimers(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	s.AfterFunc(time.Hour, looptest.Nothing)
	s.Terminate()
	require.Zero(t, s.Stats().Timers)
}
