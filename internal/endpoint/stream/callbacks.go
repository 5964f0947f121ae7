package stream

import (
	"context"
	"time"

	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/timer"
)

// recoverCallback, when deferred, turns a panic into the end of this connection alone (C4).
func (c *Conn) recoverCallback() {
	if v := recover(); v != nil {
		c.flushing, c.offering = false, notOffering
		c.ReportAndAbort(executor.NewPanicError(v))
	}
}

// ReportAndAbort is Abort for a fault in the user's code.
func (c *Conn) ReportAndAbort(err error) {
	c.site.core.Report(err)
	c.Abort(err)
	c.ensureExtras().reported = true
}

// Reported reports whether a fault of the connection has gone to the loop's OnError.
func (c *Conn) Reported() bool { return c.extras != nil && c.extras.reported }

// Guard calls fn, which is the user's, as a callback of the connection.
func (c *Conn) Guard(fn func()) {
	defer c.recoverCallback()
	fn()
}

// AfterFunc makes a timer that ends with the connection.
func (c *Conn) AfterFunc(d time.Duration, fn func()) *timer.Timer {
	c.ensureExtras().hasTimers = true
	scope := &c.extras.timers
	if c.phase == phaseReleased {
		scope.Close()
	}
	if fn == nil {
		return c.site.core.AfterFuncIn(scope, d, nil) // The core reports it.
	}
	return c.site.core.AfterFuncIn(scope, d, func() { c.Guard(fn) })
}

// Context returns a context that ends with the connection.
func (c *Conn) Context() context.Context {
	x := c.ensureExtras()
	if x.ctx == nil {
		x.ctx, x.cancel = context.WithCancelCause(context.Background())
		if c.phase == phaseReleased {
			c.cancelContext()
		}
	}
	return x.ctx
}

func (c *Conn) cancelContext() {
	if cancel := c.extras.cancel; cancel != nil {
		cancel(c.cause())
	}
}
