package accept

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/ringloop/ringloop/internal/endpoint/registry"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
)

const (
	acceptsPerFlush = 64 // A turn has two flushes, and Complete takes one more (C6).

	firstDelay  = time.Millisecond
	lastDelay   = 250 * time.Millisecond
	reportEvery = time.Minute
)

// Acceptor is one listening socket on one loop.
//
// It polls, and takes a connection only when there is a place for it. The rest stay
// in the kernel's backlog, where a process that shares the socket can have them.
type Acceptor struct {
	registry.Entry
	gate     *Gate
	core     *executor.Core
	table    *registry.Table
	fd       int
	dispatch func(fd int, peer selector.Address)

	// Guarded by the gate's lock.
	waitsForRoom bool
	flushPosted  bool // A flush is on its way, so another would add nothing.

	ready      bool          // The backlog has not been found empty since the last poll.
	delay      time.Duration // Of the next back-off.
	budgetWait time.Duration // How long it has waited for the budget, in a row.
	backingOff bool
	closeDue   bool
	nextReport time.Duration
}

// Socket is a listening socket and the loop that is to accept from it.
type Socket struct {
	FD    int
	Core  *executor.Core
	Table *registry.Table
	// Dispatch takes over a connection, and must see that the gate's Arrived and Left are called for it.
	Dispatch func(fd int, peer selector.Address)
}

// Start hands the sockets to their loops, and owns them from now on.
func (g *Gate) Start(sockets []Socket) {
	// Under the lock, so that nothing is posted for an acceptor ahead of its register.
	g.mu.Lock()
	g.sockets = len(sockets)
	var refused []*Acceptor
	for _, s := range sockets {
		a := &Acceptor{gate: g, core: s.Core, table: s.Table, fd: s.FD, dispatch: s.Dispatch}
		g.acceptors = append(g.acceptors, a)
		if !a.core.Post(a.register) {
			refused = append(refused, a)
		}
	}
	g.mu.Unlock()
	for _, a := range refused {
		a.failStart(nil)
	}
}

func (a *Acceptor) register() {
	if a.table.Stopping() {
		a.failStart(nil)
	} else if err := a.table.Add(a, a.fd, selector.Listener); err != nil {
		a.failStart(err)
	}
}

// failStart closes a socket that never got onto its loop. Any goroutine may call it.
func (a *Acceptor) failStart(fault error) {
	a.gate.Close(fault)
	a.gate.socketClosed(a.table.System.Close(a.fd))
}

// Flush implements [registry.Endpoint].
func (a *Acceptor) Flush() {
	a.acceptUpTo(acceptsPerFlush)
	switch room, closing := a.gate.status(a); {
	case closing:
		a.Close()
	case !a.ready || room && !a.backingOff:
		a.Poll(selector.Readable)
	}
}

// Complete implements [registry.Endpoint].
func (a *Acceptor) Complete(result *selector.Completion) {
	a.Touch()
	if result.Errno != syscall.ECANCELED {
		a.ready = true
	}
	if result.Errno != 0 {
		a.failed(result.Errno)
	} else if !a.table.Settling() {
		a.acceptUpTo(1) // Most come alone, and this batch can still bring the first request.
	}
}

func (a *Acceptor) acceptUpTo(limit int) {
	a.awaitBudget()
	for taken := 0; taken < limit && a.ready && !a.backingOff && a.gate.reserve(); taken++ {
		a.accept()
	}
}

// accept fills the place that has been reserved, or gives it back.
func (a *Acceptor) accept() {
	// The loops act on Shutdown only at the end of a turn. A peer that has come since
	// the call would be hung up on.
	if a.core.ShuttingDown() || !a.gate.Served() {
		a.gate.Close(nil)
		a.gate.unreserve()
		return
	}
	shared := a.gate.Shared.Load()
	fd, peer, err := a.table.System.Accept(a.fd, shared)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		a.gate.unreserve()
		a.failed(errno)
		return
	}
	a.delay = 0
	a.dispatch(fd, peer)
	// Linux allocates a socket even for an accept that gives EAGAIN, so a poll is cheaper.
	a.ready = shared || a.table.System.Readable(a.fd)
}

func (a *Acceptor) failed(errno syscall.Errno) {
	switch errno {
	case syscall.ECANCELED:
	case syscall.EAGAIN:
		a.ready = false
	case syscall.EINTR, syscall.ECONNABORTED, syscall.EPROTO, syscall.EPERM, syscall.ENOPROTOOPT, syscall.EOPNOTSUPP,
		syscall.ENETDOWN, syscall.ENETUNREACH, syscall.EHOSTDOWN, syscall.EHOSTUNREACH, syscall.ECONNRESET, syscall.ENOTCONN:
		// These concern one connection, so go on at once, unless it keeps happening.
		if a.delay == 0 {
			a.delay = firstDelay
		} else {
			a.backOff()
		}
	case syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM:
		// No event will tell when these are over.
		if now := a.core.Now(); now >= a.nextReport {
			a.nextReport = now + reportEvery
			a.core.Report(fmt.Errorf("ringloop: accept: %w; new connections wait", errno))
		}
		a.backOff()
	default:
		err := fmt.Errorf("ringloop: accept: %w", errno)
		a.core.Report(err)
		a.gate.Close(err)
	}
}

func (a *Acceptor) backOff() {
	delay := max(a.delay, firstDelay)
	a.delay = min(2*delay, lastDelay)
	a.sleep(delay)
}

func (a *Acceptor) sleep(delay time.Duration) {
	a.backingOff = true
	a.core.AfterFunc(delay, func() {
		a.backingOff = false
		a.Touch()
	})
}

// Shutdown implements [registry.Endpoint].
func (a *Acceptor) Shutdown() {
	a.gate.Close(nil)
	a.closeSoon()
}

func (a *Acceptor) closeSoon() {
	a.closeDue = true
	a.Touch()
}

// Abort implements [registry.Endpoint].
func (a *Acceptor) Abort(cause error) {
	if errors.Is(cause, executor.ErrShutdown) {
		cause = nil
	}
	a.gate.Close(cause)
	a.Close()
}

// Released implements [registry.Endpoint].
func (a *Acceptor) Released(bool) { a.gate.socketClosed(nil) }
