package executor

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ringloop/ringloop/internal/platform/thread"
	"github.com/ringloop/ringloop/internal/race"
)

// bound lists the cores that have a goroutine. Writers replace the list.
var bound struct {
	mu    sync.Mutex
	cores atomic.Pointer[[]*Core]
}

func boundCores() []*Core {
	if list := bound.cores.Load(); list != nil {
		return *list
	}
	return nil
}

// Bind makes the calling goroutine the loop, until it terminates. The goroutine is
// locked to its thread, so the thread's id stands for it.
func (c *Core) Bind() {
	runtime.LockOSThread()
	c.thread.Store(thread.ID())
	bound.mu.Lock()
	defer bound.mu.Unlock()
	bound.cores.Store(new(append(slices.Clone(boundCores()), c)))
}

func (c *Core) unbind() {
	bound.mu.Lock()
	defer bound.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(boundCores()), func(b *Core) bool { return b == c })
	bound.cores.Store(&others)
	c.thread.Store(0)
	runtime.UnlockOSThread()
}

// SetAway brackets a time in which the loop runs none of the user's code, because it is in the
// kernel or has yielded. Whoever asks meanwhile is not the loop, and is spared the system call.
// That is when the goroutines that it has readied mostly run, and they may [Core.Borrow] it. Loop only.
func (c *Core) SetAway(away bool) {
	c.away.Store(away)
	if !away && c.loan.out.Load() {
		c.loan.reclaim()
	}
}

func (c *Core) present() bool { return !c.away.Load() }

// InLoop reports whether the caller is the loop. It costs a system call, unless the loop is away.
func (c *Core) InLoop() bool {
	if !c.present() {
		return false
	}
	// The owner is read on both sides, since the caller may hold that same thread
	// just before the loop binds it or just after the loop lets go.
	owner := c.thread.Load()
	return owner == thread.ID() && owner == c.thread.Load()
}

// InAny reports whether the caller is one of the loops, with one system call. Current
// would not do: one goroutine may step several simulated loops.
func InAny(cores []*Core) bool {
	if len(cores) == 1 {
		return cores[0].InLoop()
	}
	earlier := boundCores() // As in Current.
	caller := thread.ID()
	return slices.ContainsFunc(cores, func(c *Core) bool { return c.thread.Load() == caller && slices.Contains(earlier, c) })
}

// Current returns the core that the caller is running on, or nil.
func Current() *Core {
	// The list comes first: a caller that is no loop may lose its thread to one
	// that starts in between.
	cores := boundCores()
	if !slices.ContainsFunc(cores, (*Core).present) {
		return nil
	}
	caller := thread.ID()
	for _, c := range cores {
		if c.thread.Load() == caller {
			return c
		}
	}
	return nil
}

// OnIOLoop reports whether the caller is on any loop that does I/O.
func OnIOLoop() bool {
	c := Current()
	return c != nil && c.options.IO
}

// WouldDeadlock reports whether the caller is needed to complete c's Futures (F7).
func (c *Core) WouldDeadlock() bool {
	if c.members == nil {
		return c.InLoop()
	}
	return InAny(c.members)
}

// CheckInLoop is CheckCaller with the general advice.
func (c *Core) CheckInLoop(method string) {
	c.CheckCaller("%s called off its loop; get onto the loop with Loop.Execute, or use a Handle (Conn.Handle)", method)
}

// CheckCaller panics, in -race builds, if the caller is not the loop and the loop has
// not terminated. The message has a %s for the method.
func (c *Core) CheckCaller(message, method string) {
	if race.Enabled && !c.InLoop() && c.State() != Terminated {
		panic("ringloop: " + fmt.Sprintf(message, method))
	}
}
