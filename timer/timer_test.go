package timer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
	"github.com/ringloop/ringloop/timer"
)

const ms = time.Millisecond

func TestResetMovesOrRepeatsTheCall(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var fired looptest.Log[time.Duration]
	tm := s.AfterFunc(ms, func() { fired.Add(s.Elapsed()) })
	require.True(t, tm.Reset(5*ms))
	require.True(t, tm.Reset(3*ms))
	s.Turns(2)
	require.False(t, tm.Stop())
	require.False(t, tm.Reset(ms))
	s.Turns(2)
	require.Equal(t, []time.Duration{3 * ms, 4 * ms}, fired.Take())
}

// S10
func TestStopAndResetReachATimerThatIsAlreadyDue(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var fired looptest.Log[time.Duration]
	stopped := s.AfterFunc(0, func() { t.Error("it fired") })
	moved := s.AfterFunc(0, func() { fired.Add(s.Elapsed()) })
	require.NoError(t, s.Execute(func() { require.True(t, stopped.Stop() && moved.Reset(ms)) }))
	s.Turns(3)
	require.Equal(t, []time.Duration{ms}, fired.Take())
}

// T6, S3
func TestTimerThatResetsItselfFiresOncePerTurnDespitePanics(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var tm *timer.Timer
	tm = s.AfterFunc(0, func() {
		tm.Reset(0)
		panic("boom")
	})
	s.Turns(2)
	looptest.Reported(t, &s.Reports, tasks.ErrPanic, tasks.ErrPanic)
}

// L7
func TestIdleLoopDoesNotWakeForDeadlinesThatWereMovedOrStopped(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	timers := make([]*timer.Timer, 10_000)
	fired := false
	for i := range timers {
		timers[i] = s.AfterFunc(time.Duration(i+1)*ms, func() { fired = true })
	}
	for i, tm := range timers {
		if tm.Reset(time.Hour); i%10 == 0 {
			tm.Stop()
		}
	}
	s.Until(func() bool { return s.Elapsed() > 0 })
	require.Equal(t, time.Hour, s.Elapsed(), "the end of the first sleep")
	require.True(t, fired)
}

func TestStopAndResetDoNotAllocate(t *testing.T) {
	tm := looptest.NewSim(t, reactor.Config{}).AfterFunc(ms, looptest.Nothing)
	require.Zero(t, testing.AllocsPerRun(100, func() {
		tm.Reset(time.Hour)
		tm.Stop()
		tm.Reset(ms)
	}))
}

func TestUseOffTheLoopPanicsInRaceBuildsUntilTermination(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on looptest.Executor, _ *looptest.Log[error]) {
		var tm *timer.Timer
		looptest.Run(t, on, func() { tm = on.AfterFunc(time.Hour, looptest.Nothing) })
		if race.Enabled {
			for name, misuse := range map[string]func(){
				"Timer.Stop":  func() { tm.Stop() },
				"Timer.Reset": func() { tm.Reset(0) },
				"AfterFunc":   func() { on.AfterFunc(0, looptest.Nothing) },
			} {
				func() {
					defer func() { require.Regexp(t, name+" called off its loop.*Loop.Execute", recover()) }()
					misuse()
				}()
			}
		}
		require.NoError(t, on.Close())
		require.False(t, tm.Reset(0))
		require.False(t, tm.Stop())
	})
}
