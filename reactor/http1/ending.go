package http1

import (
	"net"

	"github.com/ringloop/ringloop/reactor"
)

// reject ends a connection whose request is at fault. The client is told, unless it is too late.
func (c *conn) reject(err error) {
	x := c.x
	if x == nil {
		x = c.beginExchange()
	} else if x.lent && !c.loan.seize() {
		x.keepAlive, x.body = false, body{next: broken}
		c.loan.endInput() // The handler meets the end of the body, and may yet finish its answer.
		return
	}
	c.endLoan(err)
	was := x.progress
	x.keepAlive = false
	if was == unsent {
		x.sendInstead(statusOf(err), err.Error())
	}
	if was == streaming {
		x.progress = finished
		c.abort(err)
	} else {
		c.closeAfterResponse(true)
	}
	if was != finished {
		x.tellCancelled(err)
	}
}

// closeAfterResponse lingers if the client may still be sending, since input that follows a close
// draws a reset, which can destroy the response. It also does for a client that has much left to
// read, to give it StallTimeout rather than CloseTimeout.
func (c *conn) closeAfterResponse(peerMaySend bool) {
	if c.shuttingDown || c.wire.Writable() && (!peerMaySend || c.peerFinished) {
		c.close()
		return
	}
	c.endLoan(net.ErrClosed)
	c.setTimer(lingerTotal)
	c.await(peerClose)
	c.wire.SetWhenUnwritable(reactor.KeepReading)
	c.wire.ResumeRead()
	_ = c.wire.CloseWrite() // If the connection is broken, OnClose tells.
}

func (c *conn) close() {
	c.await(nothing)
	_ = c.wire.Close() // It refuses only a connection that is closing already.
}

func (c *conn) abort(err error) {
	c.await(nothing)
	c.wire.Abort(err)
}
