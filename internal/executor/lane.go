package executor

import "sync"

// maxDepth is how deeply listeners may nest before they are queued (F4).
const maxDepth = 8

// Post queues the loop's own business, which no bound refuses and no flood of
// tasks holds up (T9). Calls run in order, and never inline. If Post returns true,
// fn will run on the loop, in its teardown at the latest.
func (c *Core) Post(fn func()) bool {
	c.start()
	if c.lane.push(Func(fn)) != nil {
		return false
	}
	c.Wake()
	return true
}

// Deliver is Post for what must run even when the loop no longer can. Then it runs
// on another goroutine, after all that was posted or delivered earlier (F5).
func (c *Core) Deliver(fn func()) {
	if c.Post(fn) {
		return
	}
	c.late.mu.Lock()
	defer c.late.mu.Unlock()
	c.late.calls = append(c.late.calls, fn)
	if !c.late.busy {
		c.late.busy = true
		go c.runLate()
	}
}

// Inline calls fn, if the caller is on the loop and not nested too deeply.
func (c *Core) Inline(fn func()) (called bool) {
	if !c.InLoop() || c.depth == maxDepth {
		return false
	}
	c.depth++
	defer func() { c.depth-- }()
	fn()
	return true
}

// lateLane takes over from the lane. Like it, it relies on its sources for a bound.
type lateLane struct {
	mu    sync.Mutex
	calls []func()
	busy  bool // The loop is still running, or runLate is.
}

// runLate runs one call per goroutine, so that runtime.Goexit strands nothing.
func (c *Core) runLate() {
	defer c.resumeLate()
	c.late.mu.Lock()
	fn := c.late.calls[0]
	c.late.calls[0], c.late.calls = nil, c.late.calls[1:]
	c.late.mu.Unlock()
	c.Do(Func(fn))
}

func (c *Core) resumeLate() {
	c.late.mu.Lock()
	defer c.late.mu.Unlock()
	if c.late.busy = len(c.late.calls) > 0; c.late.busy {
		go c.runLate()
	}
}
