// Package executor is the core that I/O loops and the members of executor groups
// share: the task queues, the timers, the five states, and the protocol for going
// to sleep. Packages tasks and reactor export it.
//
// Rule numbers such as L5 refer to docs/loop.md.
package executor

import (
	"container/list"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/ringloop/ringloop/internal/deadline"
)

// Host gives a Core its clock and its wakeup. Both are safe from any goroutine.
type Host interface {
	Now() time.Duration
	Wake()
}

// Options configure a Core.
type Options struct {
	IO      bool // The core drives a selector, so nothing on it may block.
	Limit   int  // Of the ordinary queue, and of the tail queue.
	Policy  Policy
	OnError func(error) // Nil logs.
	Logger  *slog.Logger

	// Saturated, if set, reports that tasks have caused enough I/O for one turn (L10).
	Saturated func() bool
}

// Core runs tasks and timers on one goroutine, which its owner supplies and
// drives. Methods are safe from any goroutine unless they say "Loop only".
type Core struct {
	host    Host
	options Options
	timers  *deadline.Set
	members []*Core      // Of the group that this core stands for; see ForGroup.
	shared  *sharedQueue // See ShareQueue.

	thread     atomic.Int64 // Of the loop, or 0.
	away       atomic.Bool  // See SetAway.
	loan       loan
	state      atomic.Int32
	sleepUntil atomic.Int64 // A time, or awake.
	wakeups    atomic.Uint64
	rejected   atomic.Uint64

	tasks  queue // Full: the policy decides. Each source of posts bounds itself (T9).
	tail   queue // Full: the policy decides.
	urgent queue // Posts that overtake tasks. A place in tasks, a timer or a handshake bounds each.
	late   lateQueue
	hooks  hookList
	stop   shutdown

	// Loop only.
	scheduled list.List // Of *ScheduledTask, for shutting down to cancel.
	depth     int       // Of listeners that run inline.
	yielder   yielder
	stall     stall
}

// New returns a core that no goroutine is bound to yet.
func New(host Host, o Options) *Core {
	c := &Core{host: host, options: o}
	c.timers = deadline.NewSet(c)
	c.sleepUntil.Store(awake)
	c.tasks.init(o.Limit)
	c.tail.init(o.Limit)
	c.urgent.init(Unbounded)
	c.late.busy = true
	c.stop.refusing = make(chan struct{})
	return c
}

// Now reads the loop's monotonic clock.
func (c *Core) Now() time.Duration { return c.host.Now() }

// Counters tell what a core has done.
type Counters struct {
	Run      uint64 // Ordinary and tail tasks taken from their queues.
	Rejected uint64
	Wakeups  uint64
}

// Counters returns the totals so far.
func (c *Core) Counters() Counters {
	return Counters{
		Run:      uint64(c.tasks.popped.Load() + c.tail.popped.Load()),
		Rejected: c.rejected.Load(),
		Wakeups:  c.wakeups.Load(),
	}
}

// Pending returns how many places of the two bounded queues are taken.
func (c *Core) Pending() int { return c.tasks.taken() + c.tail.taken() }
