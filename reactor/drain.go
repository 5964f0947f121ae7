package reactor

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ringloop/ringloop/internal/deadline"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/tasks"
	"github.com/ringloop/ringloop/timer"
)

// Drain shuts down one listener gracefully, while the loops run on. It closes the listener,
// and once the address is free, gives each connection its one OnShutdown. A connection in a
// [Preface] or a TLS handshake may finish that, and then gets OnOpen and OnShutdown. Those that
// are left after timeout are ended as by a loop's shutdown, with an error that matches both
// [tasks.ErrShutdown] and [os.ErrDeadlineExceeded].
//
// The Future completes after Drained, with the number of connections that the timeout ended.
// It cannot be cancelled. None of the listener's loops can wait for it, and its listeners run
// on another goroutine.
//
// Any goroutine may call Drain, even after Close, and it never blocks. A later call returns
// the same Future, and can only bring the timeout forward. A negative timeout changes nothing,
// and gives a Future that has failed with [ErrConfig].
func (ln *Listener) Drain(timeout time.Duration) *tasks.Future[int] {
	if timeout < 0 {
		return tasks.Failed[int](ln.acceptors[0], badSetting(fmt.Errorf("a timeout of %v for Drain, want 0 or more", timeout)))
	}
	ln.gate.Close(nil)
	due := deadline.After(ln.acceptors[0].core.Now(), timeout)
	if ln.draining.Load() == nil {
		if first := newDrain(ln, due); ln.draining.CompareAndSwap(nil, first) {
			first.start()
		}
	}
	d := ln.draining.Load()
	d.bringForward(due)
	return d.result.Future()
}

// drainTimeoutError is the error of the connections that outlast a Drain. It does not borrow
// the text of ErrShutdown, which is about a loop.
type drainTimeoutError struct{}

func (drainTimeoutError) Error() string {
	return "ringloop: still open at the timeout of Listener.Drain"
}
func (drainTimeoutError) Unwrap() []error { return []error{tasks.ErrShutdown, os.ErrDeadlineExceeded} }

// drain is the progress of Listener.Drain (C36). Any goroutine may use it.
type drain struct {
	listener *Listener
	loops    []loopDrain
	result   *tasks.Promise[int]
	begun    atomic.Bool  // The address is free.
	cutShort atomic.Int64 // Connections that the timeout has ended.

	mu  sync.Mutex
	due time.Duration
}

func newDrain(ln *Listener, due time.Duration) *drain {
	owner := executor.ForGroup(slices.Concat(executor.Cores(ln.workers), executor.Cores(ln.boss)))
	d := &drain{listener: ln, loops: make([]loopDrain, len(ln.workers.loops)), due: due}
	d.result = tasks.NewPromise[int](&executors{rotation: executor.NewRotation(owner)})
	d.result.SetUncancellable()
	for i, l := range ln.workers.loops {
		d.loops[i].drain, d.loops[i].loop = d, l
	}
	return d
}

// start waits for Closed for two reasons. A peer that is sent away may come straight back, and
// must not land in a backlog that is about to be reset. And by then every connection that is on
// its way to a loop is ahead of the walk in that loop's queue.
func (d *drain) start() {
	ln := d.listener
	ln.Closed().OnComplete(func(struct{}, error) {
		d.begun.Store(true)
		for i := range d.loops {
			d.loops[i].begin()
		}
	})
	ln.Drained().OnComplete(func(struct{}, error) {
		d.updateTimers()
		d.result.Succeed(int(d.cutShort.Load()))
	})
}

// opening is told of a connection just before its OnOpen, since the walk may have passed it.
// The post lets input that came with a preface or a handshake go first.
func (d *drain) opening(c *Conn) {
	if d.begun.Load() {
		c.Loop().core.Post(c.stream.ShutDownIfOpen)
	}
}

func (d *drain) bringForward(due time.Duration) {
	d.mu.Lock()
	sooner := due < d.due
	d.due = min(d.due, due)
	d.mu.Unlock()
	if sooner {
		d.updateTimers()
	}
}

func (d *drain) timeLeft(now time.Duration) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.due - now
}

func (d *drain) updateTimers() {
	for i := range d.loops {
		if p := &d.loops[i]; p.updatePosted.CompareAndSwap(false, true) {
			p.loop.core.Post(p.updateTimer)
		}
	}
}

// loopDrain is one loop's part of a drain. Each has its own timer, since any other loop
// may end first.
type loopDrain struct {
	drain        *drain
	loop         *Loop
	updatePosted atomic.Bool

	// Loop only.
	notified bool // The timer waits for this, so that even a timeout of 0 follows OnShutdown and a flush.
	timer    *timer.Timer
}

func (p *loopDrain) walk(visit func(*Conn), then func()) {
	w := &walk{listener: p.drain.listener, loop: p.loop, visit: visit, then: then}
	w.schedule()
}

func (p *loopDrain) begin() {
	p.walk(func(c *Conn) { c.stream.ShutDownIfOpen() }, func() {
		p.notified = true
		p.updateTimer()
	})
}

func (p *loopDrain) updateTimer() {
	p.updatePosted.Store(false)
	if p.timer != nil {
		p.timer.Stop()
	}
	if core := p.loop.core; p.notified && !p.drain.listener.Drained().IsDone() {
		p.timer = core.AfterFunc(p.drain.timeLeft(core.Now()), p.expire)
	}
}

func (p *loopDrain) expire() {
	p.walk(func(c *Conn) {
		c.stream.ShutDownIfOpen() // It may have opened in this very turn.
		if c.stream.CutShort(drainTimeoutError{}) {
			p.drain.cutShort.Add(1)
		}
	}, func() {})
}
