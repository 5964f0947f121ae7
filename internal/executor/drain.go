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
	c.runAll(&c.lane, min(c.lane.len(), laneShare))
	if c.timers.Next() <= now {
		c.timers.Expire(now, c.tasks.end())
	}

	until, last := deadline.After(now, budget), int64(math.MaxInt64)
	if budget == NoBudget {
		until, last = deadline.Never, c.tasks.end()
	}
	for c.runOrdinary(last) && !c.outOfTime(until) {
	}
	for left := c.tail.len(); left > 0; left -= stride {
		if c.runAll(&c.tail, min(left, stride)); left >= stride && c.outOfTime(until) {
			break
		}
	}

	c.stop.worked = c.stop.worked || c.popped() != popped
	return true
}

func (c *Core) popped() int64 {
	return c.lane.popped.Load() + c.tasks.popped.Load() + c.tail.popped.Load()
}

// runOrdinary runs the due timers and tasks that are first in line, stopping short of
// the task whose place is last. It reports whether they made up a whole stride. A
// member of an executor group, whose tasks are slow, ends its turn after each one.
func (c *Core) runOrdinary(last int64) (whole bool) {
	left := int64(stride)
	if !c.options.IO {
		left = 1
	}
	for left > 0 {
		place, ran := c.tasks.popped.Load(), 1
		if fire := c.timers.TakeDue(place); fire != nil {
			c.Woke()
			c.Do(Func(fire))
		} else {
			ran = c.runSome(&c.tasks, int(min(left, last-place, c.timers.FirstPlace()-place)))
		}
		if ran == 0 {
			return false
		}
		left -= int64(ran)
	}
	return c.options.IO
}

// runAll runs n tasks, which q must hold.
func (c *Core) runAll(q *queue, n int) {
	for n > 0 {
		n -= c.runSome(q, n)
	}
}

// runSome runs up to limit tasks, and at least one if q has any. They share one
// deferred call, so a panic makes its task the last.
func (c *Core) runSome(q *queue, limit int) (ran int) {
	var t Task
	defer c.rescue(&t)
	for range min(limit, len(q.ready())) {
		ran++
		c.Woke()
		t = q.take()
		if fn, plain := t.(Func); plain { // Spares an indirect call.
			fn()
		} else {
			t.Run()
		}
		t = nil
	}
	return ran
}

// outOfTime reports whether a phase should end after a stride (L10, G8).
func (c *Core) outOfTime(until time.Duration) bool {
	now := c.Now()
	if now >= until || c.timedOut(now) {
		return true
	}
	c.YieldIfOverdue(now)
	return false
}
