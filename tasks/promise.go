package tasks

import "github.com/ringloop/ringloop/internal/executor"

// Promise is the write side of a [Future]. Any goroutine may use it. The first
// attempt to complete it wins, cancelling its Future included. The zero Promise is
// not usable.
type Promise[T any] struct {
	future Future[T]
}

// NewPromise returns a pending Promise that belongs to a loop: to on itself, or to
// its next loop if it is a group. Any goroutine may call NewPromise.
func NewPromise[T any](on Executor) *Promise[T] {
	return &Promise[T]{future: Future[T]{core: executor.Next(on)}}
}

// Future returns the read side, which is the same each time.
func (p *Promise[T]) Future() *Future[T] { return &p.future }

// Succeed completes the Future with value, and reports whether this call did so.
func (p *Promise[T]) Succeed(value T) bool { return p.future.complete(value, nil) }

// Fail completes the Future with err, and reports whether this call did so. A nil
// err is refused.
func (p *Promise[T]) Fail(err error) bool { return err != nil && p.future.fail(err) }

// SetUncancellable makes Cancel fail from now on. It reports false if the Future
// is already done, perhaps by being cancelled.
func (p *Promise[T]) SetUncancellable() bool { return p.future.commit() }
