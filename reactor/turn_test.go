package reactor_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/selector/sim"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

// pollEndpoint is the least that can do I/O on a simulated loop: its socket is
// always writable, so each Poll gives one event in the next turn.
type pollEndpoint struct {
	registry.Entry
	onEvent, onFlush, onShutdown func()
	aborted                      error
}

func addPollEndpoint(t *testing.T, s *looptest.Sim, onEvent func()) *pollEndpoint {
	e := &pollEndpoint{onEvent: onEvent, onFlush: looptest.Nothing, onShutdown: looptest.Nothing}
	fd, _ := s.Kernel.Pair()
	table := reactor.TableOf(s.Loop)
	require.NoError(t, table.Add(e, fd, selector.TCP))
	table.Flush()
	return e
}

func (e *pollEndpoint) fire()                         { e.Poll(selector.Writable) }
func (e *pollEndpoint) Complete(*selector.Completion) { e.onEvent() }
func (e *pollEndpoint) Flush()                        { e.onFlush() }
func (e *pollEndpoint) Shutdown()                     { e.onShutdown() }
func (e *pollEndpoint) Released(bool)                 {}

func (e *pollEndpoint) Abort(cause error) {
	e.aborted = cause
	e.Close()
}

// spendOnIO makes the next turn's handlers take d.
func spendOnIO(t *testing.T, s *looptest.Sim, d time.Duration) {
	addPollEndpoint(t, s, func() { s.Kernel.Advance(d) }).fire()
}

func addTailTask(t *testing.T, l *reactor.Loop, fn func()) (remove func() bool) {
	remove, err := l.ExecuteTail(fn)
	require.NoError(t, err)
	return remove
}

// L2, S3, T7
func TestTurnTakesItsPhasesInOrder(t *testing.T) {
	var order looptest.Log[string]
	s := looptest.NewSim(t, reactor.Config{SelectStrategy: func(func() reactor.Selection, bool) reactor.Selection {
		order.Add("strategy")
		return reactor.SelectWait
	}})
	s.Kernel.OnSelect(func(time.Duration) { order.Add("poll") })
	var e *pollEndpoint
	e = addPollEndpoint(t, s, func() {
		order.Add("I/O")
		s.Kernel.Advance(time.Millisecond) // Which makes the timer due in this very turn.
		e.Touch()
	})
	e.onFlush, e.onShutdown = order.Adder("flush"), order.Adder("shutdown")
	e.fire()
	addTailTask(t, s.Loop, func() {
		order.Add("tail")
		e.Touch()
		s.Shutdown(0, time.Hour)
	})
	s.AfterFunc(time.Millisecond, order.Adder("timer"))
	require.NoError(t, s.Execute(order.Adder("task")))
	s.Turn()
	require.Equal(t, []string{"strategy", "poll", "I/O", "flush", "task", "timer", "tail", "flush", "shutdown"}, order.Take())
}

func TestLoopDoesNotWaitWhileAFlushIsOwed(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	e := addPollEndpoint(t, s, looptest.Nothing)
	e.onFlush = e.Touch
	e.Touch()
	s.Turns(2)
	require.Equal(t, []time.Duration{0, 0}, s.Kernel.Timeouts())
}

