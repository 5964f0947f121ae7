package executor

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// yieldEvery is how long a busy loop keeps its P from other goroutines.
const yieldEvery = 500 * time.Microsecond

// maxYields bounds the yields before one wait, as yieldEvery does their time.
const maxYields = 16

// yielder decides when a loop yields. For a goroutine that is locked to its thread,
// a yield is two thread switches, which cost far more than asking the runtime
// whether any goroutine is waiting to run.
type yielder struct {
	since   time.Duration // The last yield, or the end of the last long wait.
	samples [3]metrics.Sample
}

// goroutineWaits reports whether a goroutine is waiting for a P.
func (y *yielder) goroutineWaits() bool {
	s := y.samples[:1]
	s[0].Name = "/sched/goroutines/runnable:goroutines"
	metrics.Read(s)
	return s[0].Value.Uint64() > 0
}

// hasIdleP reports whether a P is certain to be idle.
func (y *yielder) hasIdleP() bool {
	s := y.samples[:]
	s[0].Name = "/sched/goroutines/running:goroutines"
	s[1].Name = "/sched/goroutines/not-in-go:goroutines"
	s[2].Name = "/sched/gomaxprocs:threads"
	metrics.Read(s)
	return s[0].Value.Uint64()+s[1].Value.Uint64() < s[2].Value.Uint64()
}

// YieldBeforeBlocking lets the goroutines that the loop has readied run. They are
// queued on its P, which a blocking system call would hold until the runtime
// notices. It asks the runtime whether there are any, so code that readies a goroutine
// has nothing to remember. It returns the time, given a recent one. Loop only.
func (c *Core) YieldBeforeBlocking(now time.Duration) time.Duration {
	waiting := c.yielder.goroutineWaits()
	// One yield may not do: every 61st time, the runtime passes over the P's own queue.
	// An idle P steals what is left, and a loop that has work is not about to block.
	for n := 0; waiting && n < maxYields; n++ {
		c.yield()
		if c.HasWork() || c.yielder.since-now >= yieldEvery {
			break
		}
		waiting = c.yielder.goroutineWaits() && !c.yielder.hasIdleP()
	}
	return c.Now()
}

// YieldIfOverdue keeps a loop that never blocks from starving other goroutines.
// It returns the time, given a recent one. Loop only.
func (c *Core) YieldIfOverdue(now time.Duration) time.Duration {
	if now-c.yielder.since < yieldEvery {
		return now
	}
	// With no idle P, the runtime's own timers fire only when somebody yields.
	if !c.yielder.hasIdleP() || c.yielder.goroutineWaits() {
		c.yield()
	} else {
		c.yielder.since = now
	}
	return c.yielder.since
}

// Waited notes a blocking wait. A long one was as good as a yield. Loop only.
func (c *Core) Waited(from, to time.Duration) {
	if to-from >= yieldEvery {
		c.yielder.since = to
	}
}

func (c *Core) yield() {
	c.SetAway(true)
	runtime.Gosched()
	c.SetAway(false)
	c.yielder.since = c.Now()
}
