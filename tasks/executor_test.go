package tasks_test

import (
	"bytes"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

type (
	executor = looptest.Executor
	reports  = looptest.Log[error]
)

// L1
func TestInLoopIsTrueOnTheLoopAlone(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		other := looptest.Workers(t, reactor.ExecutorConfig{Workers: 1})
		require.False(t, on.InLoop())
		looptest.Run(t, other, func() { assert.False(t, on.InLoop()) })
		looptest.Run(t, on, func() {
			assert.True(t, on.InLoop())
			looptest.Elsewhere(func() { assert.False(t, on.InLoop()) })
		})
		looptest.Value(t, on.Schedule(0, func() { assert.True(t, on.InLoop()) }))
	})
}

// L1, T1, T2: the counts are plain variables, so -race also checks what a task can see.
func TestEachSubmittersTasksRunOnceAndInOrder(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		const submitters, each = 8, 1500
		var next [submitters]int
		total, disorder := 0, 0
		var wg sync.WaitGroup
		for s := range submitters {
			wg.Go(func() {
				for i := range each {
					task := func() {
						if next[s] != i {
							disorder++
						}
						next[s]++
						total++
					}
					switch i % 3 {
					case 0:
						assert.NoError(t, on.Execute(task))
					case 1:
						assert.NoError(t, on.ExecuteLazy(task))
					default:
						looptest.Submit(on, task)
					}
				}
			})
		}
		wg.Wait()
		looptest.Run(t, on, looptest.Nothing)
		require.Equal(t, submitters*each, total)
		require.Zero(t, disorder)
	})
}

// L5: each task arrives just as the loop is falling asleep after the last.
func TestNoTaskIsLeftWaitingOnASleepingLoop(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		var ran atomic.Int64
		task := func() { ran.Add(1) }
		for i := range int64(500) {
			require.NoError(t, on.Execute(task))
			testkit.Eventually(t, "the task has run", func() bool { return ran.Load() > i })
		}
	})
}

// T1, S2
func TestNilTasksAreRefused(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	_, tailErr := s.ExecuteTail(nil)
	_, hookErr := s.OnShutdown(nil)
	for i, err := range []error{
		s.Execute(nil), s.ExecuteLazy(nil), s.ExecuteContext(t.Context(), nil), tailErr, hookErr,
		looptest.Err(tasks.Submit[int](s, nil)),
		looptest.Err(tasks.Schedule[int](s, 0, nil)),
		looptest.Err(s.Schedule(0, nil)),
		looptest.Err(s.ScheduleAtFixedRate(0, 1, nil)),
		looptest.Err(s.ScheduleWithFixedDelay(0, 1, nil)),
	} {
		require.ErrorIs(t, err, tasks.ErrNilTask, "case %d", i)
	}
	require.Zero(t, s.Pending())

	tasks.Succeeded(s, 1).OnComplete(nil)()
	tasks.Succeeded(s, 1).OnProgress(nil)()
	s.AfterFunc(0, nil)
	s.Turn()
	looptest.Reported(t, &s.Reports, tasks.ErrNilTask, tasks.ErrNilTask, tasks.ErrNilTask)
}

func TestNilListenerFromElsewhereIsReportedOnTheLoop(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	looptest.Elsewhere(func() {
		tasks.Succeeded(s, 1).OnComplete(nil)
		tasks.Succeeded(s, 1).OnProgress(nil)
	})
	looptest.Reported(t, &s.Reports)
	s.Turn()
	looptest.Reported(t, &s.Reports, tasks.ErrNilTask, tasks.ErrNilTask)
}

func TestErrorsCanBeToldApart(t *testing.T) {
	all := []error{
		tasks.ErrNilTask, tasks.ErrQueueFull, tasks.ErrShutdown, tasks.ErrCancelled, tasks.ErrPanic,
		tasks.ErrLoopDied, tasks.ErrBadPeriod, tasks.ErrDeadlock, tasks.ErrPending, tasks.ErrNilError,
		tasks.ErrBadProgress, tasks.ErrFinished, tasks.ErrOffLoop, reactor.ErrConfig,
	}
	for i, a := range all {
		for _, b := range all[:i] {
			require.NotErrorIs(t, a, b)
			require.NotEqual(t, a.Error(), b.Error())
		}
	}
}

