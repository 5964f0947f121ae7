package executor

import (
	"runtime"
	"time"
)

// yieldEvery is how long a busy loop keeps its P from other goroutines.
const yieldEvery = 500 * time.Microsecond

// pacer decides when a loop yields. That costs a goroutine that is locked to its
// thread two thread switches, so plain I/O is no reason for it.
type pacer struct {
	woke  bool          // A callback may have readied a goroutine since the last yield.
	since time.Duration // The last yield, or the end of the last long wait.
}

// Woke notes that a callback may have readied a goroutine. Loop only.
func (c *Core) Woke() { c.pacer.woke = true }

// YieldBeforeBlocking lets the goroutines that the loop has readied run. They are
// queued on its P, which a blocking system call would hold until the runtime
// notices. It returns the time, given a recent one. Loop only.
func (c *Core) YieldBeforeBlocking(now time.Duration) time.Duration {
	if !c.pacer.woke {
		return now
	}
	return c.yield()
}

// YieldIfOverdue keeps a loop that never blocks from starving other goroutines.
// It returns the time, given a recent one. Loop only.
func (c *Core) YieldIfOverdue(now time.Duration) time.Duration {
	if now-c.pacer.since < yieldEvery {
		return now
	}
	return c.yield()
}

// Waited notes a blocking wait. A long one was as good as a yield. Loop only.
func (c *Core) Waited(from, to time.Duration) {
	if to-from >= yieldEvery {
		c.pacer.since = to
	}
}

func (c *Core) yield() time.Duration {
	runtime.Gosched()
	c.pacer = pacer{since: c.Now()}
	return c.pacer.since
}