// L3
func TestEachAnswerOfTheStrategy(t *testing.T) {
	type poller = func() reactor.Selection
	answer := func(a reactor.Selection) func(poller) reactor.Selection {
		return func(poller) reactor.Selection { return a }
	}
	for name, c := range map[string]struct {
		answer       func(poller) reactor.Selection
		timeouts     []time.Duration // Of a turn with I/O and a task, then of an idle one.
		events, task int
	}{
		"count":         {func(now poller) reactor.Selection { return now() }, []time.Duration{0, 0}, 1, 1},
		"count unasked": {answer(0), []time.Duration{0, 0}, 1, 1},
		"busy-wait":     {answer(reactor.SelectBusyWait), []time.Duration{0, 0}, 1, 1},
		"wait":          {answer(reactor.SelectWait), []time.Duration{0, selector.Forever}, 1, 1},
		"continue":      {answer(reactor.SelectContinue), nil, 0, 0},
		"poll and continue": {
			func(now poller) reactor.Selection { now(); return reactor.SelectContinue }, []time.Duration{0, 0}, 1, 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var told []bool
			s := looptest.NewSim(t, reactor.Config{SelectStrategy: func(now poller, pending bool) reactor.Selection {
				told = append(told, pending)
				return c.answer(now)
			}})
			events := 0
			addPollEndpoint(t, s, func() { events++ }).fire()
			ran := s.Queue(1, 0)
			s.Turns(2)
			require.Equal(t, c.timeouts, s.Kernel.Timeouts())
			require.Equal(t, [2]int{c.events, c.task}, [2]int{events, *ran})
			require.Equal(t, []bool{true, c.task == 0}, told)

			s.Shutdown(0, time.Hour)
			s.Turn()
			require.Equal(t, 1, *ran, "no strategy keeps a loop from winding down")
		})
	}
}

// L3
func TestPanickingStrategyIsReportedAndTheTurnGoesOn(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{SelectStrategy: func(func() reactor.Selection, bool) reactor.Selection {
		panic("boom")
	}})
	ran := s.Queue(1, 0)
	s.Turn()
	require.Equal(t, 1, *ran)
	looptest.Reported(t, &s.Reports, tasks.ErrPanic)
}

// L4, L7
func TestDefaultStrategyWaitsOnlyWithNothingToDo(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	for _, prepare := range []func(){
		func() { s.Queue(1, 0) },
		func() { addTailTask(t, s.Loop, looptest.Nothing) },
		func() { s.AfterFunc(250*time.Microsecond, looptest.Nothing) },
		func() { s.AfterFunc(time.Millisecond, looptest.Nothing); s.Kernel.Advance(time.Second) },
		looptest.Nothing,
	} {
		prepare()
		s.Turn()
	}
	require.Equal(t, []time.Duration{0, 0, 250 * time.Microsecond, 0, selector.Forever}, s.Kernel.Timeouts())
}

// L5, L6, T1. Package executor tests the moment between these two.
func TestTaskThatLandsAsTheLoopFallsAsleepRunsAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(s *looptest.Sim, submit func())
		wakes   int
	}{
		"before the publish": {func(s *looptest.Sim, submit func()) {
			// The second reading follows the yield, when the loop has already found no task.
			s.OnClock = func() { s.OnClock = submit }
		}, 0},
		"just before the block": {func(s *looptest.Sim, submit func()) {
			s.Kernel.OnBlock(func(time.Duration) { submit() })
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := looptest.NewSim(t, reactor.Config{})
			s.AfterFunc(time.Hour, looptest.Nothing)
			s.Queue(1, 0)
			s.Turn()
			var ran looptest.Log[time.Duration]
			c.arrange(s, func() {
				looptest.Elsewhere(func() { assert.NoError(t, s.Execute(func() { ran.Add(s.Elapsed()) })) })
			})
			s.Turn()
			require.Equal(t, []time.Duration{0}, ran.Take())
			require.Equal(t, c.wakes, s.Kernel.Wakes())
		})
	}
}

// L6
func TestWakeupsAreCoalesced(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	crowd := func() {
		var wg sync.WaitGroup
		for range 16 {
			wg.Go(func() { assert.NoError(t, s.Execute(looptest.Nothing)) })
		}
		wg.Wait()
	}
	s.AfterFunc(time.Second, func() { // The loop slept, and woke by itself.
		crowd()
		s.Queue(1, 0)
	})
	s.Turn()
	require.Zero(t, s.Kernel.Wakes())

	s.Kernel.OnBlock(func(time.Duration) { crowd() })
	s.Turns(3)
	require.Equal(t, 3, s.Kernel.Wakes())
	require.EqualValues(t, 3, s.Stats().Wakeups)
}

