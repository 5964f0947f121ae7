package executor

import (
	"time"

	"github.com/ringloop/ringloop/internal/deadline"
	"github.com/ringloop/ringloop/timer"
)

// TimerScope ends a set of timers together.
type TimerScope = deadline.Scope

// AfterFunc calls fn on the loop after d, even while it is shutting down. Loop only.
func (c *Core) AfterFunc(d time.Duration, fn func()) *timer.Timer {
	return c.AfterFuncIn(nil, d, fn)
}

// AfterFuncIn is AfterFunc for a timer that ends with scope. Loop only.
func (c *Core) AfterFuncIn(scope *TimerScope, d time.Duration, fn func()) *timer.Timer {
	c.CheckInLoop("AfterFunc")
	c.start()
	if fn == nil { // There is no result to carry the error.
		c.Report(ErrNilTask)
		fn = func() {}
	}
	t := c.timers.NewTimer(scope, fn)
	t.Reset(d)
	return (*timer.Timer)(t)
}

// Timers returns how many timers are pending. Loop only.
func (c *Core) Timers() int { return c.timers.Len() }
