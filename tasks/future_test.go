package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

func listen[T, L any](f *tasks.Future[T], heard *looptest.Log[L], entry L) (remove func()) {
	return f.OnComplete(func(T, error) { heard.Add(entry) })
}

// F1
func TestFirstCompletionWins(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	for range 200 {
		p := tasks.NewPromise[int](s)
		require.False(t, p.Fail(nil))
		require.ErrorIs(t, looptest.Err(p.Future()), tasks.ErrPending)

		var winners looptest.Log[error]
		var wg sync.WaitGroup
		for outcome, attempt := range map[error]func() bool{
			nil:                func() bool { return p.Succeed(1) },
			io.EOF:             func() bool { return p.Fail(io.EOF) },
			tasks.ErrCancelled: p.Future().Cancel,
		} {
			wg.Go(func() {
				if attempt() {
					winners.Add(outcome)
				}
			})
		}
		wg.Wait()
		require.Equal(t, []error{looptest.Err(p.Future())}, winners.Take())
	}
}

// F2
func TestUncancellablePromiseCanStillComplete(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	p := tasks.NewPromise[int](s)
	require.True(t, p.SetUncancellable())
	require.False(t, p.Future().Cancel())
	require.True(t, p.Succeed(7))
	require.Equal(t, 7, looptest.Value(t, p.Future()))

	p = tasks.NewPromise[int](s)
	require.True(t, p.Future().Cancel())
	require.False(t, p.SetUncancellable())
	require.ErrorIs(t, looptest.Outcome(t, p.Future()), tasks.ErrCancelled)
}

// F3
func TestListenersRunOnceEachInOrder(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, reports *reports) {
		var heard looptest.Log[string]
		p := tasks.NewPromise[int](on)
		f := p.Future()
		f.OnComplete(func(v int, err error) {
			listen(f, &heard, "added by a listener")
			heard.Add(fmt.Sprint(v, err, on.InLoop()))
		})
		remove := listen(f, &heard, "removed")
		f.OnComplete(func(int, error) { panic("boom") })
		tooLate := listen(f, &heard, "after the panic")
		remove()
		remove()

		release := looptest.Block(t, on)
		p.Succeed(7)
		tooLate()
		listen(f, &heard, "added when done")
		release()
		require.Equal(t, []string{"7 <nil> true", "after the panic", "added when done", "added by a listener"}, heard.Await(t, 4))
		looptest.Reported(t, reports, tasks.ErrPanic)
	})
}

// F3, F4
func TestListenersRunInlineOnlyOnTheOwningLoop(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	var heard looptest.Log[int]
	p := tasks.NewPromise[int](s)
	listen(p.Future(), &heard, 0)
	p.Succeed(0)
	listen(p.Future(), &heard, 1)
	require.Equal(t, []int{0, 1}, heard.Take())

	looptest.Elsewhere(func() { listen(p.Future(), &heard, 2) })
	require.Empty(t, heard.Take())
	listen(p.Future(), &heard, 3) // It must not overtake the queued one.
	s.Turn()
	require.Equal(t, []int{2, 3}, heard.Take())
}

// F4
func TestCompletingWithoutListenersLetsTheLoopSleep(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	p := tasks.NewPromise[int](s)
	p.Future().OnComplete(func(int, error) {})()
	looptest.Elsewhere(func() { p.Succeed(1) })
	s.Turn()
	require.Equal(t, []time.Duration{selector.Forever}, s.Kernel.Timeouts())
}

// F4, T9
func TestLongChainOfPromisesNestsAtMostEightDeep(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{QueueLimit: 1})
	var refill func()
	refill = func() { _ = s.Execute(refill) }
	chain := make([]*tasks.Promise[int], 100_000)
	depth, deepest := 0, 0
	for i := range chain {
		chain[i] = tasks.NewPromise[int](s)
		if i > 0 {
			chain[i-1].Future().OnComplete(func(v int, _ error) {
				depth++
				deepest = max(deepest, depth)
				chain[i].Succeed(v + 1)
				depth--
			})
		}
	}
	refill()
	chain[0].Succeed(1)
	last := chain[len(chain)-1].Future()
	s.Until(last.IsDone)
	require.Equal(t, len(chain), looptest.Value(t, last))
	require.Equal(t, 8, deepest)
}

// F3
func TestListenerThatAddsItselfCannotHoldTheLoop(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	f, ran := tasks.Succeeded(s, 0), s.Queue(1, 0)
	var again func(int, error)
	again = func(int, error) {
		if *ran == 0 {
			f.OnComplete(again)
		}
	}
	f.OnComplete(again)
	s.Turn()
	require.Equal(t, 1, *ran)
}

// F3, F5
func TestListenersKeepTheirOrderAcrossTermination(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		var heard looptest.Log[int]
		f, added := tasks.Succeeded(on, 0), 0
		add := func(n int) {
			for range n {
				listen(f, &heard, added)
				added++
			}
		}
		add(100)
		terminated := on.Shutdown(0, time.Hour)
		for !terminated.IsDone() && added < 5000 {
			add(1)
		}
		looptest.Value(t, terminated)
		add(100)
		require.Equal(t, looptest.Count(added), heard.Await(t, added))

		inLoop := make(chan bool)
		f.OnComplete(func(int, error) { runtime.Goexit() })
		f.OnComplete(func(int, error) { inLoop <- on.InLoop() })
		require.False(t, testkit.Receive(t, inLoop))
	})
}

