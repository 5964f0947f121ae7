package reactor

import (
	"errors"
	"fmt"
	"net"

	"github.com/ringloop/ringloop/internal/selector"
	"github.com/ringloop/ringloop/tasks"
)

// dispatch passes a connection from the loop that accepted it to the one that serves it.
func (ln *Listener) dispatch(from *Loop, fd int, peer selector.Address) {
	ln.tally.accepted()
	to := from
	if len(ln.acceptors) == 1 || ln.boss != ln.workers { // Otherwise SO_REUSEPORT has chosen the loop.
		to = ln.nextWorker(from)
	}
	if to == from {
		ln.serve(to, fd, peer)
	} else if !to.core.Post(func() { ln.serve(to, fd, peer) }) {
		_ = from.system.ResetOnClose(fd) // The peer would take FIN for an empty answer.
		_ = from.system.Close(fd)
		ln.tally.ended(tasks.ErrShutdown)
		ln.gate.Arrived()
		ln.gate.Left()
	}
}

// nextWorker goes round the loops that are running. With none left it prefers
// from, which cannot terminate before it has served the connection.
func (ln *Listener) nextWorker(from *Loop) (l *Loop) {
	loops := ln.workers.loops
	for range loops {
		l = loops[(ln.dispatched.Add(1)-1)%uint64(len(loops))]
		if !l.core.ShuttingDown() {
			return l
		}
	}
	if from.group == ln.workers {
		return from
	}
	return l
}

func (ln *Listener) serve(l *Loop, fd int, peer selector.Address) {
	defer ln.gate.Arrived()
	if ln.tune != nil {
		_ = ln.tune(fd) // As in package net, the connection is served all the same.
	}
	// The local address cannot be had once the socket is closed, so it is read now. With
	// IP_TRANSPARENT, it need not be the one that was bound.
	local := ln.bound
	if local.IP.Addr().IsUnspecified() || ln.foreign && local.IP.IsValid() {
		if exact, err := l.system.LocalAddress(fd); err == nil {
			local = exact
		}
	}
	c := l.newConn(ln.handler, ln.settings, ln, local, peer)
	c.start(fd, acceptedEvents{events{c}})
}

// acceptedEvents also tells the listener when a connection has opened or ended.
type acceptedEvents struct{ events }

func (e acceptedEvents) Opened() {
	if d := e.c.origin.listener.draining.Load(); d != nil {
		d.opening(e.c)
	}
	e.events.Opened()
}

func (e acceptedEvents) Ended(err error) {
	defer e.c.origin.listener.gate.Left()
	defer e.events.Ended(err) // Recording calls err's own methods, which may panic.
	e.c.origin.listener.tally.ended(err)
}

// Failed reports, since the handler never hears of a connection that did not open.
func (e acceptedEvents) Failed(err error) {
	l, ln := e.c.origin.loop, e.c.origin.listener
	defer ln.gate.Left()
	if err == net.ErrClosed { // Bare, it stands for a Preface's Close.
		err = nil
	}
	e.events.Failed(err)
	ln.tally.ended(err)
	if err == nil || errors.Is(err, tasks.ErrShutdown) || errors.Is(err, ErrDetached) || e.c.stream.Reported() {
		return
	}
	err = fmt.Errorf("connection from %v: %w", e.c.RemoteAddr(), err)
	if l.group.config.OnError == nil && !errors.Is(err, tasks.ErrPanic) {
		err = ln.failures.filter(err, l.core.Now())
	}
	if err != nil {
		l.core.Report(err)
	}
}
