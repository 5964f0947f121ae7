// Package accept takes connections from listening sockets, no faster than they
// can be served (C19 to C21).
package accept

import (
	"cmp"
	"net"
	"sync"
)

// maxOnWay bounds the connections that their loops have yet to take up.
const maxOnWay = 1024

// Gate decides whether a listener's acceptors may let a connection in, and
// counts those that they have. Any goroutine may use it.
type Gate struct {
	Limit   int         // Of open connections, or zero for none.
	Closed  func(error) // Called once every socket is closed, with the first fault.
	Drained func()      // Called after that, once every connection has ended.

	mu        sync.Mutex
	acceptors []*Acceptor
	sockets   int // Still open.
	open      int // Connections, those on their way included.
	onWay     int
	paused    bool
	closing   bool
	fault     error
}

// SetPaused stops or resumes accepting.
func (g *Gate) SetPaused(paused bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.paused = paused
	g.nudge(true)
}

// Close has every acceptor serve what it has, and close its socket.
func (g *Gate) Close(fault error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closing {
		g.closing, g.fault = true, fault
		g.nudge(true)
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

// Arrived tells that a loop has taken up a connection, or never will.
func (g *Gate) Arrived() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.onWay--
	g.nudge(false)
}

// Left tells that a connection has ended, after it arrived.
func (g *Gate) Left() {
	g.mu.Lock()
	g.open--
	g.nudge(false)
	drained := g.open == 0 && g.sockets == 0
	g.mu.Unlock()
	if drained {
		g.Drained()
	}
}

// nudge has the acceptors look again: all of them, or those that were turned away.
func (g *Gate) nudge(all bool) {
	for _, a := range g.acceptors {
		if !a.nudged && (all || a.turnedAway && g.hasRoom()) {
			a.nudged = true
			a.core.Post(a.Touch)
		}
	}
}

func (g *Gate) hasRoom() bool {
	return !g.paused && g.onWay < maxOnWay && (g.Limit == 0 || g.open < g.Limit)
}

// status tells a what to do. If there is no room, it is nudged when there is.
func (g *Gate) status(a *Acceptor) (room, closing bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a.turnedAway, a.nudged = !g.hasRoom(), false
	return !a.turnedAway, g.closing
}

// admit counts a connection in if there is room, or if it is now or never.
func (g *Gate) admit() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.hasRoom() && !g.closing {
		return false
	}
	g.open++
	g.onWay++
	return true
}

// socketClosed holds a place for itself, so that Drained cannot overtake Closed.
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
