package reactor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/tasks"
)

// The usual arguments of [Group.Shutdown].
const (
	DefaultQuietPeriod     = 2 * time.Second
	DefaultShutdownTimeout = 15 * time.Second
)

// State is a stage in the life of a loop. It only moves forward.
type State int

// The states. Tasks are admitted in the first three.
const (
	NotStarted   = State(executor.NotStarted)   // Ready, and not yet given anything to do.
	Started      = State(executor.Started)      // Running.
	ShuttingDown = State(executor.ShuttingDown) // Waiting for connections to end and tasks to cease.
	ShutDown     = State(executor.ShutDown)     // Finishing what it has queued.
	Terminated   = State(executor.Terminated)   // Everything is released.
)

// String returns the state's name.
func (s State) String() string {
	if s < NotStarted || s > Terminated {
		return fmt.Sprintf("State(%d)", int(s))
	}
	return [...]string{"not started", "started", "shutting down", "shut down", "terminated"}[s]
}

// State returns the loop's state. A group has started when any of its loops has,
// and is in a later state when all have reached it. Any goroutine may call it.
func (e *executors) State() State {
	least, most := Terminated, NotStarted
	for _, c := range executor.Cores(e.rotation) {
		s := State(c.State())
		least, most = min(least, s), max(most, s)
	}
	return max(least, min(most, Started))
}

// Shutdown begins a graceful shutdown of the loop, or of all loops of a group, and
// returns the Future of Terminated. Listeners close, connections are told to finish,
// and scheduled tasks are cancelled. A loop goes on admitting tasks until no
// connection is left and no task has run for the quiet period, or until the timeout,
// which aborts the remaining connections. Then it runs what it has queued, and ends.
// [File] operations count as connections do, but are waited for even after the timeout.
//
// Any goroutine may call Shutdown, and it never blocks. Only the first call counts.
// A negative argument, or a timeout below the quiet period, changes nothing and gives
// a Future that has failed with [ErrConfig].
func (e *executors) Shutdown(quiet, timeout time.Duration) *tasks.Future[struct{}] {
	if quiet < 0 || timeout < quiet {
		return tasks.Failed[struct{}](e, badSetting(
			fmt.Errorf("quiet period %v and timeout %v, want 0 <= quiet period <= timeout", quiet, timeout)))
	}
	for _, c := range executor.Cores(e.rotation) {
		c.Shutdown(quiet, timeout)
	}
	return e.Terminated()
}

// Terminated returns the Future that completes last of all, when every descriptor is
// released. It cannot be cancelled, and fails only if a loop's goroutine died or
// releasing failed; a timeout is no failure. Any goroutine may call it.
func (e *executors) Terminated() *tasks.Future[struct{}] { return e.terminated.Future() }

// Close shuts down with no quiet period and the default timeout, and waits for the
// end. Any goroutine may call it, but on a loop that it would have to wait for, it
// only begins the shutdown and returns [tasks.ErrDeadlock].
func (e *executors) Close() error {
	_, err := e.Shutdown(0, DefaultShutdownTimeout).Wait(context.Background())
	return err
}

// completePromise completes p with the outcome err, which may be nil.
func completePromise(p *tasks.Promise[struct{}], err error) {
	if !p.Fail(err) {
		p.Succeed(struct{}{})
	}
}

// countdown returns a function for n loops to call once each. The last call passes
// all of their errors to then.
func countdown(n int, then func(error)) func(error) {
	var mu sync.Mutex
	var errs []error
	return func(err error) {
		mu.Lock()
		errs = append(errs, err)
		last := len(errs) == n
		mu.Unlock()
		if last {
			then(errors.Join(errs...))
		}
	}
}
