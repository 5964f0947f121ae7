package tasks

import (
	"errors"

	"github.com/ringloop/ringloop/internal/executor"
)

// The ways in which a task or a Future can fail. Test for them with [errors.Is].
var (
	// ErrNilTask refuses a nil function, and a nil argument to a Combiner.
	ErrNilTask = executor.ErrNilTask
	// ErrQueueFull refuses a task for lack of room. See [Policy].
	ErrQueueFull = executor.ErrQueueFull
	// ErrShutdown refuses a task because its loop has shut down. It is also the error of a
	// connection that a shutdown, or its listener's Drain, has ended.
	ErrShutdown = executor.ErrShutdown
	// ErrCancelled is the outcome of a cancelled Future.
	ErrCancelled = executor.ErrCancelled
	// ErrPanic matches every [PanicError].
	ErrPanic = executor.ErrPanic
	// ErrLoopDied fails what was left on a loop whose goroutine ended early, as it
	// does when a task calls [runtime.Goexit].
	ErrLoopDied = executor.ErrLoopDied

	// ErrBadPeriod refuses a periodic timer whose initial delay is negative or whose
	// period is not positive.
	ErrBadPeriod = errors.New("ringloop: bad period or initial delay")
	// ErrDeadlock refuses a wait on the very loop that has to end it.
	ErrDeadlock = errors.New("ringloop: waiting here would deadlock; use OnComplete")
	// ErrPending is what [Future.Result] gives before there is an outcome.
	ErrPending = errors.New("ringloop: future is still pending")
	// ErrNilError is the outcome of [Failed] when it is given no error.
	ErrNilError = errors.New("ringloop: failed with a nil error")
	// ErrBadProgress refuses progress below zero or above its total.
	ErrBadProgress = errors.New("ringloop: progress out of range")
	// ErrFinished refuses progress on a completed Promise, and any use of a finished
	// Combiner.
	ErrFinished = errors.New("ringloop: already finished")
	// ErrOffLoop refuses the use of a Combiner from outside its loop.
	ErrOffLoop = errors.New("ringloop: called off its loop; use Execute")
)

// PanicError is a panic that a loop recovered from. Its field Value holds what was
// passed to panic, and its field Stack the stack trace; neither may be changed. It
// matches [ErrPanic], and unwraps to Value if that is an error.
type PanicError = executor.PanicError
