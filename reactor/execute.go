package reactor

import (
	"context"
	"time"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/tasks"
)

// rotation is an alias so that embedding it exports no field.
type rotation = executor.Rotation

// executors has the methods that loops, workers and groups of either all share. A
// single loop is a group of one (G2).
type executors struct {
	*rotation
	terminated *tasks.Promise[struct{}]
}

func newExecutors(owner *executor.Core, cores ...*executor.Core) executors {
	return executors{executor.NewRotation(cores...), newOutcome(owner)}
}

// newOutcome returns an uncancellable Promise that belongs to owner.
func newOutcome(owner *executor.Core) *tasks.Promise[struct{}] {
	p := tasks.NewPromise[struct{}](&executors{rotation: executor.NewRotation(owner)})
	p.SetUncancellable()
	return p
}

// Execute queues fn to run once on the loop, or on the next loop of a group. It never
// runs fn inline, and one caller's tasks for one loop run in order. If it returns
// [tasks.ErrNilTask], [tasks.ErrQueueFull] or [tasks.ErrShutdown], fn never runs.
//
// Any goroutine may call it. For a result, use [tasks.Submit].
func (e *executors) Execute(fn func()) error {
	return executor.Pick(e.rotation).Execute(context.Background(), fn)
}

// ExecuteContext is Execute with a context that ends the wait for room in a full
// queue (see [tasks.Policy]). It has no effect on a task that is already queued.
//
// Any goroutine may call it.
func (e *executors) ExecuteContext(ctx context.Context, fn func()) error {
	return executor.Pick(e.rotation).Execute(ctx, fn)
}

// ExecuteLazy is Execute without waking the loop: fn runs when something else does
// that, at shutdown at the latest. Any goroutine may call it.
func (e *executors) ExecuteLazy(fn func()) error {
	return executor.Pick(e.rotation).ExecuteLazy(fn)
}

// Schedule is [tasks.Schedule] for a function without a result. Any goroutine may
// call it.
func (e *executors) Schedule(delay time.Duration, fn func()) *tasks.Future[struct{}] {
	if fn == nil {
		return tasks.Failed[struct{}](e, tasks.ErrNilTask)
	}
	return tasks.Schedule(e, delay, func() (struct{}, error) {
		fn()
		return struct{}{}, nil
	})
}

// ScheduleAtFixedRate is [tasks.ScheduleAtFixedRate]. Any goroutine may call it.
func (e *executors) ScheduleAtFixedRate(initial, period time.Duration, fn func() error) *tasks.Future[struct{}] {
	return tasks.ScheduleAtFixedRate(e, initial, period, fn)
}

// ScheduleWithFixedDelay is [tasks.ScheduleWithFixedDelay]. Any goroutine may call it.
func (e *executors) ScheduleWithFixedDelay(initial, delay time.Duration, fn func() error) *tasks.Future[struct{}] {
	return tasks.ScheduleWithFixedDelay(e, initial, delay, fn)
}

// InLoop reports whether the caller is running on the loop, or on any loop of a
// group. It costs at most one system call. Any goroutine may call it.
func (e *executors) InLoop() bool { return executor.InAny(executor.Cores(e.rotation)) }

// Pending returns how many tasks are queued, counting tail tasks, and timers on
// their way to a loop. Any goroutine may call it.
func (e *executors) Pending() int { return executor.Pending(e.rotation) }
