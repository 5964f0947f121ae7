package executor

import (
	"runtime"
	"sync"
	"time"
)

// spinLimit covers waking a sleeping loop and running a short task on it.
const spinLimit = 100 * time.Microsecond

// spinner admits one goroutine at a time to Spin, which bounds the waste.
var spinner struct {
	sync.Mutex
	yielder
}

// Spin busy-waits briefly for the end of a task that the caller is about to wait for.
// Tasks on an I/O loop are short, and a waiter that parks can only be resumed by
// waking another thread. It spins only on a P that nobody else wants.
func (c *Core) Spin(done func() bool) {
	if !c.options.IO || !spinner.TryLock() {
		return
	}
	defer spinner.Unlock()
	if spinner.goroutineWaits() || min(runtime.GOMAXPROCS(0), runtime.NumCPU()) == 1 {
		return
	}
	for start := time.Now(); !done() && time.Since(start) < spinLimit; {
	}
}
