// Package looptest helps the tests of tasks, timers and shutdown: it runs code on
// real loops and waits for it, and steps loops on the simulator.
package looptest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ringloop/ringloop/internal/testkit"
	"github.com/ringloop/ringloop/internal/testkit/backends"
	"github.com/ringloop/ringloop/reactor"
	"github.com/ringloop/ringloop/tasks"
	"github.com/ringloop/ringloop/timer"
)

// Executor is what a Loop and a Worker share.
type Executor interface {
	tasks.Executor
	ExecuteContext(context.Context, func()) error
	ExecuteLazy(func()) error
	Schedule(time.Duration, func()) *tasks.Future[struct{}]
	AfterFunc(time.Duration, func()) *timer.Timer
	InLoop() bool
	Pending() int
	OnShutdown(func()) (remove func() bool, err error)
	Shutdown(quiet, timeout time.Duration) *tasks.Future[struct{}]
	Terminated() *tasks.Future[struct{}]
	State() reactor.State
	Close() error
}

// Each runs test on a loop of each back end, and on a worker. Of cfg, the worker
// gets the fields that it has too.
func Each(t *testing.T, cfg reactor.Config, test func(t *testing.T, on Executor, reports *Log[error])) {
	t.Helper()
	backends.Each(t, func(t *testing.T, b reactor.Backend) {
		reports := new(Log[error])
		cfg.Backend, cfg.Loops, cfg.OnError = b, 1, reports.Add
		test(t, backends.Group(t, cfg).Next(), reports)
	})
	t.Run("worker", func(t *testing.T) {
		testkit.CheckLeaks(t)
		reports := new(Log[error])
		test(t, Workers(t, reactor.ExecutorConfig{
			Workers: 1, QueueLimit: cfg.QueueLimit, WhenFull: cfg.WhenFull, OnError: reports.Add,
		}).Next(), reports)
	})
}

// Workers starts an ExecutorGroup that ends with the test.
func Workers(t testing.TB, cfg reactor.ExecutorConfig) *reactor.ExecutorGroup {
	t.Helper()
	g, err := reactor.NewExecutorGroup(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { testkit.Receive(t, g.Shutdown(0, 0).Done()) })
	return g
}

// Nothing is a task that does nothing.
func Nothing() {}

// Outcome waits for f and returns its error.
func Outcome[T any](t testing.TB, f *tasks.Future[T]) error {
	t.Helper()
	testkit.Receive(t, f.Done())
	return Err(f)
}

// Value waits for f to succeed and returns its value.
func Value[T any](t testing.TB, f *tasks.Future[T]) T {
	t.Helper()
	require.NoError(t, Outcome(t, f))
	v, _ := f.Result()
	return v
}

// Err returns the error that f has now, which may be tasks.ErrPending.
func Err[T any](f *tasks.Future[T]) error {
	_, err := f.Result()
	return err
}

// Submit is tasks.Submit for a function without a result.
func Submit(on tasks.Executor, fn func()) *tasks.Future[struct{}] {
	return tasks.Submit(on, func() (struct{}, error) {
		fn()
		return struct{}{}, nil
	})
}

// Run runs fn on a loop and waits for it. There, use assert and not require.
func Run(t testing.TB, on tasks.Executor, fn func()) {
	t.Helper()
	Value(t, Submit(on, fn))
}

// Block holds a loop inside a task until release is called or the test ends.
func Block(t testing.TB, on tasks.Executor) (release func()) {
	t.Helper()
	entered := make(chan struct{})
	held, release := context.WithCancel(t.Context())
	require.NoError(t, on.Execute(func() {
		close(entered)
		<-held.Done()
	}))
	testkit.Receive(t, entered)
	return release
}

// Elsewhere runs fn on another goroutine and waits for it.
func Elsewhere(fn func()) {
	var wg sync.WaitGroup
	wg.Go(fn)
	wg.Wait()
}

// Log is a list that any goroutine may use.
type Log[T any] struct {
	mu      sync.Mutex
	entries []T
}

// Add appends v.
func (l *Log[T]) Add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, v)
}

// Adder returns a task that adds v.
func (l *Log[T]) Adder(v T) func() { return func() { l.Add(v) } }

// Len returns the number of entries.
func (l *Log[T]) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

// Take removes the entries and returns them.
func (l *Log[T]) Take() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := l.entries
	l.entries = nil
	return entries
}

// Await is Take, once there are at least n entries.
func (l *Log[T]) Await(t testing.TB, n int) []T {
	t.Helper()
	testkit.Eventually(t, "the log is long enough", func() bool { return l.Len() >= n })
	return l.Take()
}

// Reported checks that exactly the given errors were reported since the last look.
func Reported(t testing.TB, reports *Log[error], want ...error) {
	t.Helper()
	got := reports.Take()
	require.Len(t, got, len(want))
	for i := range want {
		require.ErrorIs(t, got[i], want[i])
	}
}

// Count returns 0, 1, ... n-1.
func Count(n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = i
	}
	return s
}