// F6
func TestWaitersAreReleasedWhileTheLoopIsBlocked(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		defer looptest.Block(t, on)()
		p := tasks.NewPromise[int](on)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := p.Future().Wait(ended)
		require.ErrorIs(t, err, context.Canceled)
		require.False(t, p.Future().IsDone())

		var got looptest.Log[int]
		for range 3 {
			go func() {
				v, _ := p.Future().Wait(t.Context())
				got.Add(v)
			}()
		}
		p.Succeed(7)
		require.Equal(t, []int{7, 7, 7}, got.Await(t, 3))
		v, err := p.Future().Wait(ended)
		require.NoError(t, err)
		require.Equal(t, 7, v)
	})
}

// F7
func TestWaitingOnTheOwningLoopIsRefused(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		looptest.Run(t, on, func() {
			p := tasks.NewPromise[int](on)
			_, err := p.Future().Wait(t.Context())
			assert.ErrorIs(t, err, tasks.ErrDeadlock)
			_, err = on.Terminated().Wait(t.Context())
			assert.ErrorIs(t, err, tasks.ErrDeadlock)

			p.Fail(io.EOF)
			_, err = p.Future().Wait(t.Context())
			assert.ErrorIs(t, err, io.EOF)
		})
	})
}

// F8
func TestReadyMadeFutures(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	for want, f := range map[error]*tasks.Future[int]{
		nil:               tasks.Succeeded(s, 7),
		io.EOF:            tasks.Failed[int](s, io.EOF),
		tasks.ErrNilError: tasks.Failed[int](s, nil),
	} {
		require.False(t, f.Cancel())
		require.Zero(t, f.Delay())
		var heard looptest.Log[error]
		f.OnComplete(func(_ int, err error) { heard.Add(err) })
		require.Equal(t, []error{want}, heard.Take())
		require.Equal(t, want, looptest.Outcome(t, f))
	}
}

// F9
func TestProgressArrivesInOrderAheadOfCompletion(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		const n = 500
		var heard looptest.Log[int]
		p := tasks.NewPromise[int](on)
		listen(p.Future(), &heard, n)
		p.Future().OnProgress(func(int64, int64) { t.Error("a removed listener ran") })()
		p.Future().OnProgress(func(progress, total int64) {
			assert.True(t, total == -1 && on.InLoop())
			heard.Add(int(progress))
		})
		require.ErrorIs(t, p.Progress(-1, 5), tasks.ErrBadProgress)
		require.ErrorIs(t, p.Progress(6, 5), tasks.ErrBadProgress)
		for i := range int64(n) {
			require.NoError(t, p.Progress(i, -42))
		}
		p.Succeed(0)
		require.ErrorIs(t, p.Progress(5, 5), tasks.ErrFinished)
		require.Equal(t, looptest.Count(n+1), heard.Await(t, n+1))
	})
}

// F9, T9
func TestProgressForAStuckLoopIsBounded(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	p, sent, heard := tasks.NewPromise[int](s), 0, 0
	p.Future().OnProgress(func(int64, int64) { heard++ })
	looptest.Elsewhere(func() {
		for sent < 1<<17 && p.Progress(0, 0) == nil {
			sent++
		}
		assert.ErrorIs(t, p.Progress(0, 0), tasks.ErrQueueFull)
	})
	s.Turns(65536 / 1024)
	require.Equal(t, [2]int{65536, 65536}, [2]int{sent, heard})
}

// F10
func TestCombinerWaitsForAllAndKeepsTheFirstFailure(t *testing.T) {
	looptest.Each(t, reactor.Config{}, func(t *testing.T, on executor, _ *reports) {
		other := looptest.Workers(t, reactor.ExecutorConfig{Workers: 1})
		for _, want := range []error{nil, io.EOF, tasks.ErrCancelled} {
			first, last := tasks.NewPromise[int](on), tasks.NewPromise[string](other)
			all := tasks.NewPromise[struct{}](on)
			looptest.Run(t, on, func() {
				c := tasks.NewCombiner(on)
				assert.NoError(t, c.Add(first.Future(), last.Future(), tasks.Succeeded(other, true)))
				assert.NoError(t, c.Finish(all))
				_ = errors.Is(want, tasks.ErrCancelled) && first.Future().Cancel() || first.Fail(want) || first.Succeed(1)
			})
			require.False(t, all.Future().IsDone())
			if want == nil {
				last.Succeed("")
			} else {
				last.Fail(io.ErrClosedPipe)
			}
			require.Equal(t, want, looptest.Outcome(t, all.Future()))
		}
	})
}

// F10
func TestCombinerMisuse(t *testing.T) {
	s := looptest.NewSim(t, reactor.Config{})
	c, all := tasks.NewCombiner(s), tasks.NewPromise[struct{}](s)
	looptest.Elsewhere(func() {
		assert.ErrorIs(t, c.Add(all.Future()), tasks.ErrOffLoop)
		assert.ErrorIs(t, c.Finish(all), tasks.ErrOffLoop)
	})
	require.ErrorIs(t, c.Add(all.Future(), (*tasks.Future[int])(nil)), tasks.ErrNilTask)
	require.ErrorIs(t, c.Finish(nil), tasks.ErrNilTask)

	require.NoError(t, c.Finish(all))
	require.NoError(t, looptest.Err(all.Future()), "there was nothing to wait for")
	require.ErrorIs(t, c.Add(all.Future()), tasks.ErrFinished)
	require.ErrorIs(t, c.Finish(all), tasks.ErrFinished)
}

// F7: one goroutine may step several loops.
func TestWaitingForAnyGroupThatTheCallerStepsIsRefused(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 2 {
		_, err := looptest.NewSim(t, reactor.Config{}).Group().Terminated().Wait(ended)
		require.ErrorIs(t, err, tasks.ErrDeadlock)
	}
}