// L8
func TestIORatioChangesByTheNextTurn(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	for _, bad := range []int{-1, 0, 101} {
		require.ErrorIs(t, s.SetIORatio(bad), reactor.ErrConfig)
		require.ErrorIs(t, s.Group().SetIORatio(bad), reactor.ErrConfig)
	}
	require.Equal(t, 50, s.IORatio())
	ran := s.Queue(500, 0)
	s.Turn()
	require.Equal(t, 64, *ran)
	looptest.Elsewhere(func() { assert.NoError(t, s.Group().SetIORatio(100)) })
	s.Turn()
	require.Equal(t, 500, *ran)
}

// L9 to L12
func TestTaskBudgetFollowsIOTime(t *testing.T) {
	const us = time.Microsecond
	for _, c := range []struct {
		ratio int
		io    time.Duration
		want  int // Of 1,000 tasks that take 10 µs each.
	}{
		{50, 1000 * us, 128},
		{20, 1000 * us, 448},
		{80, 1000 * us, 64},
		{1, 1000 * us, 1000},
		{50, 640 * us, 64},
		{50, 641 * us, 128},
		{80, 2564 * us, 128},
		{50, 0, 64},
		{1, 0, 64},
		{100, 0, 1000},
		{100, 1000 * us, 1000},
	} {
		t.Run(fmt.Sprint(c.ratio, "% of ", c.io), func(t *testing.T) {
			s := looptest.NewSim(t, reactor.Config{IORatio: c.ratio})
			if c.io > 0 {
				spendOnIO(t, s, c.io)
			}
			var order looptest.Log[int]
			for i := range 1000 {
				require.NoError(t, s.Execute(func() {
					s.Kernel.Advance(10 * us)
					order.Add(i)
				}))
			}
			s.Turn()
			require.Equal(t, c.want, order.Len())
			s.Turns(15)
			require.Equal(t, looptest.Count(1000), order.Take())
		})
	}
}

// L9, L11
func TestWhatCountsAsIOTime(t *testing.T) {
	const long = time.Millisecond
	for name, c := range map[string]struct {
		arrange func(s *looptest.Sim, e *pollEndpoint, queue func())
		want    int
	}{
		"a poll that cannot block": {func(s *looptest.Sim, e *pollEndpoint, queue func()) {
			s.Kernel.SetCosts(sim.Costs{Select: long})
			e.fire()
			queue()
		}, 128},
		"the flush after dispatch": {func(s *looptest.Sim, e *pollEndpoint, queue func()) {
			e.onEvent, e.onFlush = e.Touch, func() { s.Kernel.Advance(long) }
			e.fire()
			queue()
		}, 128},
		"not the events that tasks caused": {func(s *looptest.Sim, e *pollEndpoint, queue func()) {
			e.onEvent, e.onFlush = func() { s.Kernel.Advance(long) }, e.fire
			require.NoError(t, s.Execute(e.Touch))
			s.Turn()
			queue()
		}, 64},
		"the other events beside them": {func(s *looptest.Sim, e *pollEndpoint, queue func()) {
			e.onEvent, e.onFlush = func() { s.Kernel.Advance(long) }, e.fire
			require.NoError(t, s.Execute(e.Touch))
			s.Turn()
			spendOnIO(t, s, long)
			queue()
		}, 128},
		"not the flush after tasks": {func(s *looptest.Sim, e *pollEndpoint, queue func()) {
			e.onFlush = func() { s.Kernel.Advance(long) }
			require.NoError(t, s.Execute(e.Touch))
			s.Turn()
			e.fire()
			queue()
		}, 64},
		"not a poll that finds nothing": {func(s *looptest.Sim, _ *pollEndpoint, queue func()) {
			s.Kernel.SetCosts(sim.Costs{Select: long})
			queue()
		}, 64},
		"not a wait": {func(s *looptest.Sim, e *pollEndpoint, queue func()) {
			s.Kernel.OnBlock(func(time.Duration) { s.Kernel.Advance(long); e.fire() })
			e.onEvent = queue
		}, 64},
		"not an earlier turn": {func(s *looptest.Sim, e *pollEndpoint, queue func()) {
			spendOnIO(t, s, long)
			s.Turn()
			e.fire()
			queue()
		}, 64},
	} {
		s := looptest.NewSim(t, reactor.Config{})
		var ran *int
		c.arrange(s, addPollEndpoint(t, s, looptest.Nothing), func() { ran = s.Queue(1000, 10*time.Microsecond) })
		s.Turn()
		require.Equal(t, c.want, *ran, name)
	}
}

