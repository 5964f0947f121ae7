package portable

import (
	"sync/atomic"
	"syscall"

	"github.com/ringloop/ringloop/internal/selector"
)

// attachment is a socket in a slot, and its operations.
type attachment struct {
	*socket
	selector  *netSelector
	slot      selector.Slot
	waiting   selector.Op     // In flight, with no final result yet.
	want      selector.Events // Of the Poll.
	unsent    [][]byte        // Of the Send.
	scheduled atomic.Bool
}

// schedule puts a in the next batch, unless it is waiting for its try already. Any goroutine may call it.
func (a *attachment) schedule() (added bool) {
	if a.scheduled.Swap(true) {
		return false
	}
	s := a.selector
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due = append(s.due, a)
	return true
}

// try makes one call for each operation in flight. Output comes first, since it frees memory.
func (a *attachment) try() {
	a.scheduled.Store(false)
	if a.waiting&selector.Send != 0 {
		a.trySend()
	}
	if a.waiting&selector.Poll != 0 {
		a.tryPoll()
	}
	if a.waiting&selector.Receive != 0 {
		a.tryReceive()
	}
}

func (a *attachment) trySend() {
	a.selector.counters.Calls++
	n, err := send(a.handle, a.unsent)
	if errno := errnoOf(err); errno == syscall.EAGAIN {
		a.await(selector.Writable)
	} else {
		a.finish(selector.Send, n, errno)
	}
}

func (a *attachment) tryPoll() {
	a.selector.counters.Calls++
	if events := a.ready(a.want) & a.want; events != 0 {
		a.finish(selector.Poll, int(events), 0)
	} else if a.want != selector.Failed || !a.receiving.Load() {
		a.await(a.want)
	}
}

func (a *attachment) tryReceive() {
	s := a.selector
	s.counters.Calls++
	n, err := receive(a.handle, s.buffer)
	switch errno := errnoOf(err); {
	case errno == syscall.EAGAIN:
		a.await(selector.Readable)
		return
	case errno != 0 || n == 0:
		a.finish(selector.Receive, 0, errno)
		return
	case n == len(s.buffer):
		a.schedule()
	default:
		s.keepWarm(a)
	}
	s.received += n
	s.results = append(s.results, selector.Completion{Slot: a.slot, Op: selector.Receive, Data: s.buffer[:n:n], More: true})
}

// finish gives an operation its final completion.
func (a *attachment) finish(op selector.Op, n int, errno syscall.Errno) {
	a.waiting &^= op
	if op == selector.Send {
		clear(a.unsent)
		a.unsent = a.unsent[:0]
	}
	if op == selector.Receive {
		a.receiving.Store(false)
		if a.waiting&selector.Poll != 0 { // One for failure has to wait by itself now.
			a.schedule()
		}
	}
	a.selector.results = append(a.selector.results, selector.Completion{Slot: a.slot, Op: op, N: n, Errno: errno})
}
