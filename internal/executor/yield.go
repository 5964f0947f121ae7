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

// pacer decides when a loop yields. For a goroutine that is locked to its thread,
// a yield is two thread switches, which cost far more than asking
// the runtime whether anybody would gain by it.
type pacer struct {
	woke    bool          // A callback may have readied a goroutine since the last look.
	since   time.Duration // The last yield, or the end of the last long wait.
	samples [4]metrics.Sample
}

// survey reports whether a goroutine is waiting for a P, and whether a P is
// certain to be idle.
func (p *pacer) survey() (waiting, idle bool) {
	s := &p.samples
	s[0].Name = "/sched/goroutines/runnable:goroutines"
	s[1].Name = "/sched/goroutines/running:goroutines"
	s[2].Name = "/sched/goroutines/not-in-go:goroutines"
	s[3].Name = "/sched/gomaxprocs:threads"
	metrics.Read(s[:])
	return s[0].Value.Uint64() > 0, s[1].Value.Uint64()+s[2].Value.Uint64() < s[3].Value.Uint64()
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
	c.pacer.woke = false
	waiting, _ := c.pacer.survey()
	// One yield may not do: every 61st time, the runtime passes over the P's own queue.
	// An idle P steals what is left, and a loop that has work is not about to block.
	for n := 0; waiting && n < maxYields; n++ {
		if c.yield(); c.HasWork() || c.pacer.since-now >= yieldEvery {
			c.pacer.woke = c.HasWork() // The next wait looks again.
			break
		}
		left, idle := c.pacer.survey()
		waiting = left && !idle
	}
	return c.Now()
}

// YieldIfOverdue keeps a loop that never blocks from starving other goroutines.
// It returns the time, given a recent one. Loop only.
func (c *Core) YieldIfOverdue(now time.Duration) time.Duration {
	if now-c.pacer.since < yieldEvery {
		return now
	}
	// With no idle P, the runtime's own timers fire only when somebody yields.
	if waiting, idle := c.pacer.survey(); waiting || !idle {
		c.yield()
	} else {
		c.pacer.since = now
	}
	return c.pacer.since
}

// Waited notes a blocking wait. A long one was as good as a yield. Loop only.
func (c *Core) Waited(from, to time.Duration) {
	if to-from >= yieldEvery {
		c.pacer.since = to
	}
}

func (c *Core) yield() {
	runtime.Gosched()
	c.pacer.since = c.Now()
}
