package reactor_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// S3
func TestTimersThatFallDueTogetherAreLinedUpOverManyTurns(t *testing.T) {
	const timers = 10_000
	s := looptest.NewSim(t, reactor.Config{})
	var fired looptest.Log[int]
	for i := range timers {
		s.AfterFunc(time.Second, fired.Adder(i))
	}
	s.Kernel.Advance(time.Second)
	s.Turns(20)
	before, waited := fired.Len(), 0
	require.NoError(t, s.Execute(func() { waited = fired.Len() - before }))
	s.Until(func() bool { return fired.Len() == timers })
	require.Equal(t, 1024-64, waited, "timers that were in line ahead of a new task")
	require.Equal(t, looptest.Count(timers), fired.Take())
	require.Equal(t, time.Second, s.Elapsed())
}

// S3: what a turn may line up grows with its budget, and with the tasks in line.
func TestManyDueTimersGetTheirShare(t *testing.T) {
	start := func() (*looptest.Sim, *int) {
		s, fired := looptest.NewSim(t, reactor.Config{}), new(int)
		for range 5000 {
			s.AfterFunc(0, func() { *fired++ })
		}
		return s, fired
	}
	s, fired := start()
	spendOnIO(t, s, time.Millisecond)
	s.Turn()
	require.Equal(t, 1024+1000, *fired)

	s, fired = start()
	s.Queue(6400, 0)
	s.Turns(10)
	seen := 0
	require.NoError(t, s.Execute(func() { seen = *fired }))
	s.Until(func() bool { return s.Pending() == 0 })
	require.Equal(t, 5000, seen)
}

// G7
func TestShutdownCancelsManyTimersOverManyTurnsAndThenRunsHooks(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	cancelled, seen := 0, 0
	for range 3000 {
		s.Schedule(time.Hour, looptest.Nothing).OnComplete(func(struct{}, error) { cancelled++ })
	}
	addShutdownHook(t, s, func() { seen = cancelled })
	f := s.Shutdown(0, time.Hour)
	s.Turn()
	require.Equal(t, 1024, cancelled)
	s.Until(f.IsDone)
	require.Equal(t, 3000, seen)
	require.Zero(t, s.Elapsed())
}

// broadcast queues a quick task for each of n endpoints, whose I/O takes far longer.
func broadcast(t *testing.T, s *looptest.Sim, n int) (ran *int) {
	ran = new(int)
	slow := func() { s.Kernel.Advance(10 * time.Microsecond) }
	for range n {
		e := addPollEndpoint(t, s, slow)
		e.onFlush = func() { slow(); e.fire() }
		require.NoError(t, s.Execute(func() {
			s.Kernel.Advance(time.Microsecond)
			e.Touch()
			*ran++
		}))
	}
	return ran
}

// L9
func TestBroadcastInSmallTasksDoesNotEnlargeItsOwnBudget(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	ran := broadcast(t, s, 1000)
	for turn := 1; turn <= 10; turn++ {
		s.Turn()
		require.Equal(t, 64*turn, *ran)
	}
}

// L10, L12
func TestTasksLeaveAtMost1024SocketsToFlush(t *testing.T) {
	for ratio, want := range map[int]int{50: 1024, 100: 1500} {
		s := looptest.NewSim(t, reactor.Config{IORatio: ratio})
		ran := broadcast(t, s, 1500)
		spendOnIO(t, s, 50*time.Millisecond)
		s.Turn()
		require.Equal(t, want, *ran)
	}
}

// F3
func TestRemovingListenersInAnyOrderLeavesTheOthers(t *testing.T) {
	const listeners = 100
	s := looptest.NewSim(t, reactor.Config{})
	p := tasks.NewPromise[int](s.Loop)
	var ran looptest.Log[int]
	removes := make([]func(), listeners)
	for i := range removes {
		removes[i] = p.Future().OnComplete(func(int, error) { ran.Add(i) })
	}
	for _, remove := range removes[1 : listeners-1] {
		remove()
		remove()
	}
	p.Succeed(0)
	removes[0]()
	require.Equal(t, []int{0, listeners - 1}, ran.Take())
}
