// Package accept takes connections from listening sockets, no faster than they
// can be served (C19 to C21).
package accept

import (
	"cmp"
	"net"
	"sync"
	"sync/atomic"
)

// maxInTransit bounds the connections that their loops have yet to take up.
const maxInTransit = 1024

// Gate decides whether a listener's acceptors may let a connection in, and
// counts those that they have. Any goroutine may use it.
type Gate struct {
	Limit   int         // Of open connections, or zero for none.
	Served  func() bool // Reports whether a loop is left to serve a new connection.
	Closed  func(error) // Called once every socket is closed, with the first fault.
	Drained func()      // Called after that, once every connection has ended.

	// OverBudget reports whether the loops hold too much to take more (C37). It may be nil.
	OverBudget func() bool

	// OneByOne lets a connection in only when the last has arrived, so that a pause
	// from its OnOpen is exact. For the same reason Closed waits for that arrival.
	OneByOne bool

	// Shared is set once others may have the sockets, which makes accepting dearer.
	Shared atomic.Bool

	mu         sync.Mutex
	acceptors  []*Acceptor
	sockets    int // Still open.
	open       int // Connections, those in transit included.
	inTransit  int
	roomWanted bool // An acceptor may be waiting for room.
	paused     bool
	closing    bool
	fault      error
}

// SetPaused stops or resumes accepting.
func (g *Gate) SetPaused(paused bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.paused = paused
	g.offerRoom()
}

// Close stops accepting at once. Each acceptor closes its socket once its loop has run
// the caller's earlier tasks (T2).
func (g *Gate) Close(fault error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closing {
		g.closing, g.fault = true, fault
		for _, a := range g.acceptors {
			a.core.Post(a.closeSoon)
		}
	}
}

// WithSocket calls fn with the first acceptor's socket, which stays open meanwhile.
func (g *Gate) WithSocket(fn func(fd int) error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closing {
		return net.ErrClosed
	}
	return fn(g.acceptors[0].fd)
}

// Arrived records that a loop has taken up a connection, or never will.
func (g *Gate) Arrived() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inTransit--
	if g.closing && g.OneByOne {
		g.postFlushes()
	}
	g.offerRoom()
}

// Left records that a connection has ended.
func (g *Gate) Left() {
	g.mu.Lock()
	g.open--
	g.offerRoom()
	drained := g.open == 0 && g.sockets == 0
	g.mu.Unlock()
	if drained {
		g.Drained()
	}
}

// offerRoom flushes the acceptors that wait for room, if there is some now.
func (g *Gate) offerRoom() {
	if !g.roomWanted || !g.hasRoom() {
		return
	}
	g.roomWanted = false
	for _, a := range g.acceptors {
		if a.waitsForRoom {
			a.postFlush()
		}
	}
}

func (g *Gate) postFlushes() {
	for _, a := range g.acceptors {
		a.postFlush()
	}
}

// postFlush makes a check the gate again. The caller holds the gate's lock.
func (a *Acceptor) postFlush() {
	if !a.flushPosted {
		a.flushPosted = true
		a.core.Post(a.Touch)
	}
}

func (g *Gate) hasRoom() bool {
	if g.paused || g.closing || g.OneByOne && g.inTransit > 0 {
		return false
	}
	return g.inTransit < maxInTransit && (g.Limit == 0 || g.open < g.Limit)
}

// status returns whether a may accept, and whether it should close. If there is no room,
// a is flushed when there is.
func (g *Gate) status(a *Acceptor) (room, closing bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a.waitsForRoom, a.flushPosted = !g.hasRoom(), false
	g.roomWanted = g.roomWanted || a.waitsForRoom
	return !a.waitsForRoom, a.closeDue && (!g.OneByOne || g.inTransit == 0)
}

// reserve counts in a connection that is about to be accepted, if there is room.
func (g *Gate) reserve() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.hasRoom() {
		return false
	}
	g.open++
	g.inTransit++
	return true
}

// unreserve undoes reserve, when no connection came.
func (g *Gate) unreserve() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open--
	g.inTransit--
	g.offerRoom()
}

// socketClosed counts as an open connection while it runs, so that Drained cannot overtake Closed.
func (g *Gate) socketClosed(fault error) {
	g.mu.Lock()
	g.fault = cmp.Or(g.fault, fault)
	g.sockets--
	g.open++
	last := g.sockets == 0
	fault = g.fault
	g.mu.Unlock()
	defer g.Left()
	if last {
		g.Closed(fault)
	}
}