// T3
func TestExecuteOnTheLoopJoinsTheBackOfTheQueue(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var order looptest.Log[string]
	require.NoError(t, s.Execute(func() {
		require.NoError(t, s.Execute(order.Adder("inner")))
		order.Add("outer")
	}))
	require.NoError(t, s.Execute(order.Adder("queued")))
	s.Turn()
	require.Equal(t, []string{"outer", "queued", "inner"}, order.Take())
}

func TestExecuteDoesNotAllocate(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		require.Zero(t, testing.AllocsPerRun(1000, func() { _ = on.Execute(looptest.Nothing) }))
	})
}

// T4
func TestLazyTaskWaitsForSomethingElseToWakeTheLoop(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var ran looptest.Log[time.Duration]
	s.Kernel.OnBlock(func(time.Duration) {
		require.NoError(t, s.ExecuteLazy(func() { ran.Add(s.Elapsed()) }))
	})
	s.AfterFunc(time.Minute, looptest.Nothing)
	s.Turn()
	require.Equal(t, []time.Duration{time.Minute}, ran.Take())
	require.Zero(t, s.Kernel.Wakes())
}

// T4
func TestLazyTaskRunsAtShutdownAtTheLatest(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		ran := false
		require.NoError(t, on.ExecuteLazy(func() { ran = true }))
		require.NoError(t, on.Close())
		require.True(t, ran)
	})
}

// T5
func TestSubmitCarriesTheResultAndCanBeCancelledUntilItStarts(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	value := tasks.Submit(s, func() (int, error) { return 7, nil })
	failure := tasks.Submit(s, func() (int, error) { return 0, io.EOF })
	cancelled := looptest.Submit(s, func() { t.Error("a cancelled task ran") })
	var started *tasks.Future[bool]
	started = tasks.Submit(s, func() (bool, error) { return started.Cancel(), nil })
	require.True(t, cancelled.Cancel())
	s.Turn()
	require.Equal(t, 7, looptest.Value(t, value))
	require.ErrorIs(t, looptest.Err(failure), io.EOF)
	require.ErrorIs(t, looptest.Err(cancelled), tasks.ErrCancelled)
	require.False(t, looptest.Value(t, started))
}

// T6
func TestPanickingTaskIsReportedAndFailsItsFuture(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, reports *reports) {
		require.NoError(t, on.Execute(func() { panic(io.EOF) }))
		err := looptest.Outcome(t, looptest.Submit(on, func() { panic("boom") }))
		var p *tasks.PanicError
		require.ErrorAs(t, err, &p)
		require.Equal(t, "boom", p.Value)
		require.Contains(t, string(p.Stack), "TestPanickingTask")
		looptest.Reported(t, reports, io.EOF, tasks.ErrPanic)
	})
}

// T6
func TestPanicInTheReportHandlerIsLogged(t *testing.T) {
	var logged bytes.Buffer
	s := looptest.NewSim(t, reactor.Config{
		OnError: func(error) { panic("in the handler") },
		Logger:  slog.New(slog.NewTextHandler(&logged, nil)),
	})
	failed := looptest.Submit(s, func() { panic("in the task") })
	ran := s.Queue(1, 0)
	require.True(t, s.Turn())
	require.Equal(t, 1, *ran)
	require.ErrorIs(t, looptest.Err(failed), tasks.ErrPanic)
	require.Contains(t, logged.String(), "in the task")
	require.Contains(t, logged.String(), "in the handler")
}

// T6
func TestReportsAreLoggedWithTheirStackByDefault(t *testing.T) {
	var logged bytes.Buffer
	s := looptest.NewSim(t, reactor.Config{Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	require.NoError(t, s.Execute(func() { panic("boom") }))
	s.Turn()
	require.Regexp(t, `level=ERROR.*boom.*TestReportsAreLogged`, logged.String())
}
