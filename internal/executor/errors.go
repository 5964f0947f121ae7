package executor

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// Package tasks exports and documents these.
var (
	ErrNilTask   = errors.New("ringloop: nil task")
	ErrQueueFull = errors.New("ringloop: task queue is full")
	ErrShutdown  = errors.New("ringloop: loop has shut down")
	ErrCancelled = errors.New("ringloop: cancelled")
	ErrPanic     = errors.New("ringloop: panic")
	ErrLoopDied  = errors.New("ringloop: loop's goroutine died")
)

// PanicError is a recovered panic. Package tasks exports it.
type PanicError struct {
	Value any    // What was passed to panic.
	Stack []byte // Of the goroutine, at the panic.
}

// NewPanicError wraps what recover returned. Call it from the deferred function,
// while the stack is still there.
func NewPanicError(recovered any) error {
	return &PanicError{Value: recovered, Stack: debug.Stack()}
}

func (e *PanicError) Error() string { return fmt.Sprintf("%v: %v", ErrPanic, e.Value) }

// Is makes every PanicError match ErrPanic.
func (e *PanicError) Is(target error) bool { return target == ErrPanic }

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}
