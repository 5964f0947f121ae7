// Package timer provides the timers that run on a loop.
//
// They follow the monotonic clock, so a change of the wall clock does not move
// them. They never fire early, and their deadlines are not rounded to
// milliseconds. Timers with equal deadlines fire in the order they were set.
//
// A Timer is the cheap way to keep time from code that is already on a loop. From
// other goroutines, or for a Future, use the loop's Schedule methods.
package timer

import (
	"time"

	"github.com/ringloop/ringloop/internal/deadline"
)

// Timer calls a function on its loop after a delay. The AfterFunc methods of
// package reactor make one; the zero value is not usable.
//
// A Timer belongs to its loop. In -race builds, using it from another goroutine
// panics. Stop and Reset do not allocate, except when the loop resizes its heap.
type Timer deadline.Timer

// Stop cancels the call and reports whether it was still to come. Unlike with a
// [time.Timer] there is no race to lose: after Stop the function does not start.
//
// Call it only on the timer's loop.
func (t *Timer) Stop() bool { return (*deadline.Timer)(t).Stop() }

// Reset moves the call to d from now, or arranges a new one if the timer has fired
// or was stopped. It reports whether a call was still to come. A negative d means
// 0, and one too large to add to the clock means never. Once the timer's
// connection or loop has ended, Reset does nothing.
//
// Call it only on the timer's loop.
func (t *Timer) Reset(d time.Duration) bool { return (*deadline.Timer)(t).Reset(d) }
