package reactor_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func addShutdownHook(t *testing.T, on looptest.Executor, hook func()) (remove func() bool) {
	remove, err := on.OnShutdown(hook)
	require.NoError(t, err)
	return remove
}

// G5
func TestStatesOnlyMoveForward(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var seen []string
	look := func() {
		state := s.State()
		seen = append(seen, fmt.Sprint(state, ": ", s.ExecuteLazy(looptest.Nothing)))
	}
	s.Turn()
	look()
	look()
	s.Shutdown(0, 0)
	look()
	require.NoError(t, s.Execute(look))
	s.Terminate()
	s.Shutdown(0, 0)
	look()
	refused := tasks.ErrShutdown.Error()
	require.Equal(t, []string{
		"not started: <nil>", "started: <nil>", "shutting down: <nil>", "shut down: " + refused, "terminated: " + refused,
	}, seen)
}

// G6
func TestOnlyTheFirstValidShutdownCounts(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	for _, bad := range [][2]time.Duration{{-1, 0}, {0, -1}, {2, 1}} {
		require.ErrorIs(t, looptest.Err(s.Shutdown(bad[0], bad[1])), reactor.ErrConfig)
	}
	require.Equal(t, reactor.NotStarted, s.State())

	f := s.Shutdown(reactor.DefaultQuietPeriod, reactor.DefaultShutdownTimeout)
	require.Same(t, f, s.Shutdown(0, 0))
	require.False(t, f.Cancel())
	s.Until(f.IsDone)
	require.Equal(t, 2*time.Second, s.Elapsed())
}

// G7
func TestQuietPeriodCountsFromTheLastTaskListenerOrHook(t *testing.T) {
	for _, submit := range []func(*looptest.Sim){
		func(s *looptest.Sim) { s.Queue(1, time.Second) },
		func(s *looptest.Sim) {
			done := tasks.Succeeded(s.Loop, 0)
			looptest.Elsewhere(func() { done.OnComplete(func(int, error) { s.Kernel.Advance(time.Second) }) })
		},
		func(s *looptest.Sim) { addShutdownHook(t, s, func() { s.Kernel.Advance(time.Second) }) },
	} {
		s := looptest.NewSim(t, reactor.Config{})
		f := s.Shutdown(5*time.Second, time.Hour)
		s.AfterFunc(3*time.Second, func() { submit(s) })
		s.AfterFunc(8*time.Second, looptest.Nothing) // A mere timer does not count.
		s.Until(f.IsDone)
		require.Equal(t, 9*time.Second, s.Elapsed())
		require.Less(t, s.Stats().Turns, uint64(8), "it sleeps in between")
	}
}

// G7
func TestShuttingDownCancelsTimersAndRunsTasksBeforeHooks(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	never := func() { t.Error("a scheduled task ran") }
	timers := []*tasks.Future[struct{}]{s.Schedule(0, never), s.Schedule(time.Hour, never)}
	ran, seen := s.Queue(200, 0), 0
	addShutdownHook(t, s, func() {
		seen = *ran
		require.Equal(t, reactor.ShuttingDown, s.State())
		for _, f := range append(timers, s.Schedule(0, never)) {
			require.ErrorIs(t, looptest.Err(f), tasks.ErrCancelled)
		}
	})
	s.Until(s.Shutdown(0, time.Hour).IsDone)
	require.Equal(t, 200, seen)
	require.Zero(t, s.Elapsed())
}

// G7, G8
func TestShutdownWaitsForConnectionsUntilTheTimeout(t *testing.T) {
	for closesAfter, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, 2 * time.Hour: time.Hour} {
		s := looptest.NewSim(t, reactor.Config{})
		e := addPollEndpoint(t, s, looptest.Nothing)
		e.onShutdown = func() { s.AfterFunc(closesAfter, e.Close) }
		f := s.Shutdown(time.Second, time.Hour)
		s.Until(f.IsDone)
		require.NoError(t, looptest.Err(f))
		require.Equal(t, want, s.Elapsed())
		require.Equal(t, want == time.Hour, errors.Is(e.aborted, os.ErrDeadlineExceeded))
	}
}

