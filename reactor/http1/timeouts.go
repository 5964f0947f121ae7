package http1

import (
	"time"

	"github.com/ringloop/ringloop/reactor"
)

const (
	// shutdownGrace is how long a shutdown waits for a new connection's request, which is probably
	// on its way. Clients retry on a connection that they reuse, but not on a new one.
	shutdownGrace = 500 * time.Millisecond
	// lingerQuiet and lingerTotal bound the wait for a client to stop sending and read its response.
	lingerQuiet = 5 * time.Second
	lingerTotal = 30 * time.Second
)

// awaited is what a connection is waiting for, which decides its timeouts. A request that is
// answered at once leaves it at nextRequest, and so costs no change of them.
type awaited uint8

const (
	firstRequest awaited = iota + 1
	lastChance           // The first request, in a shutdown.
	nextRequest
	restOfHead
	restOfBody
	application
	peerClose // No more requests are served from here on.
	nothing
)

func (c *conn) await(next awaited) {
	if next == c.awaited {
		return
	}
	c.awaited = next
	t := reactor.Timeouts{WriteStall: c.server.stallTimeout}
	switch next {
	case firstRequest:
		t.Idle = c.server.headerTimeout
	case lastChance:
		t.Idle = shutdownGrace
	case nextRequest:
		t.Idle = c.server.idleTimeout
	case restOfBody:
		t.Idle = c.server.stallTimeout
	case peerClose:
		t.Idle = lingerQuiet
	case nothing:
		return
	}
	c.wire.SetTimeouts(t)
}

// onIdle closes in good order, where the timeout itself would reset the peer.
func (c *conn) onIdle(*reactor.Conn, int) (keep bool) {
	c.inCallback = true
	switch x := c.x; {
	case c.socket.Queued() > 0: // That is for WriteStall to judge.
	case x == nil:
		c.close()
	case x.owesContinue && (!x.lent || c.loan.silent()): // It is the client that waits.
	default:
		c.reject(errTimeout)
	}
	c.leaveCallback()
	return true
}

// awaitRestOfHead starts a timer that traffic does not put off.
func (c *conn) awaitRestOfHead(in []byte) {
	if len(in) <= len(crlf) && string(in) == crlf[:len(in)] { // It is left over from the last request.
		return
	}
	c.searched = int32(len(in))
	if c.awaited != restOfHead && c.server.headerTimeout > 0 {
		c.setTimer(c.server.headerTimeout)
	}
	c.await(restOfHead)
}

func (c *conn) headArrived() {
	c.searched = 0
	c.stopTimer()
}

func (c *conn) setTimer(d time.Duration) {
	if c.timer == nil {
		c.timer = c.socket.AfterFunc(d, c.onTimer)
	} else {
		c.timer.Reset(d)
	}
}

func (c *conn) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (c *conn) onTimer() {
	switch {
	case c.awaited == restOfHead:
		c.reject(errTimeout)
		c.settle()
	case c.socket.Queued() > 0:
		c.setTimer(lingerTotal)
	default:
		c.close()
	}
}
