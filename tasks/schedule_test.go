package tasks_test

import (
	"errors"
	"io"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/race"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

const ms = time.Millisecond

// S1
func TestTimerRunsAtItsDeadlineAndNeverInline(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	f := tasks.Schedule(s, 10*ms, func() (time.Duration, error) { return s.Elapsed(), nil })
	require.Equal(t, 10*ms, f.Delay())

	s.Kernel.Advance(10*ms - 1)
	s.Queue(1, 0)
	s.Turn()
	require.False(t, f.IsDone())
	require.Equal(t, time.Nanosecond, f.Delay())
	s.Turn()
	require.Equal(t, 10*ms, looptest.Value(t, f))

	late := s.Schedule(0, looptest.Nothing)
	s.Kernel.Advance(ms)
	require.False(t, late.IsDone())
	require.Zero(t, late.Delay())
}

// S1, G4
func TestTimersAreNeverEarlyOnTheRealClock(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		var margins looptest.Log[time.Duration]
		for i := range 40 {
			start, delay := time.Now(), time.Duration(i)*130*time.Microsecond
			on.Schedule(delay, func() { margins.Add(time.Since(start) - delay) })
		}
		require.GreaterOrEqual(t, slices.Min(margins.Await(t, 40)), time.Duration(0))
	})
}

// S2
func TestNegativeDelayMeansZeroButBadPeriodsAreRefused(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var order looptest.Log[int]
	s.Schedule(0, order.Adder(0))
	s.Schedule(-time.Hour, order.Adder(1))
	s.Turn()
	require.Equal(t, []int{0, 1}, order.Take())

	run := func() error { return nil }
	for _, bad := range [][2]time.Duration{{-1, ms}, {0, 0}, {0, -ms}} {
		require.ErrorIs(t, looptest.Err(s.ScheduleAtFixedRate(bad[0], bad[1], run)), tasks.ErrBadPeriod)
		require.ErrorIs(t, looptest.Err(s.ScheduleWithFixedDelay(bad[0], bad[1], run)), tasks.ErrBadPeriod)
	}
}

// S3, S5
func TestDueTimersJoinTheBackOfTheQueueInOrder(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var order looptest.Log[string]
	s.Schedule(2*ms, order.Adder("2 ms, first"))
	looptest.Elsewhere(func() { s.Schedule(2*ms, order.Adder("2 ms, handed over")) })
	s.AfterFunc(2*ms, order.Adder("2 ms, last"))
	s.Schedule(ms, order.Adder("1 ms"))
	require.NoError(t, s.Execute(func() {
		order.Add("queued before")
		require.NoError(t, s.Execute(order.Adder("queued after")))
	}))
	s.Kernel.Advance(2 * ms)
	s.Turn()
	require.Equal(t, []string{
		"queued before", "1 ms", "2 ms, first", "2 ms, handed over", "2 ms, last", "queued after",
	}, order.Take())
}

// S3
func TestDueTimersShareTheBudgetOfTasks(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var fired looptest.Log[int]
	for i := range 100 {
		s.Schedule(0, fired.Adder(i))
	}
	s.Queue(40, 0)
	s.Turn()
	require.Equal(t, 24, fired.Len())
	s.Turns(2)
	require.Equal(t, looptest.Count(100), fired.Take())
}

// S3, S4
func TestTimersRunInOrderWhileTheQueueIsKeptFull(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{QueueLimit: 100})
	var refill func()
	refill = func() { _ = s.Execute(refill) }
	for range 100 {
		refill()
	}
	var fired looptest.Log[int]
	for i := range 300 {
		s.Schedule(ms, fired.Adder(i))
	}
	s.Kernel.Advance(ms)
	for range (100 + 300 + 63) / 64 {
		require.Equal(t, 100, s.Pending())
		s.Turn()
	}
	require.Equal(t, looptest.Count(300), fired.Take())
}

// L7, S5
func TestEarlierTimerFromElsewhereShortensTheWait(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	s.Schedule(time.Hour, looptest.Nothing)
	var f *tasks.Future[struct{}]
	s.Kernel.OnBlock(func(time.Duration) {
		s.Kernel.OnBlock(nil)
		looptest.Elsewhere(func() {
			s.Schedule(2*time.Hour, looptest.Nothing)
			assert.Zero(t, s.Kernel.Wakes(), "the loop will be awake before then")
			f = s.Schedule(200*time.Microsecond, looptest.Nothing)
		})
	})
	s.Turns(2)
	require.True(t, f.IsDone())
	require.Equal(t, []time.Duration{time.Hour, 200 * time.Microsecond}, s.Kernel.Timeouts())
	require.Equal(t, 200*time.Microsecond, s.Elapsed())
}

// S5, T9
func TestLateTimersDoNotFillASleepingLoopsQueue(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{QueueLimit: 8})
	s.Schedule(time.Minute, looptest.Nothing)
	s.Kernel.OnBlock(func(time.Duration) {
		looptest.Elsewhere(func() {
			for range 5 {
				s.Schedule(time.Hour, looptest.Nothing)
			}
		})
		require.Equal(t, 5, s.Pending())
	})
	s.Turn()
	require.Zero(t, s.Elapsed())
	require.Zero(t, s.Pending())
}

