package executor

import (
	"sync"
	"sync/atomic"
)

// loan lets another goroutine use the loop's state while the loop is away. Handing it a small job
// and waiting for the result would take two thread switches, since the loop is locked to its thread.
//
// A borrower stores out and then loads away; the loop stores away and then loads out. Whichever
// comes second sees the other, so a loop that nobody borrows takes no lock.
type loan struct {
	mu         sync.Mutex  // Held by the borrower.
	out        atomic.Bool // There is a borrower, or unfinished is set.
	unfinished func()
}

// Borrow runs job at once, on the caller's goroutine, if the loop is away and has no task or post
// that should come first (T2). The loop cannot go on meanwhile, so job must be short.
//
// job may use what belongs to the loop, except the selector and the timers, and must run none of the
// user's code. It returns nil, or else what is left to do. The loop wakes for that, runs it before
// anything else, and takes a turn.
func (c *Core) Borrow(job func() (unfinished func())) {
	l := &c.loan
	if c.present() || !l.mu.TryLock() {
		return
	}
	defer l.mu.Unlock()
	if l.out.Swap(true) {
		return
	}
	if !c.present() && c.tasks.empty() {
		l.unfinished = job()
	}
	if l.unfinished == nil {
		l.out.Store(false)
	} else {
		c.PostUrgent(func() {})
	}
}

// reclaim waits for the borrower, and finishes its job. Loop only.
func (l *loan) reclaim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unfinished != nil {
		l.unfinished()
		l.unfinished = nil
		l.out.Store(false)
	}
}
