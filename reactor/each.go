package reactor

import (
	"fmt"

	"github.com/ringloop/ringloop/internal/endpoint/stream"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/tasks"
)

const (
	// slotsPerTurn is how much of a loop's table one walk covers before I/O has its turn.
	slotsPerTurn = 256
	// maxVisits bounds a listener's calls of Each that are under way. More are refused.
	maxVisits = 1024
)

var errTooManyVisits = fmt.Errorf("%w: %d calls of Listener.Each are under way", tasks.ErrQueueFull, maxVisits)

// Each calls fn once for each of the listener's connections, as a callback: on that
// connection's loop, after its handler's OnOpen and before OnClose. So several loops may run
// fn at once, and a panic ends that connection alone. A loop visits up to 256 connections a
// turn, and those that open or end meanwhile may be left out.
//
// Any goroutine may call Each, and it never runs fn inline. The Future completes after the last
// visit. None of the group's loops can wait for it, and its listeners run on another goroutine.
// With 1,024 calls under way it fails with [tasks.ErrQueueFull], and fn never runs.
func (ln *Listener) Each(fn func(c *Conn)) *tasks.Future[struct{}] {
	p := newOutcome(executor.ForGroup(executor.Cores(ln.workers)))
	if fn == nil {
		p.Fail(tasks.ErrNilTask)
		return p.Future()
	}
	finish := func(err error) {
		ln.visits.Add(-1)
		completePromise(p, err)
	}
	if ln.visits.Add(1) > maxVisits {
		finish(errTooManyVisits)
		return p.Future()
	}

	visit := func(c *Conn) {
		if c.stream.HasOpened() && c.reachedHandler() {
			c.CatchUp() // What fn writes follows what was published before the call.
			c.stream.Guard(func() { fn(c) })
		}
	}
	loopDone := countdown(len(ln.workers.loops), finish)
	for _, l := range ln.workers.loops {
		w := &walk{listener: ln, loop: l, visit: visit, then: func() { loopDone(nil) }}
		if !w.schedule() {
			loopDone(nil)
		}
	}
	return p.Future()
}

// walk goes through a listener's connections on one loop, those that are still starting
// included. It finds them in the loop's table, so that they need no links of their own.
type walk struct {
	listener *Listener
	loop     *Loop
	visit    func(*Conn)
	then     func() // Called last, on the loop.
	slot     int
}

// schedule asks for the next step. It fails if the loop has ended, and its connections with it.
func (w *walk) schedule() bool { return w.loop.core.Post(w.step) }

func (w *walk) step() {
	more := false
	defer func() { // Deferred, so that it comes even if a visit calls runtime.Goexit.
		if !more || !w.schedule() {
			w.then()
		}
	}()
	w.slot, more = w.loop.streams.VisitEvents(w.slot, slotsPerTurn, func(e stream.Events) {
		if e, ok := e.(acceptedEvents); ok && e.c.origin.listener == w.listener {
			w.visit(e.c)
		}
	})
}