// S6
func TestSaturatedTimerNeitherFiresNorDisturbs(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	huge := s.Schedule(math.MaxInt64, func() { t.Error("it fired") })
	small := s.Schedule(ms, looptest.Nothing)
	s.Turns(2)
	require.True(t, small.IsDone())
	require.Equal(t, []time.Duration{ms, selector.Forever}, s.Kernel.Timeouts())
	require.True(t, huge.Cancel())
}

// S6
func TestKernelAcceptsAnAlmostEndlessWait(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, reports *reports) {
		f := on.Schedule(math.MaxInt64-1000*time.Hour, func() { t.Error("it fired") })
		for range 3 {
			looptest.Value(t, on.Schedule(ms, looptest.Nothing))
		}
		require.True(t, f.Cancel())
		looptest.Reported(t, reports)
	})
}

type repeater func(on tasks.Executor, initial, period time.Duration, fn func() error) *tasks.Future[struct{}]

var repeaters = []repeater{tasks.ScheduleAtFixedRate, tasks.ScheduleWithFixedDelay}

// S7
func TestMaximalPeriodRunsOnce(t *testing.T) {
	for _, repeat := range repeaters {
		s := looptest.NewSim(t, reactor.Config{})
		runs := 0
		f := repeat(s, ms, math.MaxInt64, func() error { runs++; return nil })
		s.Turns(5)
		require.Equal(t, 1, runs)
		require.False(t, f.IsDone())
	}
}

// S8
func TestFixedRateReplaysMissedRunsAndFixedDelayDoesNot(t *testing.T) {
	for i, want := range [][]time.Duration{
		{0, 450 * ms, 450 * ms, 450 * ms, 450 * ms, 500 * ms, 600 * ms},
		{0, 550 * ms, 650 * ms},
	} {
		s := looptest.NewSim(t, reactor.Config{IORatio: 100})
		var starts []time.Duration
		repeaters[i](s, 0, 100*ms, func() error {
			if starts = append(starts, s.Elapsed()); len(starts) == 1 {
				s.Kernel.Advance(450 * ms)
			}
			return nil
		})
		s.Turns(len(want)) // One run per turn.
		require.Equal(t, want, starts)
	}
}

// S9
func TestPeriodicTimerEndsOnErrorPanicOrCancel(t *testing.T) {
	for _, repeat := range repeaters {
		s := looptest.NewSim(t, reactor.Config{})
		var f *tasks.Future[struct{}]
		for want, end := range map[error]func() error{
			io.EOF:         func() error { return io.EOF },
			tasks.ErrPanic: func() error { panic("boom") },
			tasks.ErrCancelled: func() error {
				require.True(t, f.Cancel())
				return nil
			},
		} {
			runs := 0
			f = repeat(s, 0, ms, func() error {
				if runs++; runs == 3 {
					return end()
				}
				return nil
			})
			s.Turns(6)
			require.Equal(t, 3, runs)
			require.ErrorIs(t, looptest.Err(f), want)
			require.Zero(t, s.Stats().Timers)
		}
		looptest.Reported(t, &s.Reports, tasks.ErrPanic)
	}
}

// S9, S10
func TestCancelFromElsewhereStopsATimerThatIsAlreadyQueued(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	once := s.Schedule(0, func() { t.Error("it fired") })
	periodic := s.ScheduleAtFixedRate(0, ms, func() error { t.Error("it fired"); return nil })
	require.NoError(t, s.Execute(func() {
		looptest.Elsewhere(func() { assert.True(t, once.Cancel() && periodic.Cancel()) })
	}))
	s.Turns(3)
	require.Zero(t, s.Stats().Timers)
}

// S10, F1
func TestCancelAndFiringHaveOneWinner(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		const n = 2000
		var ran, cancelled [n]bool
		var futures [n]*tasks.Future[struct{}]
		for i := range n {
			futures[i] = on.Schedule(0, func() { ran[i] = true })
			if i%50 == 0 {
				runtime.Gosched()
			}
			if j := i - 20; j >= 0 {
				cancelled[j] = futures[j].Cancel()
			}
		}
		for i, f := range futures {
			require.Equal(t, cancelled[i], errors.Is(looptest.Outcome(t, f), tasks.ErrCancelled))
		}
		require.NoError(t, on.Close())
		for i := range n {
			require.NotEqual(t, ran[i], cancelled[i])
		}
	})
}

// S10
func TestCancellingFreesClosuresOnAnIdleLoop(t *testing.T) {
	looptest.Each(t, reactor.Config{WhenFull: tasks.WaitForRoom()}, func(t *testing.T, on executor, _ *reports) {
		futures := make([]*tasks.Future[struct{}], 100_000)
		if race.Enabled {
			futures = futures[:10_000]
		}
		freed := make(chan struct{})
		func() {
			captured := new([64]byte)
			runtime.AddCleanup(captured, func(ch chan struct{}) { close(ch) }, freed)
			for i := range futures {
				futures[i] = on.Schedule(time.Hour, func() { captured[0]++ })
			}
		}()
		for _, f := range futures {
			if !f.Cancel() || !f.IsDone() {
				t.Fatal("Cancel did not complete the Future")
			}
		}
		testkit.Eventually(t, "every closure is freed", func() bool {
			runtime.GC()
			select {
			case <-freed:
				return true
			default:
				return false
			}
		})
		runtime.KeepAlive(futures)
	})
}
