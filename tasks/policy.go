package tasks

import (
	"time"

	"github.com/ringloop/ringloop/internal/executor"
)

// Unbounded is the limit of a task queue that is never full.
const Unbounded = executor.Unbounded

// Policy says what happens to a submission that finds its queue full. The zero
// value is [Reject]. A Policy is a plain value that any goroutine may use.
//
// No policy blocks the loop that owns the queue, or any loop that does I/O: those
// get [ErrQueueFull] at once. A submitter that is blocked when the loop shuts down
// gets [ErrShutdown].
type Policy executor.Policy

// Reject gives [ErrQueueFull] at once.
func Reject() Policy { return Policy{} }

// BackOff pauses and tries again, up to retries times, and then gives [ErrQueueFull].
func BackOff(retries int, pause time.Duration) Policy {
	return Policy(executor.BackOff(retries, pause))
}

// WaitForRoom blocks until there is room, or until the context given to
// ExecuteContext or [SubmitContext] ends.
func WaitForRoom() Policy { return Policy(executor.Wait()) }
