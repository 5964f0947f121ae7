package reactor

import (
	"errors"
	"fmt"

	"github.com/ringloop/ringloop/tasks"
)

// deal passes a connection from the loop that accepted it to the one that serves it.
func (ln *Listener) deal(from *Loop, fd int) {
	to := from
	if len(ln.acceptors) == 1 || ln.boss != ln.workers { // Or else the kernel has dealt already.
		to = ln.nextWorker(from)
	}
	if to == from {
		ln.takeUp(to, fd)
	} else if !to.core.Post(func() { ln.takeUp(to, fd) }) {
		_ = from.system.ResetOnClose(fd) // Or the peer would take it for an empty answer.
		_ = from.system.Close(fd)
		ln.gate.Arrived()
		ln.gate.Left()
	}
}

// nextWorker goes round the loops that are running. With none left it prefers
// from, which cannot terminate before it has served the connection.
func (ln *Listener) nextWorker(from *Loop) (l *Loop) {
	loops := ln.workers.loops
	for range loops {
		if l = loops[(ln.dealt.Add(1)-1)%uint64(len(loops))]; !l.core.ShuttingDown() {
			return l
		}
	}
	if from.group == ln.workers {
		return from
	}
	return l
}

func (ln *Listener) takeUp(l *Loop, fd int) {
	defer ln.gate.Arrived()
	if ln.tune != nil {
		_ = ln.tune(fd) // As in package net, the connection is served all the same.
	}
	// Neither address can be had once the socket is closed, so they are read now. With
	// IP_TRANSPARENT, the local one need not be the one that was bound.
	local := ln.bound
	if local.IP.Addr().IsUnspecified() || ln.foreign && local.IP.IsValid() {
		if exact, err := l.system.LocalAddress(fd); err == nil {
			local = exact
		}
	}
	peer, _ := l.system.PeerAddress(fd) // A socket too broken to tell will say so when it is read.
	last := ln.lastEnds.Load()
	c := &Conn{handler: ln.handler, loop: l, origin: accepted{ln}, ends: endsOf(local, peer, last), peer: peer.IP}
	if c.ends != last {
		ln.lastEnds.Store(c.ends)
	}
	c.stream.Start(l.streams, fd, c.ends.kind(), ln.settings, events{c})
}

// accepted is the origin of a listener's connections.
type accepted struct{ ln *Listener }

func (accepted) ready() bool { return true }

func (accepted) open(c *Conn) { c.handler.OnOpen(c) }

func (a accepted) ended() { a.ln.gate.Left() }

// failed reports, since the handler never hears of a connection that did not open.
func (a accepted) failed(c *Conn, err error) {
	defer a.ended()
	if errors.Is(err, tasks.ErrShutdown) {
		return
	}
	err = fmt.Errorf("connection from %v: %w", c.RemoteAddr(), err)
	if c.loop.group.config.OnError == nil && !errors.Is(err, tasks.ErrPanic) {
		err = a.ln.failures.filter(err, c.loop.core.Now())
	}
	if err != nil {
		c.loop.core.Report(err)
	}
}