// G8, G10
func TestTimeoutEndsWorkThatResubmitsItself(t *testing.T) {
	for name, submit := range map[string]func(*looptest.Sim, func()) error{
		"task": func(s *looptest.Sim, fn func()) error { return s.Execute(fn) },
		"tail": func(s *looptest.Sim, fn func()) error { _, err := s.ExecuteTail(fn); return err },
		"hook": func(s *looptest.Sim, fn func()) error { _, err := s.OnShutdown(fn); return err },
	} {
		for ratio, lastRun := range map[int]time.Duration{100: 1001, 50: 1025} {
			s := looptest.NewSim(t, reactor.Config{IORatio: ratio})
			var refusals looptest.Log[error]
			var again func()
			again = func() {
				s.Kernel.Advance(time.Millisecond)
				if err := submit(s, again); err != nil {
					refusals.Add(err)
					refusals.Add(looptest.Err(s.Schedule(0, looptest.Nothing)))
				}
			}
			require.NoError(t, submit(s, again))
			s.Until(s.Shutdown(time.Second, time.Second).IsDone)
			looptest.Reported(t, &refusals, tasks.ErrShutdown, tasks.ErrShutdown)
			require.Greater(t, s.Elapsed(), time.Second, name)
			require.LessOrEqual(t, s.Elapsed(), lastRun*time.Millisecond, name)
		}
	}
}

// G8, G10
func TestTimeoutIsNoticedInMidBatchAndTheRestStillRuns(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{IORatio: 100})
	states := map[reactor.State]int{}
	for range 1000 {
		require.NoError(t, s.Execute(func() {
			s.Kernel.Advance(time.Millisecond)
			states[s.State()]++
		}))
	}
	s.Shutdown(0, 100*time.Millisecond)
	require.False(t, s.Turn())
	require.Equal(t, map[reactor.State]int{reactor.ShuttingDown: 128, reactor.ShutDown: 872}, states)
}

// G9
func TestHooksCanAddAndRemoveHooks(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var order looptest.Log[string]
	var removeSecond func() bool
	removeFirst := addShutdownHook(t, s, func() {
		order.Add("first")
		require.True(t, removeSecond())
		addShutdownHook(t, s, order.Adder("added"))
	})
	removeSecond = addShutdownHook(t, s, order.Adder("second"))
	addShutdownHook(t, s, order.Adder("third"))
	s.Turn()
	require.Empty(t, order.Take())

	f := s.Shutdown(time.Second, time.Hour)
	s.Turn()
	require.False(t, removeFirst())
	s.Kernel.OnBlock(func(time.Duration) {
		s.Kernel.OnBlock(nil)
		addShutdownHook(t, s, func() { order.Add(fmt.Sprint("late, at ", s.Elapsed())) })
	})
	s.Until(f.IsDone)
	require.Equal(t, []string{"first", "third", "added", "late, at 0s"}, order.Take())
}

// G10
func TestFinalDrainFinishesAllThatWasAccepted(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var order looptest.Log[string]
	var handedOver *tasks.Future[struct{}]
	periodic := s.ScheduleAtFixedRate(time.Hour, time.Hour, func() error { return nil })
	addShutdownHook(t, s, order.Adder("hook"))
	addTailTask(t, s.Loop, order.Adder("tail"))
	require.NoError(t, s.ExecuteLazy(order.Adder("task")))
	looptest.Elsewhere(func() { handedOver = s.Schedule(time.Hour, looptest.Nothing) })
	s.Terminate()
	require.Equal(t, []string{"task", "tail", "hook"}, order.Take())
	require.ErrorIs(t, looptest.Err(periodic), tasks.ErrCancelled)
	require.ErrorIs(t, looptest.Err(handedOver), tasks.ErrCancelled)
	require.Zero(t, s.Pending())
}

