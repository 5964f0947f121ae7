package tasks_test

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/internal/testkit/looptest"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
)

var policies = map[string]tasks.Policy{
	"reject":   tasks.Reject(),
	"back off": tasks.BackOff(math.MaxInt, time.Hour),
	"wait":     tasks.WaitForRoom(),
}

// fill blocks a loop whose QueueLimit is 1, and fills its queue.
func fill(t *testing.T, on tasks.Executor) (release func()) {
	release = looptest.Block(t, on)
	require.NoError(t, on.Execute(looptest.Nothing))
	return release
}

// watchedContext tells when a submitter has come to wait on it.
type watchedContext struct {
	context.Context
	waiting chan struct{}
	once    sync.Once
}

func (c *watchedContext) Done() <-chan struct{} {
	c.once.Do(func() { close(c.waiting) })
	return c.Context.Done()
}

// park returns once a submission is blocked on a full queue.
func park(ctx context.Context, t *testing.T, on executor, task func()) <-chan error {
	watched := &watchedContext{Context: ctx, waiting: make(chan struct{})}
	outcome := make(chan error, 1)
	go func() { outcome <- on.ExecuteContext(watched, task) }()
	testkit.Receive(t, watched.waiting)
	return outcome
}

// T9
func TestBothQueuesAreBounded(t *testing.T) {
	for limit, want := range map[int]int{0: 65536, 3: 3, tasks.Unbounded: 70000} {
		s := looptest.NewSim(t, reactor.Config{QueueLimit: limit})
		ordinary, tail := 0, 0
		for range 70000 {
			if s.Execute(looptest.Nothing) == nil {
				ordinary++
			}
			if _, err := s.ExecuteTail(looptest.Nothing); err == nil {
				tail++
			}
		}
		require.Equal(t, [3]int{want, want, 2 * want}, [3]int{ordinary, tail, s.Pending()})
		require.EqualValues(t, 2*(70000-want), s.Stats().TasksRejected)
	}
}

// T9
func TestFullQueueDoesNotRefuseTheLoopsOwnBusiness(t *testing.T) {
	looptest.Each(t, reactor.Config{QueueLimit: 1}, func(t *testing.T, on executor, _ *reports) {
		release := fill(t, on)
		heard := make(chan int, 1)
		tasks.Succeeded(on, 7).OnComplete(func(v int, _ error) { heard <- v })
		terminated := on.Shutdown(0, time.Hour)
		release()
		require.Equal(t, 7, testkit.Receive(t, heard))
		looptest.Value(t, terminated)
	})
}

// T4, T10, T11
func TestSubmissionToAQueueFullOfLazyTasksWakesTheLoop(t *testing.T) {
	for name, policy := range policies {
		t.Run(name, func(t *testing.T) {
			s := looptest.NewSim(t, reactor.Config{QueueLimit: 2, WhenFull: policy})
			var ran looptest.Log[int]
			s.Kernel.OnBlock(func(time.Duration) {
				require.NoError(t, s.ExecuteLazy(ran.Adder(0)))
				require.NoError(t, s.ExecuteLazy(ran.Adder(1)))
				require.Zero(t, s.Kernel.Wakes())
				require.ErrorIs(t, s.ExecuteLazy(ran.Adder(2)), tasks.ErrQueueFull)
				require.Equal(t, 1, s.Kernel.Wakes())
			})
			s.Turn()
			require.Equal(t, []int{0, 1}, ran.Take())
		})
	}
}

// T10, S5
func TestRejectRefusesEveryWayIn(t *testing.T) {
	looptest.Each(t, reactor.Config{QueueLimit: 1}, func(t *testing.T, on executor, _ *reports) {
		defer fill(t, on)()
		refused := func() { t.Error("a refused task ran") }
		require.ErrorIs(t, on.Execute(refused), tasks.ErrQueueFull)
		require.ErrorIs(t, looptest.Err(looptest.Submit(on, refused)), tasks.ErrQueueFull)
		require.ErrorIs(t, looptest.Err(on.Schedule(0, refused)), tasks.ErrQueueFull)
	})
}