// L10 to L12, T8, S3
func TestEndlessTasksStarveNeitherIONorTimers(t *testing.T) {
	for ratio, perTurn := range map[int]int{1: 128, 50: 64, 100: 1} {
		s := looptest.NewSim(t, reactor.Config{IORatio: ratio})
		var runs, tails, events, fired int
		var task, tail func()
		task = func() {
			s.Kernel.Advance(time.Microsecond)
			if runs++; runs < 1e4 { // So that a broken budget fails the test, and does not hang it.
				_ = s.Execute(task)
			}
		}
		tail = func() {
			if tails++; tails < 1e4 {
				_, _ = s.ExecuteTail(tail)
			}
		}
		var e *pollEndpoint
		e = addPollEndpoint(t, s, func() {
			s.Kernel.Advance(time.Microsecond)
			events++
			e.fire()
		})
		e.fire()
		require.NoError(t, s.Execute(task))
		addTailTask(t, s.Loop, tail)
		s.Turns(10)
		require.Equal(t, [3]int{10 * perTurn, 10, 10}, [3]int{runs, tails, events}, "ratio %d", ratio)
		s.AfterFunc(0, func() { fired++ })
		s.Turn()
		require.Equal(t, 1, fired)
	}
}

// T7
func TestTailTasksFollowTheTurnAndCanBeRemoved(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var seen looptest.Log[int]
	ran := s.Queue(100, 0)
	first := addTailTask(t, s.Loop, func() { seen.Add(*ran) })
	removed := addTailTask(t, s.Loop, func() { t.Error("a removed task ran") })
	addTailTask(t, s.Loop, seen.Adder(-1))
	require.True(t, removed())
	require.False(t, removed())
	s.Turns(2)
	require.Equal(t, []int{64, -1}, seen.Take())
	require.False(t, first())

	s.Kernel.OnBlock(func(time.Duration) { addTailTask(t, s.Loop, seen.Adder(-2)) })
	s.Turn()
	require.Equal(t, []int{-2}, seen.Take())
	require.Equal(t, 1, s.Kernel.Wakes())
}

// T8
func TestTailTasksShareTheTurnsBudget(t *testing.T) {
	for _, c := range []struct{ ratio, ordinary, want int }{{50, 0, 128}, {50, 50, 64}, {100, 50, 300}} {
		s := looptest.NewSim(t, reactor.Config{IORatio: c.ratio})
		spendOnIO(t, s, time.Millisecond)
		s.Queue(c.ordinary, 10*time.Microsecond)
		ran := 0
		for range 300 {
			addTailTask(t, s.Loop, func() {
				s.Kernel.Advance(10 * time.Microsecond)
				ran++
			})
		}
		s.Turn()
		require.Equal(t, c.want, ran)
	}
}

// L16
func TestEventOfARemovedRegistrationGoesNowhere(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	events := 0
	var pair [2]*pollEndpoint
	for i := range pair {
		pair[i] = addPollEndpoint(t, s, func() {
			events++
			pair[1-i].Close()
		})
		pair[i].fire()
	}
	numbers := []int{pair[0].FD(), pair[1].FD()}
	s.Turn()
	heir := addPollEndpoint(t, s, func() { t.Error("a stale event reached a newer registration") })
	require.Contains(t, numbers, heir.FD())
	s.Turns(2)
	require.Equal(t, 1, events)
}