// G10, G11, T11
func TestNothingIsLostWhenSubmittersRaceShutdown(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		for round := range 20 {
			g := backends.Group(t, reactor.Config{Backend: b, Loops: 2, QueueLimit: 64, WhenFull: tasks.WaitForRoom()})
			var accepted, ran, timersRan atomic.Int64
			var timers looptest.Log[*tasks.Future[struct{}]]
			var wg sync.WaitGroup
			for range 6 {
				wg.Go(func() {
					for i := 0; g.Execute(func() { ran.Add(1) }) == nil; i++ {
						if accepted.Add(1) == int64(1+20*round) {
							g.Shutdown(0, 0)
						}
						timers.Add(g.Schedule(time.Duration(i%2)*time.Hour, func() { timersRan.Add(1) }))
					}
				})
			}
			looptest.Value(t, g.Terminated())
			wg.Wait()
			require.Equal(t, accepted.Load(), ran.Load())
			for _, f := range timers.Take() {
				if err := looptest.Err(f); err == nil {
					timersRan.Add(-1)
				} else if !errors.Is(err, tasks.ErrCancelled) {
					require.ErrorIs(t, err, tasks.ErrShutdown)
				}
			}
			require.Zero(t, timersRan.Load())
		}
	})
}

// G11
func TestGoexitInATaskFailsWhatIsLeft(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on looptest.Executor, reports *looptest.Log[error]) {
		never := func() { t.Error("it ran on a dead loop") }
		hooked, heard := false, make(chan error, 1)
		addShutdownHook(t, on, func() { hooked = true })
		left := []*tasks.Future[struct{}]{on.Schedule(time.Hour, never), on.Terminated()}
		release := looptest.Block(t, on)
		left = append(left, looptest.Submit(on, runtime.Goexit), looptest.Submit(on, never), on.Schedule(time.Hour, never))
		left[3].OnComplete(func(_ struct{}, err error) { heard <- err })
		require.NoError(t, on.Execute(never))
		require.True(t, looptest.Submit(on, never).Cancel())
		release()

		for _, f := range left {
			require.ErrorIs(t, looptest.Outcome(t, f), tasks.ErrLoopDied)
		}
		require.ErrorIs(t, testkit.Receive(t, heard), tasks.ErrLoopDied)
		require.True(t, hooked)
		require.Equal(t, reactor.Terminated, on.State())
		require.ErrorIs(t, on.Execute(never), tasks.ErrShutdown)
		got := reports.Take()
		require.Len(t, got, 2)
		require.ErrorIs(t, got[0], tasks.ErrLoopDied)
		require.ErrorContains(t, got[1], "4 accepted tasks will never run")
	})
}

// G11, G12
func TestGroupOutlivesOneLoopAndReportsItsDeath(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 2, OnError: func(error) {}})
		dead := g.Next()
		require.NoError(t, dead.Execute(runtime.Goexit))
		testkit.Receive(t, dead.Terminated().Done())
		require.Equal(t, reactor.Started, g.State())
		looptest.Run(t, g.Next(), looptest.Nothing)
		require.ErrorIs(t, g.Close(), tasks.ErrLoopDied)
	})
}

// G12
func TestGroupTerminatesAfterItsSlowestLoop(t *testing.T) {
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		before := testkit.Descriptors(t)
		g := backends.Group(t, reactor.Config{Backend: b, Loops: 2})
		slow, fast := g.Next(), g.Next()
		release := looptest.Block(t, slow)
		f := g.Shutdown(0, time.Hour)
		looptest.Value(t, fast.Terminated())
		require.Equal(t, reactor.ShuttingDown, g.State())
		require.False(t, f.Cancel() || f.IsDone())

		release()
		looptest.Value(t, f)
		require.True(t, slow.Terminated().IsDone())
		require.Equal(t, reactor.Terminated, g.State())
		require.Equal(t, before, testkit.Descriptors(t))
	})
}

// G5 to G7, G9, G12
func TestShutdownOfAGroupThatNeverStarted(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on looptest.Executor, reports *looptest.Log[error]) {
		var ran looptest.Log[bool]
		addShutdownHook(t, on, func() { panic("boom") })
		addShutdownHook(t, on, func() { ran.Add(on.InLoop()) })
		require.Equal(t, reactor.NotStarted, on.State())
		f := on.Shutdown(time.Millisecond, time.Hour)
		require.Same(t, f, on.Shutdown(time.Hour, time.Hour))
		looptest.Value(t, f)
		require.Equal(t, []bool{true}, ran.Take())
		looptest.Reported(t, reports, tasks.ErrPanic)
	})
}
