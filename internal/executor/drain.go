package executor

import (
	"math"
	"time"

	"github.com/ringloop/ringloop/internal/deadline"
)

const (
	// stride is how many tasks an I/O loop runs between looks at the clock (L10).
	stride = 64
	// laneShare is how much of the lane one turn runs, so that I/O goes on.
	laneShare = 1024
)

// NoBudget lets RunTasks take all that is queued when it begins, and no more (L12).
const NoBudget time.Duration = -1

// RunTasks is the task half of a turn: the lane, then due timers and ordinary
// tasks, then tail tasks. It reports whether anything ran. Loop only.
func (c *Core) RunTasks(now, budget time.Duration) (ran bool) {
	if c.timers.Next() > now && !c.HasWork() {
		return false
	}
	popped := c.popped()
	for range min(c.lane.len(), laneShare) {
		c.runNext(&c.lane)
	}
	c.timers.Expire(now, c.tasks.pushed.Load())

	until, last := deadline.After(now, budget), int64(math.MaxInt64)
	if budget == NoBudget {
		until, last = deadline.Never, c.tasks.pushed.Load()
	}
	for n := 1; c.runOrdinary(last) && !c.outOfTime(n, until); n++ {
	}
	for n, count := 1, c.tail.len(); n <= count && c.runNext(&c.tail) && !c.outOfTime(n, until); n++ {
	}

	c.stop.worked = c.stop.worked || c.popped() != popped
	return true
}

func (c *Core) popped() int64 {
	return c.lane.popped.Load() + c.tasks.popped.Load() + c.tail.popped.Load()
}

// runOrdinary runs the due timer or the task that is first in line, stopping short
// of the task whose place is last.
func (c *Core) runOrdinary(last int64) bool {
	place := c.tasks.popped.Load()
	if fire := c.timers.TakeDue(place); fire != nil {
		c.Woke()
		c.Do(Func(fire))
		return true
	}
	return place < last && c.runNext(&c.tasks)
}

func (c *Core) runNext(q *queue) bool {
	t := q.pop()
	if t == nil {
		return false
	}
	c.Woke()
	c.Do(t)
	return true
}

// outOfTime reports whether a phase should end after its nth task (L10, G8). A
// member of an executor group, whose tasks are slow, looks after every one.
func (c *Core) outOfTime(n int, until time.Duration) bool {
	if !c.options.IO {
		return true
	}
	if n%stride != 0 {
		return false
	}
	now := c.Now()
	if now >= until || c.timedOut(now) {
		return true
	}
	c.YieldIfOverdue(now)
	return false
}