// T10
func TestBackOffGivesUpAfterItsPauses(t *testing.T) {
	cfg := reactor.Config{QueueLimit: 1, WhenFull: tasks.BackOff(3, 2*time.Millisecond)}
	looptest.Each(t, cfg, func(t *testing.T, on executor, _ *reports) {
		defer fill(t, on)()
		start := time.Now()
		require.ErrorIs(t, on.Execute(looptest.Nothing), tasks.ErrQueueFull)
		require.GreaterOrEqual(t, time.Since(start), 6*time.Millisecond)
	})
}

// T10
func TestBlockedSubmitterGetsInOnceThereIsRoom(t *testing.T) {
	for _, policy := range []tasks.Policy{tasks.WaitForRoom(), tasks.BackOff(math.MaxInt, time.Millisecond)} {
		looptest.Each(t, reactor.Config{QueueLimit: 1, WhenFull: policy}, func(t *testing.T, on executor, _ *reports) {
			release := fill(t, on)
			ran := make(chan struct{})
			outcome := park(t.Context(), t, on, func() { close(ran) })
			release()
			require.NoError(t, testkit.Receive(t, outcome))
			testkit.Receive(t, ran)
		})
	}
}

// T10
func TestWaitEndsWithItsContext(t *testing.T) {
	cfg := reactor.Config{QueueLimit: 1, WhenFull: tasks.WaitForRoom()}
	looptest.Each(t, cfg, func(t *testing.T, on executor, _ *reports) {
		defer fill(t, on)()
		ctx, cancel := context.WithCancel(t.Context())
		outcome := park(ctx, t, on, func() { t.Error("a refused task ran") })
		cancel()
		require.ErrorIs(t, testkit.Receive(t, outcome), context.Canceled)
		f := tasks.SubmitContext(ctx, on, func() (int, error) { return 1, nil })
		require.ErrorIs(t, looptest.Err(f), context.Canceled)
	})
}

// T10
func TestManyWaitersShareATinyQueue(t *testing.T) {
	cfg := reactor.Config{QueueLimit: 2, WhenFull: tasks.WaitForRoom()}
	looptest.Each(t, cfg, func(t *testing.T, on executor, _ *reports) {
		var ran looptest.Log[int]
		for range 8 {
			go func() {
				for range 50 {
					assert.NoError(t, on.Execute(ran.Adder(0)))
					on.Schedule(0, ran.Adder(1))
				}
			}()
		}
		require.Len(t, ran.Await(t, 800), 800)
	})
}

// T11
func TestNoPolicyBlocksTheLoopItselfOrAnIOLoop(t *testing.T) {
	for name, policy := range policies {
		t.Run(name, func(t *testing.T) {
			looptest.Each(t, reactor.Config{QueueLimit: 1, WhenFull: policy}, func(t *testing.T, on executor, _ *reports) {
				refused := func() { assert.ErrorIs(t, on.Execute(looptest.Nothing), tasks.ErrQueueFull) }
				drained := make(chan struct{})
				looptest.Run(t, on, func() {
					assert.NoError(t, on.Execute(func() { close(drained) }))
					refused()
				})
				testkit.Receive(t, drained)

				defer fill(t, on)()
				looptest.Run(t, backends.Group(t, reactor.Config{Loops: 1}), refused)
			})
		})
	}
}

// T11, G5
func TestShutDownReleasesBlockedSubmitters(t *testing.T) {
	for _, policy := range []tasks.Policy{policies["wait"], policies["back off"]} {
		s := looptest.NewSim(t, reactor.Config{QueueLimit: 1, WhenFull: policy})
		s.Queue(1, 0)
		outcome := park(t.Context(), t, s, func() { t.Error("a refused task ran") })
		s.Terminate()
		require.ErrorIs(t, testkit.Receive(t, outcome), tasks.ErrShutdown)
		looptest.Elsewhere(func() { assert.ErrorIs(t, s.Execute(looptest.Nothing), tasks.ErrShutdown) })
	}
}
