package reactor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"

	"github.com/ringloop/ringloop/internal/endpoint/accept"
	"github.com/ringloop/ringloop/internal/executor"
	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/tasks"
)

// Listener accepts stream connections until it is closed or its Group shuts down.
// When descriptors run out it pauses, and resumes by itself.
//
// Any goroutine may use a Listener.
type Listener struct {
	gate          accept.Gate
	handler       Handler
	settings      *settings
	boss, workers *Group
	acceptors     []*Loop // One for each socket.
	dispatched    atomic.Uint64
	failures      throttle
	tune          func(fd int) error // Sets the options that connections do not inherit. It may be nil.
	foreign       bool               // Others have set options on the socket.

	addr       net.Addr
	bound      selector.Address
	socketFile atomic.Pointer[socketFile] // Nil unless it is ours to remove.

	closed, drained *tasks.Promise[struct{}]

	tally    tally
	visits   atomic.Int64          // Calls of Each that have not completed.
	draining atomic.Pointer[drain] // Nil until Drain is called.
}

func (ln *Listener) start(fds []int, addr net.Addr) {
	ln.addr, ln.bound = addr, selectorAddress(addr)
	ln.closed, ln.drained = tasks.NewPromise[struct{}](ln.acceptors[0]), tasks.NewPromise[struct{}](ln.acceptors[0])
	ln.closed.SetUncancellable()
	ln.drained.SetUncancellable()
	ln.gate.Shared.Store(ln.foreign)
	ln.gate.Served = ln.workers.anyRunning
	ln.gate.Drained = func() { completePromise(ln.drained, nil) }
	ln.gate.Closed = func(fault error) { completePromise(ln.closed, errors.Join(fault, ln.socketFile.Swap(nil).remove())) }

	sockets := make([]accept.Socket, len(fds))
	for i, l := range ln.acceptors {
		dispatch := func(fd int, peer selector.Address) { ln.dispatch(l, fd, peer) }
		sockets[i] = accept.Socket{FD: fds[i], Core: l.core, Table: l.table, Dispatch: dispatch}
	}
	ln.gate.Start(sockets)
	if ln.boss != ln.workers {
		ln.closeWithWorkers()
	}
}

// closeWithWorkers keeps a boss from accepting for loops that are gone.
func (ln *Listener) closeWithWorkers() {
	check := func() {
		if !ln.workers.anyRunning() {
			ln.gate.Close(nil)
		}
	}
	for _, l := range ln.workers.loops {
		if remove, err := l.OnShutdown(check); err == nil {
			ln.Closed().OnComplete(func(struct{}, error) { remove() })
		}
	}
	check()
}

// Addr returns the address listened on, which is shared and must not be changed.
func (ln *Listener) Addr() net.Addr { return ln.addr }

// Pause stops accepting until Resume. Peers wait in the kernel's backlog.
func (ln *Listener) Pause() { ln.gate.SetPaused(true) }

// Resume undoes Pause.
func (ln *Listener) Resume() { ln.gate.SetPaused(false) }

// Close stops accepting, and waits until the port or socket file is free. All
// that was accepted is still served. Peers in the backlog are reset, unless the socket
// is shared. On an I/O loop it cannot wait: use Closed.
func (ln *Listener) Close() error {
	ln.gate.Close(nil)
	if executor.OnIOLoop() {
		return nil
	}
	_, err := ln.Closed().Wait(context.Background())
	return err
}

// Closed returns a Future for when the listener has closed and its address is
// free. It fails if an error closed the listener, and cannot be cancelled.
func (ln *Listener) Closed() *tasks.Future[struct{}] { return ln.closed.Future() }

// Drained returns a Future for when the listener has closed and all of its
// connections have had their OnClose. It cannot be cancelled.
func (ln *Listener) Drained() *tasks.Future[struct{}] { return ln.drained.Future() }

// File returns a duplicate of the listening socket, for another process to adopt
// with [net.FileListener] and [Group.Serve]. The caller must close it. From now on
// Close leaves a Unix socket's file in place.
//
// A listener with several ReusePort sockets has none to export. Its successor can
// simply listen on the same port.
func (ln *Listener) File() (f *os.File, err error) {
	if len(ln.acceptors) > 1 {
		return nil, fmt.Errorf("ringloop: export %v, which has a socket for each loop: %w", ln.addr, errors.ErrUnsupported)
	}
	err = ln.gate.WithSocket(func(fd int) (err error) {
		f, err = ln.acceptors[0].system.ExportListener(fd, ln.addr.String())
		if err == nil {
			ln.socketFile.Store(nil)
			ln.gate.Shared.Store(true)
		}
		return err
	})
	return f, err
}
