package executor

import (
	"context"
	"math"
	"slices"
	"sync"
)

// pool is a queue that the members of an executor group share, so that work which any
// of them can do never waits behind a slow task while another is idle. The nil pool,
// of a core that shares nothing, is always empty.
type pool struct {
	mu      sync.Mutex // Makes the members one consumer.
	tasks   queue      // As large as their own queues together. Full: refused.
	members []*Core
	open    int // Members that still accept work.
}

// Share gives cores, which have yet to run, a common queue for [SubmitToAny].
func Share(cores []*Core) {
	p := &pool{members: cores, open: len(cores)}
	limit := cores[0].options.Limit
	if limit != Unbounded {
		limit = min(limit, math.MaxInt/len(cores)) * len(cores)
	}
	p.tasks.init(limit)
	for _, c := range cores {
		c.pool = p
	}
}

func poolOf(s Source) *pool {
	if cores := Cores(s); len(cores) > 1 {
		return cores[0].pool
	}
	return nil
}

// SubmitToAny has t run by the first member of s that is free, if they share a queue,
// and otherwise by the next in turn. It is for I/O loops, which never wait for room.
func SubmitToAny(s Source, t Task) error {
	p := poolOf(s)
	if p == nil {
		return Next(s).Submit(context.Background(), t)
	}
	if err := p.tasks.push(t); err != nil {
		return err
	}
	// One is enough: a member looks at the pool before its own tasks, and before it sleeps.
	for _, c := range Cores(s) {
		if c.wakeBy(awake) {
			break
		}
	}
	return nil
}

// Pending returns how many places are taken in all the queues of s.
func Pending(s Source) int {
	n := poolOf(s).len()
	for _, c := range Cores(s) {
		n += c.Pending()
	}
	return n
}

func (p *pool) len() int {
	if p == nil {
		return 0
	}
	return p.tasks.taken()
}

// end returns the place of the next task to be added.
func (p *pool) end() int64 {
	if p == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tasks.end()
}

// reached reports whether every task before place has been taken.
func (p *pool) reached(place int64) bool { return p == nil || p.tasks.popped.Load() >= place }

func (p *pool) pop() Task {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tasks.pop()
}

// leave reports whether the caller was the last member, which closes the pool.
func (p *pool) leave() (last bool) {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open--; p.open == 0 {
		p.tasks.close()
	}
	return p.open == 0
}

// runPooled runs the oldest task of the pool, and reports whether there was one.
func (c *Core) runPooled() bool {
	t := c.pool.pop()
	if t != nil {
		c.start()
		c.stop.worked = true
		c.Do(t)
	}
	return t != nil
}

// staffed reports whether any member has yet to begin shutting down.
func (p *pool) staffed() bool {
	return p != nil && slices.ContainsFunc(p.members, func(c *Core) bool { return !c.ShuttingDown() })
}

// drainPool ends the tasks that the pool holds now. A member that has died, or that
// shuts down alone, leaves them to the others.
func (c *Core) drainPool() {
	if c.pool.staffed() || c.stop.death != nil && !c.stop.lastOfPool {
		return
	}
	for range c.pool.len() {
		if t := c.pool.pop(); t != nil {
			c.settle(t)
		}
	}
}
